/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/keepalive.h"

/* Live, a timeout is counted in ticks. However long weir stalls, only one tick passes. */
#define LIVE_TICKS 8

static uint64_t longest_arrival_ps(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	return port->delay_ps + weir_impair_longest_ps(&port->impair) +
	       lab->nodes[port->node].latency_ps;
}

/* Without queues. The way over bridges and wires is not known, so every port of theirs counts. */
static uint64_t longest_flight_ps(const struct weir_lab *lab, const struct weir_port_spec *port,
				  bool is_direct)
{
	uint64_t flight_ps = longest_arrival_ps(lab, port);

	for (uint32_t i = 0; !is_direct && i < lab->port_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[lab->ports[i].node];

		if (node->kind == WEIR_NODE_SWITCH && !weir_node_is_router(node))
			flight_ps += longest_arrival_ps(lab, &lab->ports[i]);
	}
	return flight_ps;
}

void weir_keepalive_init(struct weir_keepalive *keepalive, struct weir_port *port,
			 const struct weir_lab *lab, uint32_t neighbour, double slowdown)
{
	const bool is_live = port->attachment.may_be_late;
	const struct weir_port_spec *far =
		neighbour != WEIR_NO_PORT ? &lab->ports[neighbour] : NULL;
	const bool is_own =
		far != NULL && (!is_live || (!port->attachment.on_device && far->device == NULL &&
					     !weir_node_is_peer(&lab->nodes[far->node])));

	*keepalive = (struct weir_keepalive){
		.port = port,
		.is_own = is_own,
		.is_direct = is_own && port->spec->peer == neighbour,
		.priority = WEIR_NO_PRIORITY,
		.slowdown = is_live && !is_own ? slowdown : 1,
		.tick_ps = WEIR_NEVER,
	};
	if (is_own)
		keepalive->flight_ps = longest_flight_ps(lab, port->spec, keepalive->is_direct);
}

/* Grows with whatever this port does that may keep a packet of the neighbour's from arriving. */
static uint64_t count_losses(const struct weir_keepalive *keepalive)
{
	const struct weir_port *port = keepalive->port;
	uint64_t losses = keepalive->priority != WEIR_NO_PRIORITY
				  ? port->priorities[keepalive->priority].xoff_tx_frames
				  : 0;

	for (enum weir_drop reason = WEIR_DROP_link_down; reason <= WEIR_DROP_macsec_forged;
	     reason++)
		losses += port->drops[reason];
	return losses;
}

void weir_keepalive_restart(struct weir_keepalive *keepalive, uint64_t timeout_ps, uint64_t now_ps)
{
	keepalive->ticks_left = keepalive->port->attachment.may_be_late ? LIVE_TICKS : 1;
	keepalive->tick_length_ps =
		weir_keepalive_scale(keepalive, timeout_ps) / keepalive->ticks_left;
	keepalive->tick_ps = now_ps + keepalive->tick_length_ps + keepalive->flight_ps;
	keepalive->flight_ps = 0;
	keepalive->losses = count_losses(keepalive);
}

/*
 * On a live link of weir's own, if nothing here has lost or paused the neighbour's packets, then it
 * has only stalled, or is of a generator that is not running.
 */
static bool has_neighbour_stalled(const struct weir_keepalive *keepalive)
{
	const struct weir_port *port = keepalive->port;

	return port->attachment.wire != NULL && keepalive->is_direct && !port->fault.down &&
	       !port->fault.shut && !port->fault.silent &&
	       count_losses(keepalive) == keepalive->losses;
}

bool weir_keepalive_tick(struct weir_keepalive *keepalive, uint64_t now_ps)
{
	keepalive->tick_ps = now_ps + keepalive->tick_length_ps;
	if (--keepalive->ticks_left > 0)
		return false;
	if (has_neighbour_stalled(keepalive)) {
		keepalive->ticks_left = LIVE_TICKS;
		return false;
	}
	keepalive->tick_ps = WEIR_NEVER;
	return true;
}

void weir_keepalive_check_lapse(struct weir_keepalive *keepalive, uint64_t due_ps,
				uint64_t timeout_ps, uint64_t now_ps)
{
	const uint64_t length_ps = weir_keepalive_scale(keepalive, timeout_ps);
	const uint64_t deadline_ps = keepalive->sent_ps + length_ps;

	/* A packet that a pause has held up is not due before the deadline. */
	if (keepalive->port->attachment.may_be_late && !keepalive->is_own && due_ps < deadline_ps &&
	    now_ps > deadline_ps)
		keepalive->lapsed_until_ps = now_ps + length_ps;
}

bool weir_keepalive_take_blame(struct weir_keepalive *keepalive, uint64_t now_ps)
{
	if (now_ps >= keepalive->lapsed_until_ps)
		return false;
	keepalive->lapsed_until_ps = 0;
	keepalive->port->counters.keepalive_lapses++;
	return true;
}
