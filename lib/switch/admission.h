/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Admission of frames to the buffer, and their release. The ingress port's worker admits a lossless
 * frame and sends the pauses. The egress port's worker admits a lossy frame, and queues both kinds.
 */
#pragma once

#include "switch/handoff.h"
#include "switch/state.h"

/*
 * Ends the pauses of every priority group that is below its XON level. All are checked, because any
 * release raises every dynamic threshold, and a paused port gets no frame to prompt a check.
 */
void weir_resume_peers(struct weir_switch_worker *worker);

/* Empties a queue. Its frames are dropped for `reason`. */
void weir_flush_queue(struct weir_switch_worker *worker, struct weir_switch_port *out,
		      unsigned int priority, enum weir_drop reason);

/* Gives back the buffer cells of frames that were all charged to the same account as `meta`. */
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

/* Queues frames that another worker has admitted, and whose egress ports this worker owns. */
void weir_enqueue(struct weir_switch_worker *worker, struct rte_mbuf **frames, unsigned int count);

/* Admits and queues the frames of one batch, and empties it. */
void weir_admit_batch(struct weir_switch_worker *worker, unsigned int slot);

static inline uint32_t weir_batch_key(const struct weir_frame_meta *meta)
{
	return (uint32_t)meta->ingress << 16 | meta->egress << 5 | meta->priority << 2 |
	       meta->lossless << 1 | 1;
}

/*
 * Takes over a frame whose egress is set, and adds it to a batch of frames with the same ingress,
 * egress and priority, so that the buffer and the queue are updated once for all of them. Batches
 * for one queue always use the same slot, which keeps their frames in order.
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

/* Admits all open batches. A node must call it after weir_admit() or weir_enqueue(). */
static inline void weir_finish_admission(struct weir_switch_worker *worker)
{
	struct weir_buffer *buffer = &worker->buffer;

	while (worker->open_batches != 0)
		weir_admit_batch(worker, __builtin_ctz(worker->open_batches));
	buffer->least_free_cells =
		RTE_MIN(buffer->least_free_cells, weir_lease_free_cells(&buffer->shared));
}

/* Call before frames leave a queue. Depth peaks just then, so enqueueing need not check. */
static inline void weir_update_peaks(struct weir_switch_port *out, struct weir_queue *queue)
{
	queue->peak_cells = RTE_MAX(queue->peak_cells, queue->cells);
	out->peak_cells = RTE_MAX(out->peak_cells, out->queued_cells);
}
