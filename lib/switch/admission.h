/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A frame's way into the buffer and out of it. The ingress's worker admits a lossless frame and
 * asks for pauses; the egress's worker queues every frame, and admits a lossy one.
 */
#pragma once

#include "switch/exchange.h"
#include "switch/state.h"

/* Pauses the peer and charges the frame to the headroom, or says why not. */
enum weir_drop weir_admit_to_headroom(struct weir_switch_worker *worker,
				      struct weir_switch_port *in,
				      const struct weir_frame_meta *meta);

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

static inline enum weir_drop weir_admit_lossy(struct weir_switch_worker *worker,
					      struct weir_queue *queue,
					      const struct weir_frame_meta *meta)
{
	const struct weir_switch_class *class = &worker->sw->classes[meta->priority];

	if (meta->ect_ip_at == 0 && (worker->sw->lossless >> meta->priority & 1) == 0 &&
	    weir_ecn_chooses(&class->ecn, queue->cells, &worker->rng))
		return WEIR_DROP_wred;
	return weir_buffer_charge(&worker->buffer, &class->limits, &queue->lossy_cells,
				  meta->cells);
}

/* Takes over a frame whose egress this worker owns. */
static __rte_always_inline void weir_enqueue(struct weir_switch_worker *worker,
					     struct rte_mbuf *frame)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	struct weir_switch_port *out = &worker->sw->ports[meta->egress];
	unsigned int priority = meta->priority;
	struct weir_queue *queue = &out->queues[priority];
	enum weir_drop drop = WEIR_NO_DROP;

	if (unlikely((out->shut >> priority & 1) != 0))
		drop = WEIR_DROP_watchdog_egress;
	else if (!meta->lossless)
		drop = weir_admit_lossy(worker, queue, meta);
	if (unlikely(drop != WEIR_NO_DROP)) {
		if (meta->lossless)
			weir_release(worker, queue, meta, meta->cells);
		weir_port_drop(&out->port, frame, drop, priority);
		return;
	}
	if (weir_queue_is_empty(queue)) {
		out->backlog |= 1U << priority;
		weir_port_stir(&out->port);
	}
	out->queued_cells += meta->cells;
	weir_queue_push(queue, frame);
}

/* Takes over a frame that came in at `in`, with all of its fields set. */
static __rte_always_inline void weir_admit(struct weir_switch_worker *worker,
					   struct weir_switch_port *in, struct rte_mbuf *frame)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	const struct weir_switch *sw = worker->sw;
	unsigned int priority = meta->priority;

	if (meta->lossless &&
	    unlikely(weir_buffer_charge(&worker->buffer, &sw->classes[priority].limits,
					&in->groups[priority].cells,
					meta->cells) != WEIR_NO_DROP)) {
		enum weir_drop drop = weir_admit_to_headroom(worker, in, meta);

		if (drop != WEIR_NO_DROP) {
			weir_port_drop(&in->port, frame, drop, priority);
			return;
		}
	}
	if (likely(sw->facts[meta->egress].worker == worker->index))
		weir_enqueue(worker, frame);
	else
		weir_exchange_send(worker->exchange, sw->facts[meta->egress].worker, frame);
}

/* Ends a burst of admissions. */
static inline void weir_admitted(struct weir_switch_worker *worker, uint64_t now_ps)
{
	struct weir_buffer *buffer = &worker->buffer;

	buffer->least_free_cells =
		RTE_MIN(buffer->least_free_cells, weir_lease_free_cells(&buffer->shared));
	worker->busy_ps = now_ps;
}

/* Call before frames leave a queue: that is when it can have peaked. */
static inline void weir_note_peaks(struct weir_switch_port *out, struct weir_queue *queue)
{
	queue->peak_cells = RTE_MAX(queue->peak_cells, queue->cells);
	out->peak_cells = RTE_MAX(out->peak_cells, out->queued_cells);
}
