/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One egress queue: a virtual output queue for each ingress port. The busy ones form a ring and are
 * served by deficit round robin, so each ingress gets an equal share of bytes. In an output-queued
 * switch all ingress ports share one of them, which is then the egress queue's FIFO.
 */
#pragma once

#include "port/frame.h"
#include "port/pacer.h"

struct weir_voq {
	struct weir_fifo frames;
	struct weir_voq *next;
	int32_t credit_bytes;
	uint16_t sent_cells; /* of the burst that is being sent, and not yet released */
	uint16_t ingress;
};

/*
 * The VOQs of one worker's ports. A large switch uses few of its pairs of ports, so VOQs are handed
 * out in order of first use, and the memory of the others is never touched. Number 0 stays empty.
 */
struct weir_voq_store {
	struct weir_voq *voqs;
	uint32_t last; /* the number of the last that was handed out */
	uint32_t sharing_ports; /* in an output-queued switch, all its ports; otherwise 0 */
};

struct weir_queue {
	uint32_t *voq_numbers; /* by ingress; 0 until it has queued a frame here */
	struct weir_voq *last; /* in the ring of busy VOQs; its `next` sends. NULL when empty */
	uint32_t cells; /* in all of its VOQs */
	uint32_t peak_cells;
	uint32_t lossy_cells; /* the cells of lossy frames, which are charged to this queue */
	int32_t quantum_bytes; /* at least the wire bytes of any frame */
};

static inline bool weir_queue_is_empty(const struct weir_queue *queue)
{
	return queue->last == NULL;
}

/* A FIFO cannot tell, and says yes if it holds any frame and has ever had one from that port. */
static inline bool weir_queue_has_frames_from(const struct weir_queue *queue,
					      const struct weir_voq_store *store,
					      unsigned int ingress)
{
	return !weir_fifo_is_empty(&store->voqs[queue->voq_numbers[ingress]].frames);
}

/* The number of the VOQ for a port's first frame: a new one, or the FIFO that others have begun. */
static inline uint32_t weir_queue_assign_voq(const struct weir_queue *queue,
					     struct weir_voq_store *store, uint16_t ingress)
{
	for (uint32_t i = 0; i < store->sharing_ports; i++) {
		if (queue->voq_numbers[i] != 0)
			return queue->voq_numbers[i];
	}
	store->voqs[++store->last].ingress = ingress;
	return store->last;
}

/* The frames all came in at one port, and take `cells` together. */
static inline void weir_queue_append(struct weir_queue *queue, struct weir_voq_store *store,
				     struct weir_fifo frames, uint32_t cells)
{
	const uint16_t ingress = weir_frame_meta(frames.head)->ingress;

	if (unlikely(queue->voq_numbers[ingress] == 0))
		queue->voq_numbers[ingress] = weir_queue_assign_voq(queue, store, ingress);

	struct weir_voq *voq = &store->voqs[queue->voq_numbers[ingress]];

	if (weir_fifo_is_empty(&voq->frames)) {
		struct weir_voq *last = queue->last != NULL ? queue->last : voq;

		voq->next = last->next;
		last->next = voq;
		queue->last = voq;
		/* A deficit is kept, so that an ingress gains nothing by emptying its VOQ. */
		voq->credit_bytes = RTE_MIN(voq->credit_bytes, 0) + queue->quantum_bytes;
	}
	queue->cells += cells;
	weir_fifo_append(&voq->frames, frames);
}

/* The VOQ whose turn it is. It may send while it has credit. */
static inline struct weir_voq *weir_queue_turn(const struct weir_queue *queue)
{
	WEIR_DEBUG_ASSERT(!weir_queue_is_empty(queue));
	return queue->last->next;
}

/*
 * Removes that VOQ's frames before `rest`, or all if that is NULL, and ends its turn if they have
 * used up its credit. The caller takes their cells off the queue's.
 */
static inline void weir_queue_advance(struct weir_queue *queue, struct weir_voq *voq,
				      struct rte_mbuf *rest, uint32_t wire_bytes)
{
	const int32_t credit_bytes = voq->credit_bytes - (int32_t)wire_bytes;

	voq->frames.head = rest;
	voq->credit_bytes = credit_bytes;
	if (rest == NULL) {
		queue->last->next = voq->next;
		if (queue->last == voq)
			queue->last = NULL;
		return;
	}
	if (credit_bytes <= 0) {
		voq->credit_bytes = credit_bytes + queue->quantum_bytes;
		queue->last = voq;
	}
}

static inline struct rte_mbuf *weir_queue_pop(struct weir_queue *queue)
{
	struct weir_voq *voq = weir_queue_turn(queue);
	struct rte_mbuf *frame = voq->frames.head;
	const struct weir_frame_meta *meta = weir_frame_meta(frame);

	WEIR_DEBUG_ASSERT(queue->cells >= meta->cells);
	queue->cells -= meta->cells;
	/* In a deep queue the next frame has left the cache. Virtual time sends this way. */
	if (meta->link != NULL)
		weir_frame_prefetch(meta->link, 0);
	weir_queue_advance(queue, voq, meta->link, weir_wire_bytes(meta->bytes));
	return frame;
}
