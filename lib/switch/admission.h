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

/* Charges the frame to its credit; or pauses the peer and charges the headroom; or says why not. */
enum weir_drop weir_admit_to_headroom(struct weir_switch_worker *worker,
				      struct weir_switch_port *in,
				      const struct weir_frame_meta *meta);

/* Empties a queue. Its frames are dropped for `reason`. */
void weir_flush_queue(struct weir_switch_worker *worker, struct weir_switch_port *out,
		      unsigned int priority, enum weir_drop reason);

/* Gives back the buffer cells of lossless frames from one ingress. */
static inline void weir_release_lossless(struct weir_switch_worker *worker, unsigned int ingress,
					 unsigned int priority, uint32_t cells)
{
	struct weir_switch_port *in = &worker->sw->ports[ingress];

	if (likely(worker->handoff == NULL) ||
	    worker->sw->port_config[ingress].worker == worker->index)
		weir_group_refund(&worker->buffer, &in->classes[priority].limits,
				  &in->groups[priority], cells);
	else
		weir_handoff_release(worker->handoff, ingress, priority, cells);
}

/* Gives back those of lossy frames from one queue. */
static inline void weir_release_lossy(struct weir_switch_worker *worker,
				      struct weir_switch_port *out, unsigned int priority,
				      uint32_t cells)
{
	weir_buffer_refund(&worker->buffer, &out->classes[priority].limits,
			   &out->queues[priority].lossy_cells, cells);
}

/* The priority group to which a queued lossless frame is charged. */
static inline unsigned int weir_charged_priority(const struct weir_switch *sw,
						 const struct weir_frame_meta *meta)
{
	return unlikely(sw->has_channels) ? meta->ingress_priority : meta->priority;
}

/* Gives back the cells of one frame. */
static inline void weir_release(struct weir_switch_worker *worker, struct weir_switch_port *out,
				const struct weir_frame_meta *meta)
{
	if (meta->lossless)
		weir_release_lossless(worker, meta->ingress,
				      weir_charged_priority(worker->sw, meta), meta->cells);
	else
		weir_release_lossy(worker, out, meta->priority, meta->cells);
}

/* Queues frames that another worker has admitted, and whose egress ports this worker owns. */
void weir_enqueue(struct weir_switch_worker *worker, struct rte_mbuf **frames, unsigned int count);

/* Queues a frame for one of this worker's ports, whose queue has already been charged for it. */
void weir_enqueue_charged(struct weir_switch_worker *worker, struct rte_mbuf *frame);

/* Takes over a frame whose egress is set, and admits and queues it at once. */
void weir_admit(struct weir_switch_worker *worker, struct rte_mbuf *frame);

/*
 * The same for a frame that the switch makes, copies or retries while it is busy with another. It
 * waits, in order with the others for its queue, until weir_admit_deferred(). That is the first
 * thing that weir_admit_burst() and weir_finish_admission() do.
 */
void weir_admit_later(struct weir_switch_worker *worker, struct rte_mbuf *frame);
void weir_admit_deferred(struct weir_switch_worker *worker);

/*
 * As weir_admit(), but it queues the frame in `priority`. A switch that `has_channels` uses only
 * this and weir_admit_later().
 */
void weir_admit_changing_priority(struct weir_switch_worker *worker, struct rte_mbuf *frame,
				  unsigned int priority);

/* For a frame that was received alone. It does not overtake those that wait. */
static inline void weir_admit_alone(struct weir_switch_worker *worker, struct rte_mbuf *frame)
{
	if (likely(worker->deferring == 0))
		weir_admit(worker, frame);
	else
		weir_admit_later(worker, frame);
}

/* The frames of one port's burst that have been forwarded, and have yet to be admitted. */
struct weir_burst {
	struct rte_mbuf *frames[WEIR_BURST + 1]; /* the last is for a NULL that ends their lists */
	uint16_t queues[WEIR_BURST]; /* each frame's weir_queue_key() */
};

static inline uint16_t weir_queue_key(unsigned int priority, unsigned int egress)
{
	return (uint16_t)(egress * WEIR_PRIORITIES + priority);
}

/*
 * As weir_admit(), for the first `count` frames of a burst, of which there is at least one. Those
 * for one queue are admitted together, and keep their order.
 */
void weir_admit_burst(struct weir_switch_worker *worker, struct weir_burst *burst,
		      unsigned int count);

/* A node must call this after it has admitted or queued frames. */
static inline void weir_finish_admission(struct weir_switch_worker *worker)
{
	struct weir_buffer *buffer = &worker->buffer;

	if (unlikely(worker->deferring != 0))
		weir_admit_deferred(worker);
	buffer->least_free_cells =
		RTE_MIN(buffer->least_free_cells, weir_lease_free_cells(&buffer->shared));
}

/* Call before frames leave a queue. Depth peaks just then, so enqueueing need not check. */
static inline void weir_update_peaks(struct weir_switch_port *out, struct weir_queue *queue)
{
	queue->peak_cells = RTE_MAX(queue->peak_cells, queue->cells);
	out->peak_cells = RTE_MAX(out->peak_cells, out->queued_cells);
}
