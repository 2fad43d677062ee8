/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Packet trimming. A lossy frame that its queue refuses is cut down to its headers and sent in
 * another queue, so that its receiver learns of the loss at once.
 */
#pragma once

#include "switch/state.h"

/*
 * Trims a frame that its queue at `out` has refused, and gives it the priority and the cells that
 * it now has. Returns false, having changed nothing, if it is not IP or has been trimmed before.
 */
bool weir_trim(const struct weir_switch *sw, struct weir_switch_port *out, struct rte_mbuf *frame);

/* Whether any switch has trimmed a frame that is ECN-capable. */
bool weir_ect_frame_is_trimmed(const struct weir_switch *sw, struct rte_mbuf *frame);

/* Rewrites the IP header of a packet of which at most `bytes` are left, that header among them. */
void weir_trim_packet(uint8_t *ip, uint32_t bytes, unsigned int dscp);

/* Counts the fate of a frame if this port has trimmed it. Call it as the frame leaves its queue. */
static inline void weir_trim_count_fate(struct weir_port *port, struct weir_frame_meta *meta,
					bool is_sent)
{
	if (!meta->is_trimmed)
		return;

	struct weir_priority_counters *refuser = &port->priorities[meta->trimmed_from];

	meta->is_trimmed = false;
	port->counters.trimmed_tx_frames += is_sent;
	port->counters.trimmed_drops += !is_sent;
	refuser->trimmed_tx_frames += is_sent;
	refuser->trimmed_drops += !is_sent;
}
