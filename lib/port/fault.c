/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/fault.h"

#include "base/macros.h"
#include "port/protocol.h"
#include "port/shim.h"

void weir_fault_stop_holding(struct weir_port *port, uint64_t now_ps)
{
	port->attachment.peer_holds = false;
	if (port->attachment.hold_ps == 0)
		return;
	port->attachment.hold_ps = 0;
	WEIR_FOR_EACH_BIT(p, weir_port_pfc_priorities(port)) {
		if (port->pause.spans[p].until_ps > now_ps + port->xoff.length_ps)
			weir_pause_set(&port->pause, p, port->xoff.length_ps, 0, now_ps);
	}
}

static void update(struct weir_port *port, uint64_t now_ps)
{
	port->fault.active = port->fault.down || port->fault.shut || port->fault.silent ||
			     port->fault.error_rate != 0;
	weir_fault_stop_holding(port, now_ps);
	weir_port_tell_of_link(port, now_ps);
}

void weir_fault_set_down(struct weir_port *port, bool down, struct weir_fault_tally *tally,
			 uint64_t now_ps)
{
	if (down != port->fault.down)
		weir_port_log(port, (struct weir_log_entry){.time_ps = now_ps,
							    .kind = down ? WEIR_LOG_link_down
									 : WEIR_LOG_link_up});
	if (port->fault.down && !down)
		weir_shims_link_returned(port, now_ps, now_ps);
	port->fault.down = down;
	port->fault.down_tally = tally;
	update(port, now_ps);
}

void weir_fault_set_silent(struct weir_port *port, bool silent, struct weir_fault_tally *tally,
			   uint64_t now_ps)
{
	port->fault.silent = silent;
	port->fault.silence_tally = tally;
	update(port, now_ps);
}

void weir_fault_set_shut(struct weir_port *port, bool shut, uint64_t now_ps)
{
	port->fault.shut = shut;
	update(port, now_ps);
}

void weir_fault_set_carrier(struct weir_port *port, bool has_carrier, uint64_t now_ps)
{
	port->fault.no_carrier = !has_carrier;
	weir_port_tell_of_link(port, now_ps);
}

void weir_fault_set_errors(struct weir_port *port, double bit_error_rate, struct weir_rng rng,
			   struct weir_fault_tally *tally, uint64_t now_ps)
{
	port->fault.error_rate = (uint64_t)(bit_error_rate * 0x1p64);
	port->fault.rng = rng;
	port->fault.error_tally = tally;
	update(port, now_ps);
}

static uint64_t times(uint64_t a, uint64_t b)
{
	return (uint64_t)((unsigned __int128)a * b >> 64);
}

/* A frame survives with probability (1 - rate)^bits. */
bool weir_fault_damages(uint64_t error_rate, uint32_t frame_bytes, struct weir_rng *rng)
{
	uint64_t survival = UINT64_MAX;
	uint64_t factor = UINT64_MAX - error_rate;

	for (uint32_t bits = 8 * (frame_bytes + WEIR_FCS_BYTES); bits != 0; bits /= 2) {
		if (bits % 2 != 0)
			survival = times(survival, factor);
		factor = times(factor, factor);
	}
	return weir_rng_next(rng) > survival;
}

static void count_loss(struct weir_fault_tally *tally, uint64_t now_ps)
{
	uint64_t last_ps = atomic_load(&tally->last_ps);

	atomic_fetch_add(&tally->frames, 1);
	while (last_ps < now_ps && !atomic_compare_exchange_weak(&tally->last_ps, &last_ps, now_ps))
		continue;
}

void weir_fault_count_unsent(struct weir_port *port, uint64_t now_ps)
{
	struct weir_fault *fault = &port->fault;
	struct weir_fault_tally *tally = fault->down ? fault->down_tally : fault->silence_tally;

	if (tally != NULL && (fault->down || fault->silent))
		count_loss(tally, now_ps);
}

/* BFD, LACP and credits go on trying a dead link, and what it loses of theirs is no drop. */
static void filter(struct weir_port *port, struct rte_mbuf *frame)
{
	port->counters.rx_frames++;
	port->counters.rx_bytes += weir_frame_bytes(frame);
	port->counters.filtered_frames++;
	weir_pool_put(port->node->pool, frame);
}

unsigned int weir_fault_filter(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
			       uint64_t now_ps)
{
	struct weir_fault *fault = &port->fault;
	const bool lacks_carrier = fault->down || fault->shut;
	const bool down = lacks_carrier || fault->silent;
	struct weir_fault_tally *tally = lacks_carrier	 ? fault->down_tally
					 : fault->silent ? fault->silence_tally
							 : fault->error_tally;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (!down && !weir_fault_damages(fault->error_rate, weir_frame_bytes(frames[i]),
						 &fault->rng)) {
			frames[kept++] = frames[i];
			continue;
		}

		/* Only an event has a tally, and only its link is sure to keep a frame's mbuf. */
		const bool is_traffic = tally != NULL
						? !weir_frame_is_link_protocol(port, frames[i])
						: !weir_is_link_protocol(weir_frame_data(frames[i]),
									 frames[i]->data_len);

		if (tally != NULL && is_traffic)
			count_loss(tally, now_ps);
		if (down && !is_traffic && !weir_frame_is_pause(frames[i]))
			filter(port, frames[i]);
		else
			weir_port_drop_rx(port, frames[i],
					  down ? WEIR_DROP_link_down : WEIR_DROP_fcs);
	}
	return kept;
}
