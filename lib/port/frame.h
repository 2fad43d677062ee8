/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame is one single-segment mbuf, with weir's own fields in its private area. To save memory, a
 * simulated frame may elide (not store) the zeros of its payload, up to its last eight bytes. The
 * mbuf's lengths count only the stored bytes; weir_frame_bytes() is the length on the wire.
 */
#pragma once

#include <rte_mbuf.h>

#include "base/assert.h"
#include "base/time.h"
#include "wire/credit.h"

#define WEIR_BURST 32
/* A host's frame is all zeros after this many bytes, but for its ICRC, unless it has a long head.
 */
#define WEIR_FRAME_HEAD_BYTES 128
#define WEIR_FRAME_TAIL_BYTES 8

struct weir_frame_meta {
	struct rte_mbuf *link; /* the next frame in a weir_fifo; mbuf->next is for segments */
	union {
		/* When it reaches a node, or leaves a shim that holds it. WEIR_NEVER if new. */
		uint64_t arrival_ps;
		uint64_t launch_ps; /* of a storm's frame: when its NIC is to send it */
	};
	/* When it arrived on a live ring or memif link, before any shim delayed it. */
	uint64_t link_arrival_ps;
	union {
		uint64_t held_ps; /* when it began to wait in a router for its next hop's address */
		struct rte_mbuf *ahead; /* in a VOQ: a frame behind it. Only for prefetching */
	};
	uint16_t elided_bytes; /* always zero in a DPDK mempool */
	uint16_t icrc_at; /* where a host last wrote an ICRC, to be wiped when the mbuf is reused */
	bool has_long_head; /* it was written up to its pool's `head_bytes`, to be wiped likewise */
	/* Set by a switch when the frame comes in. */
	uint16_t bytes;
	uint16_t cells;
	uint16_t ingress;
	uint16_t egress;
	uint8_t priority; /* a host sets this too, as it sends */
	uint8_t ect_ip_at; /* where its IP header is, if it is ECN-capable; otherwise 0 */
	bool is_trimmed; /* by this switch. It has set `priority` to that of the trimmed class */
	uint8_t trimmed_from; /* the priority that it had before */
	bool lossless; /* its cells are charged to its ingress, not to its egress queue */
	/* Only a router with virtual channels sets these. It charges and pauses the first. */
	uint8_t ingress_priority;
	uint8_t egress_priority;
};

#define WEIR_FRAME_PRIVATE_BYTES RTE_ALIGN_CEIL(sizeof(struct weir_frame_meta), RTE_CACHE_LINE_SIZE)

static inline struct weir_frame_meta *weir_frame_meta(struct rte_mbuf *frame)
{
	return (struct weir_frame_meta *)(frame + 1);
}

static inline uint8_t *weir_frame_data(const struct rte_mbuf *frame)
{
	return rte_pktmbuf_mtod(frame, uint8_t *);
}

/*
 * Prefetches the mbuf, the metadata and the first data, without reading the mbuf first. That data
 * is `gap_bytes` after the private area: RTE_PKTMBUF_HEADROOM in a mempool, and 0 in virtual time.
 */
static inline void weir_frame_prefetch(struct rte_mbuf *frame, size_t gap_bytes)
{
	const uint8_t *meta = (const uint8_t *)weir_frame_meta(frame);

	__builtin_prefetch(meta, 1);
	__builtin_prefetch(frame, 1);
	__builtin_prefetch(meta + WEIR_FRAME_PRIVATE_BYTES + gap_bytes, 1);
}

static inline uint32_t weir_frame_bytes(struct rte_mbuf *frame)
{
	return frame->pkt_len + weir_frame_meta(frame)->elided_bytes;
}

static inline void weir_frame_set_held(struct rte_mbuf *frame, uint32_t bytes)
{
	frame->pkt_len = bytes;
	frame->data_len = (uint16_t)bytes;
}

static inline bool weir_frame_is_mac_control(const struct rte_mbuf *frame)
{
	return frame->data_len >= WEIR_ETHER_BYTES &&
	       weir_ether_type(weir_frame_data(frame)) == WEIR_ETHER_MAC_CONTROL;
}

/* A pause may overtake data. A credit frame may not, since it counts the data before it. */
static inline bool weir_frame_is_pause(const struct rte_mbuf *frame)
{
	return weir_frame_is_mac_control(frame) &&
	       !weir_is_credit_frame(weir_frame_data(frame), frame->data_len);
}

/* All of the frame's bytes: its own data, or if some are elided, a full copy in `scratch`. */
static inline const uint8_t *weir_frame_whole(struct rte_mbuf *frame, uint8_t *scratch)
{
	const uint8_t *data = weir_frame_data(frame);
	uint32_t elided_bytes = weir_frame_meta(frame)->elided_bytes;

	if (elided_bytes == 0)
		return data;

	uint32_t head_bytes = frame->data_len - WEIR_FRAME_TAIL_BYTES;

	memcpy(scratch, data, head_bytes);
	memset(scratch + head_bytes, 0, elided_bytes);
	memcpy(scratch + head_bytes + elided_bytes, data + head_bytes, WEIR_FRAME_TAIL_BYTES);
	return scratch;
}

/* A queue of frames, linked through their metadata. All zeros is an empty one. */
struct weir_fifo {
	struct rte_mbuf *head;
	struct rte_mbuf *tail; /* only while there is a head */
};

static inline bool weir_fifo_is_empty(const struct weir_fifo *fifo)
{
	return fifo->head == NULL;
}

/* Moves all of `more`, which is not empty, to the end. */
static inline void weir_fifo_append(struct weir_fifo *fifo, struct weir_fifo more)
{
	WEIR_DEBUG_ASSERT(!weir_fifo_is_empty(&more) && weir_frame_meta(more.tail)->link == NULL);
	if (fifo->head == NULL)
		fifo->head = more.head;
	else
		weir_frame_meta(fifo->tail)->link = more.head;
	fifo->tail = more.tail;
}

static inline void weir_fifo_push(struct weir_fifo *fifo, struct rte_mbuf *frame)
{
	weir_frame_meta(frame)->link = NULL;
	weir_fifo_append(fifo, (struct weir_fifo){frame, frame});
}

static inline struct rte_mbuf *weir_fifo_pop(struct weir_fifo *fifo)
{
	struct rte_mbuf *frame = fifo->head;

	WEIR_DEBUG_ASSERT(frame != NULL);
	fifo->head = weir_frame_meta(frame)->link;
	return frame;
}

/* For a fifo used as a delay line: when its first frame is due, or WEIR_NEVER if it is empty. */
static inline uint64_t weir_fifo_next_arrival_ps(const struct weir_fifo *fifo)
{
	return weir_fifo_is_empty(fifo) ? WEIR_NEVER : weir_frame_meta(fifo->head)->arrival_ps;
}

/* Takes up to WEIR_BURST frames that are due from a delay line. Returns how many. */
static inline unsigned int weir_fifo_pop_arrived(struct weir_fifo *fifo, struct rte_mbuf **frames,
						 uint64_t now_ps)
{
	unsigned int count = 0;

	while (count < WEIR_BURST && weir_fifo_next_arrival_ps(fifo) <= now_ps)
		frames[count++] = weir_fifo_pop(fifo);
	return count;
}
