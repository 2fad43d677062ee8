/* SPDX-License-Identifier: BSD-3-Clause */
/* The RoCE frames of an incast form no trains, but they too need to be parsed only once. */
#pragma once

#include "host/state.h"

/* So many frames in a row from one sender are quicker to take as a train. */
#define WEIR_SHORTEST_RUN 4U

/*
 * How many of the frames would be parsed as frames[0] was, which is `first`, and are for the same
 * MAC. Their senders may differ. It stops where one QP has WEIR_SHORTEST_RUN frames in a row.
 */
static inline unsigned int weir_count_interleaved(const struct weir_packet *first,
						  struct rte_mbuf **frames, unsigned int max)
{
	const uint8_t *model = first->data;
	/* Eight bytes from each of these, and four from the BTH, hold all that a parser reads. */
	const size_t type_at = WEIR_ETHER_TYPE_AT;
	const size_t length_at = first->headers.l3_at + WEIR_OFFSET(ipv4, total_length);
	const size_t dst_port_at = first->headers.l4_at + WEIR_OFFSET(udp, dst_port);
	const size_t bth_at = first->headers.bth_at;
	const uint32_t bytes = weir_frame_bytes(frames[0]);
	uint32_t qpn = weir_bth_qpn(model + bth_at), repeats = 0;
	unsigned int count = 1;

	for (; count < max && repeats < WEIR_SHORTEST_RUN - 1; count++) {
		struct rte_mbuf *frame = frames[count];
		const uint8_t *data = weir_frame_data(frame);
		const uint32_t last_qpn = qpn;

		if (((weir_ether_dst(data) ^ weir_ether_dst(model)) |
		     (weir_get64(data + type_at) ^ weir_get64(model + type_at)) |
		     (weir_get64(data + length_at) ^ weir_get64(model + length_at)) |
		     (weir_get64(data + dst_port_at) ^ weir_get64(model + dst_port_at)) |
		     (weir_get32(data + bth_at) ^ weir_get32(model + bth_at)) |
		     (frame->data_len ^ frames[0]->data_len) | (weir_frame_bytes(frame) ^ bytes)) !=
		    0)
			break;
		/* Its time stamp may be on a line that the queue has pushed out of the cache. */
		__builtin_prefetch(data + first->headers.payload_at);
		qpn = weir_bth_qpn(data + bth_at);
		repeats = (repeats + 1) * (qpn == last_qpn);
	}
	return count;
}
