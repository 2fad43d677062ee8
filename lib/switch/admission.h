/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame's way into the buffer and out of it. The ingress's worker admits a lossless frame and
 * asks for pauses; the egress's worker queues every frame, and admits a lossy one.
 */
#pragma once

#include "switch/exchange.h"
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
	const struct weir_limits *limits = &sw->classes[meta->priority].limits;

	if (!meta->lossless)
		weir_buffer_refund(&worker->buffer, limits, &queue->lossy_cells, cells);
	else if (likely(sw->facts[meta->ingress].worker == worker->index))
		weir_group_refund(&worker->buffer, limits,
				  &sw->ports[meta->ingress].groups[meta->priority], cells);
	else
		weir_exchange_release(worker->exchange, meta->ingress, meta->priority, cells);
}

/* Takes over a frame whose egress this worker owns, and whose ingress has admitted it. */
void weir_enqueue(struct weir_switch_worker *worker, struct rte_mbuf *frame);

/* Admits the worker's run, which is not empty. */
void weir_admit_run(struct weir_switch_worker *worker);

/*
 * Takes over a frame with all of its fields set. It joins the frames before it if they go the same
 * way, so that the buffer and the queue are updated once for all of them.
 */
static __rte_always_inline void weir_admit(struct weir_switch_worker *worker,
					   struct rte_mbuf *frame)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	const uint32_t key = (uint32_t)meta->ingress << 16 | meta->egress << 4 |
			     meta->priority << 1 | meta->lossless;
	struct weir_run *run = &worker->run;

	if (key != run->key && !weir_fifo_is_empty(&run->frames))
		weir_admit_run(worker);
	run->key = key;
	run->cells += meta->cells;
	weir_fifo_push(&run->frames, frame);
}

/* Must follow weir_admit() and weir_enqueue() before the node returns. */
static inline void weir_admitted(struct weir_switch_worker *worker)
{
	struct weir_buffer *buffer = &worker->buffer;

	if (!weir_fifo_is_empty(&worker->run.frames))
		weir_admit_run(worker);
	buffer->least_free_cells =
		RTE_MIN(buffer->least_free_cells, weir_lease_free_cells(&buffer->shared));
}

/* Call before frames leave a queue: that is when it can have peaked. */
static inline void weir_note_peaks(struct weir_switch_port *out, struct weir_queue *queue)
{
	queue->peak_cells = RTE_MAX(queue->peak_cells, queue->cells);
	out->peak_cells = RTE_MAX(out->peak_cells, out->queued_cells);
}
