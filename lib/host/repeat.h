/* SPDX-License-Identifier: BSD-3-Clause */
/* The fast path for consecutive RoCE frames: copy the last one, and patch its PSN and ICRC. */
#pragma once

#include "host/state.h"

/*
 * An offer to a sender that has just made a frame, to add more of the same length. If no other
 * sender is due, they are copies. Otherwise they are the turns of the senders behind it
 * (WEIR_REPEAT_SHARED), each of which must then still be due.
 */
struct weir_repeat {
	struct rte_mbuf *model; /* that frame */
	struct rte_mbuf **frames;
	unsigned int max; /* at least 1 */
	uint32_t stamp_step_ps; /* from one frame's stamp to the next's */
	/* The sender sets these. */
	unsigned int count;
	struct weir_sender *last; /* whose frame came last; at first the sender itself */
	uint32_t ack_requests; /* a mask of the copies that have AckReq set */
};

/* Prefetches what is written to make a fresh mbuf a frame whose ICRC is at `icrc_at`. */
static inline void weir_repeat_prefetch(struct rte_mbuf *frame, uint32_t icrc_at)
{
	weir_frame_prefetch(frame, RTE_PKTMBUF_HEADROOM);
	__builtin_prefetch(weir_frame_data(frame) + icrc_at, 1);
}

/* Gives a fresh mbuf the head and the lengths of a model, whose metadata is `meta`. Returns its
 * data. */
static inline uint8_t *weir_repeat_copy(struct rte_mbuf *frame,
					const uint8_t head[WEIR_FRAME_HEAD_BYTES],
					const struct weir_frame_meta *meta, uint32_t held_bytes)
{
	uint8_t *data = weir_frame_data(frame);

	weir_icrc_put(data + weir_frame_meta(frame)->icrc_at, 0);
	memcpy(data, head, WEIR_FRAME_HEAD_BYTES);
	weir_frame_meta(frame)->icrc_at = meta->icrc_at;
	weir_frame_meta(frame)->elided_bytes = meta->elided_bytes;
	weir_frame_meta(frame)->priority = meta->priority;
	weir_frame_set_held(frame, held_bytes);
	return data;
}

/*
 * Makes the first `count` of the frames, which are fresh mbufs, copies of the model. Each gets the
 * next PSN, the next time stamp if the model has one, and its UDP source port from `src_ports`
 * unless that is NULL.
 */
void weir_repeat_fill(const struct weir_repeat *repeat, struct weir_host *host,
		      const struct weir_path *path, const uint16_t *src_ports);
