/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/buffer_plan.h"

#include <sys/param.h>

#include "base/time.h"
#include "spec/credit_plan.h"
#include "wire/pfc.h"

/* How long 802.3 annex 31B lets a peer go on sending after a pause reaches it. */
static uint64_t allowed_reaction_bytes(uint64_t speed_bps)
{
	static const struct {
		uint64_t gbps;
		uint64_t quanta;
	} allowed[] = {{1, 2},	  {10, 67},   {25, 80},	  {40, 118},
		       {50, 147}, {100, 394}, {200, 453}, {400, 905}};
	const uint64_t giga = 1000000000;
	size_t i = 0;

	while (i + 1 < WEIR_DIM(allowed) && allowed[i].gbps * giga < speed_bps)
		i++;
	/* Beyond the table, the time stays that of its last row. */
	return WEIR_PFC_QUANTUM_BYTES *
	       MAX(allowed[i].quanta,
		   weir_muldiv(allowed[i].quanta, speed_bps, allowed[i].gbps * giga));
}

uint64_t weir_worst_cells(const struct weir_buffer_spec *buffer, uint64_t wire_bytes)
{
	/* The worst frame is the shortest, or the shortest that needs one more cell than it. */
	uint64_t cells = weir_cells(buffer, WEIR_MIN_FRAME_BYTES);
	uint64_t next_bytes = cells * buffer->cell_bytes + 1;

	return MAX(
		cells * WEIR_DIV_CEIL(wire_bytes, WEIR_MIN_FRAME_BYTES + WEIR_FRAME_OVERHEAD_BYTES),
		(cells + 1) * WEIR_DIV_CEIL(wire_bytes, next_bytes + WEIR_FRAME_OVERHEAD_BYTES));
}

static const struct weir_buffer_spec *buffer_of(const struct weir_lab *lab, uint32_t port)
{
	return &lab->nodes[lab->ports[port].node].sw.buffer;
}

/* The time on the link both ways, in the switch before admission, and in a NIC that sends. */
static uint64_t in_flight_ps(const struct weir_lab *lab, const struct weir_port_spec *port)
{
	const struct weir_node_spec *peer =
		port->peer != WEIR_NO_PORT ? &lab->nodes[lab->ports[port->peer].node] : NULL;

	return 2 * port->delay_ps + lab->nodes[port->node].latency_ps +
	       (peer != NULL && peer->kind == WEIR_NODE_HOST ? peer->latency_ps : 0);
}

uint64_t weir_pause_round_trip_ps(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index], *peer = &lab->ports[port->peer];

	return weir_bytes_to_ps(WEIR_PFC_FRAME_BYTES + WEIR_FRAME_OVERHEAD_BYTES, port->speed_bps) +
	       in_flight_ps(lab, port) + peer->reaction_ps + port->impair.delay_ps +
	       peer->impair.delay_ps;
}

uint64_t weir_needed_headroom_cells(const struct weir_lab *lab, uint32_t index)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_buffer_spec *buffer = buffer_of(lab, index);
	uint64_t frame_bytes = weir_port_max_frame_bytes(port);
	uint64_t reaction_bytes = allowed_reaction_bytes(port->speed_bps);

	if (port->peer != WEIR_NO_PORT)
		reaction_bytes =
			MAX(reaction_bytes,
			    weir_ps_to_bytes(lab->ports[port->peer].reaction_ps, port->speed_bps));

	/*
	 * Frames keep coming while we finish one of our own, send the pause, it crosses the link,
	 * the peer reacts, and what it sent by then crosses back.
	 */
	uint64_t wire_bytes =
		frame_bytes + WEIR_PFC_FRAME_BYTES + UINT64_C(2) * WEIR_FRAME_OVERHEAD_BYTES +
		(port->macsec.pfc == WEIR_MACSEC_PFC_CLEAR ? 1 : 2) *
			(uint64_t)weir_port_macsec_bytes(port) +
		weir_ps_to_bytes(in_flight_ps(lab, port), port->speed_bps) + reaction_bytes;

	/* Two more frames: the one that crossed the threshold, and the one the peer had begun. */
	return weir_worst_cells(buffer, wire_bytes) + 2 * weir_cells(buffer, frame_bytes);
}

uint64_t weir_headroom_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority)
{
	const struct weir_class_spec *class = &weir_port_classes(lab, port)[priority];

	if (!class->lossless || weir_class_has_credits(class))
		return 0;
	if (class->headroom_bytes == WEIR_AUTO)
		return weir_needed_headroom_cells(lab, port);
	return weir_cells(buffer_of(lab, port), class->headroom_bytes);
}

static bool passes_pauses(const struct weir_node_spec *node)
{
	return node->kind == WEIR_NODE_SWITCH && node->sw.mode == WEIR_MODE_WIRE &&
	       node->sw.pass.pfc;
}

