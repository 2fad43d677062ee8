/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame's way into the buffer and out of it. The ingress's worker admits a lossless frame and
 * asks for pauses; the egress's worker queues every frame, and admits a lossy one.
 */
#pragma once

#include "switch/handoff.h"
#include "switch/state.h"

/*
 * Lets paused peers go on where there is room again. It looks at all of them, because any release
 * raises every dynamic threshold, and a paused port receives nothing that would prompt a look.
 */
void weir_resume_peers(struct weir_switch_worker *worker);

/* Empties a queue. Its frames are dropped for `reason`. */
void weir_flush_queue(struct weir_switch_worker *worker, struct weir_switch_port *out,
		      unsigned int priority, enum weir_drop reason);

/* Frees the cells of `cells` worth of frames that were charged as `meta` was. */
static inline void weir_release(struct weir_switch_worker *worker, struct weir_queue *queue,
				const struct weir_frame_meta *meta, uint32_t cells)
{
	struct weir_switch *sw = worker->sw;
	struct weir_switch_port *in = &sw->ports[meta->ingress];

	if (!meta->lossless)
		weir_buffer_refund(&worker->buffer,
				   &sw->ports[meta->egress].classes[meta->priority].limits,
				   &queue->lossy_cells, cells);
	else if (likely(sw->port_config[meta->ingress].worker == worker->index))
		weir_group_refund(&worker->buffer, &in->classes[meta->priority].limits,
				  &in->groups[meta->priority], cells);
	else
		weir_handoff_release(worker->handoff, meta->ingress, meta->priority, cells);
}

/* Takes over frames that another worker has admitted, and whose egresses this one owns. */
void weir_enqueue(struct weir_switch_worker *worker, struct rte_mbuf **frames, unsigned int count);

/* Admits the frames of an open batch, and closes it. */
void weir_admit_batch(struct weir_switch_worker *worker, unsigned int slot);

static inline uint32_t weir_batch_key(const struct weir_frame_meta *meta)
{
	return (uint32_t)meta->ingress << 16 | meta->egress << 5 | meta->priority << 2 |
	       meta->lossless << 1 | 1;
}

/*
 * Takes over a frame with all of its fields set. It joins the burst's other frames that go the same
 * way, so that the buffer and the queue are updated once for all of them. A queue's batches all
 * have one slot, which keeps them in order.
 */
static __rte_always_inline void weir_admit(struct weir_switch_worker *worker,
					   struct rte_mbuf *frame)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	const uint32_t key = weir_batch_key(meta);
	const unsigned int slot = (meta->egress + 3U * meta->priority) % WEIR_OPEN_BATCHES;
	struct weir_batch *batch = &worker->batches[slot];

	if (likely(key == batch->key)) {
		batch->cells += meta->cells;
		weir_frame_meta(batch->frames.tail)->link = frame;
		batch->frames.tail = frame;
		return;
	}
	if (batch->key != 0)
		weir_admit_batch(worker, slot);
	*batch = (struct weir_batch){{frame, frame}, key, meta->cells};
	worker->open_batches |= 1U << slot;
}

/* Must follow weir_admit() and weir_enqueue() before the node returns. */
static inline void weir_finish_admission(struct weir_switch_worker *worker)
{
	struct weir_buffer *buffer = &worker->buffer;

	while (worker->open_batches != 0)
		weir_admit_batch(worker, __builtin_ctz(worker->open_batches));
	buffer->least_free_cells =
		RTE_MIN(buffer->least_free_cells, weir_lease_free_cells(&buffer->shared));
}

/* Call before frames leave a queue: that is when it can have peaked. */
static inline void weir_update_peaks(struct weir_switch_port *out, struct weir_queue *queue)
{
	queue->peak_cells = RTE_MAX(queue->peak_cells, queue->cells);
	out->peak_cells = RTE_MAX(out->peak_cells, out->queued_cells);
}
