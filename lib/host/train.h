/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The fast path for receiving consecutive RoCE or UET frames of one flow, as host/repeat.h sends
 * them: only the first is parsed, and its flow end takes them all in one call.
 */
#pragma once

#include "host/state.h"

/*
 * Intact frames in a row, with consecutive PSNs. Up to the end of the BTH, they differ in nothing
 * else but their AckReq bits and UDP source ports. UET's are as weir_uet_request_follows() says.
 */
struct weir_train {
	const struct weir_packet *first;
	const struct weir_host *host; /* whose port they came by */
	struct rte_mbuf **frames;
	unsigned int count;
	bool ack_request; /* of any of them */
};

/* Whether a frame has the lengths and the headers of `first` to the end of UDP's, but for its
 * source port. */
static inline bool weir_udp_is_alike(const uint8_t *first_data, size_t udp_at,
				     struct rte_mbuf *first, struct rte_mbuf *frame)
{
	const uint8_t *data = weir_frame_data(frame);
	const size_t dst_port_at = udp_at + WEIR_OFFSET(udp, dst_port);

	/* Only IP options can make the headers longer. */
	return likely(udp_at <= 64) && frame->data_len == first->data_len &&
	       weir_bytes_equal_32_to_64(data, first_data, udp_at) &&
	       weir_get32(data + dst_port_at) == weir_get32(first_data + dst_port_at) &&
	       weir_frame_bytes(frame) == weir_frame_bytes(first);
}

/*
 * How many of the frames have the headers of frames[0], which is `first`, but for their UDP source
 * ports and the BTH's last two words. So they need no parsing.
 */
static inline unsigned int weir_count_alike(const struct weir_packet *first,
					    struct rte_mbuf **frames, unsigned int max)
{
	const size_t udp_at = first->headers.l4_at;
	const size_t bth_at = udp_at + WEIR_UDP_BYTES;
	unsigned int count = 1;

	while (count < max && weir_udp_is_alike(first->data, udp_at, frames[0], frames[count]) &&
	       weir_get32(weir_frame_data(frames[count]) + bth_at) ==
		       weir_get32(first->data + bth_at))
		count++;
	return count;
}

/* Whether a frame that is like `first` has the QPN and the PSN of its train's frame `index`. */
static inline bool weir_train_continues(const struct weir_packet *first, struct rte_mbuf *frame,
					unsigned int index)
{
	const uint8_t *bth = weir_frame_data(frame) + first->headers.bth_at;
	const uint8_t *first_bth = first->data + first->headers.bth_at;

	return WEIR_GET(bth, bth, qpn) == WEIR_GET(first_bth, bth, qpn) &&
	       weir_psn_diff(weir_bth_psn(bth), weir_bth_psn(first_bth)) == (int32_t)index;
}

/*
 * Does weir_traffic_count_data() and weir_host_count_steady() for each frame. Their payloads must
 * be new, and have time stamps. Returns the longest of their latencies.
 */
uint64_t weir_train_count_data(const struct weir_train *train, struct weir_traffic *traffic,
			       uint64_t *newest_ps, uint64_t now_ps);