/*
 * What a port's pause round trip takes beyond its own link: its peer's impairment and, if that peer
 * is a wire that passes pauses on, the way through the wire to the port that obeys them, and back.
 */
static uint64_t beyond_link_ps(const struct weir_lab *lab, uint32_t index)
{
	uint64_t time_ps = 0;

	/* Wires may be joined in a ring. */
	for (uint32_t hops = 0; hops < lab->node_count && lab->ports[index].peer != WEIR_NO_PORT;
	     hops++) {
		const uint32_t near = lab->ports[index].peer;
		const struct weir_port_spec *peer = &lab->ports[near];
		const struct weir_node_spec *node = &lab->nodes[peer->node];

		time_ps += peer->impair.delay_ps + peer->impair.jitter_ps;
		/* The headroom itself allows only for the nearest peer. */
		if (hops > 0)
			time_ps += peer->reaction_ps +
				   (node->kind == WEIR_NODE_HOST ? node->latency_ps : 0);
		if (!passes_pauses(node))
			break;
		index = near == node->first_port ? near + 1 : near - 1;

		const struct weir_port_spec *far = &lab->ports[index];
		/* The wire stores each frame, and a pause may wait there behind one. */
		const uint64_t stored_bytes =
			UINT64_C(2) * (weir_port_max_frame_bytes(far) + WEIR_FRAME_OVERHEAD_BYTES);

		time_ps += weir_impair_longest_ps(&far->impair) +
			   2 * (far->delay_ps + node->latency_ps) +
			   weir_bytes_to_ps(stored_bytes, far->speed_bps);
	}
	return time_ps;
}

uint64_t weir_impair_slack_cells(const struct weir_lab *lab, uint32_t index, unsigned int priority)
{
	const struct weir_port_spec *port = &lab->ports[index];
	const struct weir_class_spec *class = &weir_port_classes(lab, index)[priority];
	const uint64_t late_ps = weir_impair_longest_ps(&port->impair) + beyond_link_ps(lab, index);

	if ((weir_port_credited(lab, index) >> priority & 1) != 0)
		return weir_credit_slack_cells(lab, index, priority);
	if (!class->lossless || class->headroom_bytes != WEIR_AUTO || late_ps == 0)
		return 0;
	return weir_worst_cells(buffer_of(lab, index), weir_ps_to_bytes(late_ps, port->speed_bps));
}

uint64_t weir_xon_offset_cells(const struct weir_lab *lab, uint32_t port, unsigned int priority)
{
	uint64_t bytes = weir_port_classes(lab, port)[priority].xon_offset_bytes;

	if (bytes == WEIR_AUTO)
		return 2 * weir_cells(buffer_of(lab, port),
				      weir_port_max_frame_bytes(&lab->ports[port]));
	return weir_cells(buffer_of(lab, port), bytes);
}

struct weir_buffer_plan weir_buffer_plan(const struct weir_lab *lab,
					 const struct weir_node_spec *node)
{
	const struct weir_buffer_spec *buffer = &node->sw.buffer;
	struct weir_buffer_plan plan = {.total_cells = buffer->size_bytes / buffer->cell_bytes};

	for (uint32_t i = 0; i < node->port_count; i++) {
		const struct weir_class_spec *classes =
			weir_port_classes(lab, node->first_port + i);

		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			plan.reserved_cells += weir_cells(buffer, classes[p].reserve_bytes) +
					       weir_credit_cells(lab, node->first_port + i, p);
			plan.headroom_cells += weir_headroom_cells(lab, node->first_port + i, p);
		}
	}
	if (buffer->headroom_pool_bytes != 0)
		plan.headroom_cells = weir_cells(buffer, buffer->headroom_pool_bytes);
	if (plan.total_cells > plan.reserved_cells + plan.headroom_cells)
		plan.shared_cells = plan.total_cells - plan.reserved_cells - plan.headroom_cells;
	return plan;
}

uint64_t weir_threshold_bytes(const struct weir_lab *lab, uint32_t port, unsigned int priority,
			      unsigned int accounts)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];
	const struct weir_class_spec *class = &weir_port_classes(lab, port)[priority];
	const uint64_t shared_bytes =
		weir_buffer_plan(lab, node).shared_cells * node->sw.buffer.cell_bytes;
	const double alpha = weir_class_alpha(class, &node->sw.buffer);

	if (weir_class_has_credits(class))
		return weir_credit_cells(lab, port, priority) * node->sw.buffer.cell_bytes;
	if (class->limit_bytes != 0)
		return class->reserve_bytes + MIN(class->limit_bytes, shared_bytes / accounts);
	return class->reserve_bytes +
	       (uint64_t)(alpha * (double)shared_bytes / (1 + accounts * alpha));
}
