/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/admission.h"

#include "switch/slack.h"

/*
 * The egress port that is to blame for pausing this frame's ingress: the one with the deepest queue
 * that holds frames from that ingress, or else the frame's own egress.
 */
static unsigned int find_congested_egress(const struct weir_switch_worker *worker,
					  const struct weir_frame_meta *meta)
{
	const struct weir_switch *sw = worker->sw;
	unsigned int congested = meta->egress;
	uint32_t deepest_cells = 0;

	/* Another worker's queues cannot be looked into. */
	if (sw->port_config[congested].worker != worker->index)
		return congested;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		const struct weir_queue *queue = &sw->ports[i].queues[meta->priority];

		if (sw->port_config[i].worker == worker->index && queue->cells > deepest_cells &&
		    !weir_fifo_is_empty(&queue->voqs[meta->ingress].frames)) {
			congested = i;
			deepest_cells = queue->cells;
		}
	}
	return congested;
}

/*
 * Counts a pause against an egress port: as relayed if that port is itself paused, or was a moment
 * ago, and otherwise as caused by it.
 */
static void attribute_pause(struct weir_switch_worker *worker, const struct weir_frame_meta *meta)
{
	const unsigned int congested = find_congested_egress(worker, meta);
	const struct weir_port *out = &worker->sw->ports[congested].port;
	bool paused;

	if (worker->sw->port_config[congested].worker == worker->index) {
		const uint64_t until_ps = out->pause.spans[meta->priority].until_ps;

		paused = until_ps != 0 && until_ps + out->xoff.length_ps > worker->busy_ps;
	} else {
		paused = (weir_read_egress_status(worker, congested, worker->busy_ps).paused >>
				  meta->priority &
			  1) != 0;
	}
	worker->egresses[congested].pauses_relayed += paused;
	worker->egresses[congested].pauses_caused += !paused;
}

/* Pauses the peer and charges the frame to the headroom, or says why not. */
static enum weir_drop admit_to_headroom(struct weir_switch_worker *worker,
					struct weir_switch_port *in,
					const struct weir_frame_meta *meta)
{
	const unsigned int priority = meta->priority;
	struct weir_xoff *xoff = &in->port.xoff;

	if ((xoff->wanted >> priority & 1) == 0) {
		attribute_pause(worker, meta);
		weir_slack_begin_pause(in, meta);
	}
	if (xoff->wanted == 0) {
		in->next_pausing = worker->pausing;
		worker->pausing = in;
	}
	xoff->wanted |= 1U << priority;
	weir_port_kick(&in->port);
	if (weir_slack_admit(in, meta))
		return WEIR_NO_DROP;
	return weir_group_charge_headroom(&worker->buffer, &in->groups[priority], meta->cells);
}

static enum weir_drop admit_lossy(struct weir_switch_worker *worker, struct weir_queue *queue,
				  const struct weir_frame_meta *meta)
{
	const struct weir_switch_class *class =
		&worker->sw->ports[meta->egress].classes[meta->priority];

	if (meta->ect_ip_at == 0 && (worker->sw->lossless >> meta->priority & 1) == 0 &&
	    weir_ecn_chooses(&class->ecn, queue->cells, &worker->rng))
		return WEIR_DROP_wred;
	return weir_buffer_charge(&worker->buffer, &class->limits, &queue->lossy_cells,
				  meta->cells);
}

static inline void append(struct weir_switch_port *out, unsigned int priority,
			  struct weir_fifo frames, uint32_t cells)
{
	if (weir_queue_is_empty(&out->queues[priority])) {
		out->backlog |= 1U << priority;
		weir_port_kick(&out->port);
	}
	out->queued_cells += cells;
	weir_queue_append(&out->queues[priority], frames, cells);
	if (unlikely(out->monitor != NULL))
		weir_queue_monitor_rise(out->monitor, weir_frame_meta(frames.head), cells);
}

static void enqueue_one(struct weir_switch_worker *worker, struct rte_mbuf *frame)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	struct weir_switch_port *out = &worker->sw->ports[meta->egress];
	struct weir_queue *queue = &out->queues[meta->priority];
	enum weir_drop drop = WEIR_NO_DROP;

	if (unlikely((out->shut >> meta->priority & 1) != 0))
		drop = WEIR_DROP_watchdog_egress;
	else if (!meta->lossless)
		drop = admit_lossy(worker, queue, meta);
	if (unlikely(drop != WEIR_NO_DROP)) {
		if (meta->lossless)
			weir_release(worker, queue, meta, meta->cells);
		weir_port_drop(&out->port, frame, drop, meta->priority);
		return;
	}
	meta->link = NULL;
	append(out, meta->priority, (struct weir_fifo){frame, frame}, meta->cells);
}

static void admit_one(struct weir_switch_worker *worker, struct rte_mbuf *frame)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	const struct weir_switch *sw = worker->sw;
	struct weir_switch_port *in = &sw->ports[meta->ingress];

	if (meta->lossless &&
	    weir_buffer_charge(&worker->buffer, &in->classes[meta->priority].limits,
			       &in->groups[meta->priority].cells, meta->cells) != WEIR_NO_DROP) {
		enum weir_drop drop = admit_to_headroom(worker, in, meta);

		if (drop != WEIR_NO_DROP) {
			weir_port_drop(&in->port, frame, drop, meta->priority);
			return;
		}
	}
	if (sw->port_config[meta->egress].worker == worker->index) {
		enqueue_one(worker, frame);
		return;
	}
	weir_frame_meta(frame)->link = NULL;
	weir_handoff_send(worker->handoff, sw->port_config[meta->egress].worker,
			  (struct weir_fifo){frame, frame});
}

/* These two return false, having done nothing, if any of the frames might meet a limit. */
static inline bool enqueue_all(struct weir_switch_worker *worker, struct weir_batch batch)
{
	const struct weir_frame_meta *meta = weir_frame_meta(batch.frames.head);
	struct weir_switch_port *out = &worker->sw->ports[meta->egress];
	const struct weir_switch_class *class = &out->classes[meta->priority];
	struct weir_queue *queue = &out->queues[meta->priority];

	if ((out->shut >> meta->priority & 1) != 0 ||
	    (!meta->lossless && (queue->cells + batch.cells > class->ecn.kmin_cells ||
				 !weir_buffer_charge_all(&worker->buffer, &class->limits,
							 &queue->lossy_cells, batch.cells))))
		return false;
	append(out, meta->priority, batch.frames, batch.cells);
	return true;
}

static inline bool admit_all(struct weir_switch_worker *worker, struct weir_batch batch)
{
	const struct weir_frame_meta *meta = weir_frame_meta(batch.frames.head);
	struct weir_switch_port *in = &worker->sw->ports[meta->ingress];

	return !meta->lossless ||
	       weir_buffer_charge_all(&worker->buffer, &in->classes[meta->priority].limits,
				      &in->groups[meta->priority].cells, batch.cells);
}

static inline void enqueue_batch(struct weir_switch_worker *worker, struct weir_batch batch)
{
	if (likely(enqueue_all(worker, batch)))
		return;
	while (!weir_fifo_is_empty(&batch.frames))
		enqueue_one(worker, weir_fifo_pop(&batch.frames));
}

void weir_enqueue(struct weir_switch_worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	for (unsigned int i = 0; i < count;) {
		struct weir_frame_meta *meta = weir_frame_meta(frames[i]);
		struct weir_batch batch = {{frames[i], NULL}, weir_batch_key(meta), meta->cells};

		while (++i < count && weir_batch_key(weir_frame_meta(frames[i])) == batch.key) {
			meta->link = frames[i];
			meta = weir_frame_meta(frames[i]);
			batch.cells += meta->cells;
		}
		meta->link = NULL;
		batch.frames.tail = frames[i - 1];
		enqueue_batch(worker, batch);
	}
}

void weir_admit_batch(struct weir_switch_worker *worker, unsigned int slot)
{
	struct weir_batch batch = worker->batches[slot];
	const unsigned int owner =
		worker->sw->port_config[weir_frame_meta(batch.frames.head)->egress].worker;

	worker->batches[slot].key = 0;
	worker->open_batches &= ~(1U << slot);
	weir_frame_meta(batch.frames.tail)->link = NULL;
	if (unlikely(!admit_all(worker, batch))) {
		while (!weir_fifo_is_empty(&batch.frames))
			admit_one(worker, weir_fifo_pop(&batch.frames));
	} else if (owner == worker->index) {
		enqueue_batch(worker, batch);
	} else {
		weir_handoff_send(worker->handoff, owner, batch.frames);
	}
}

void weir_resume_peers(struct weir_switch_worker *worker)
{
	for (struct weir_switch_port **link = &worker->pausing; *link != NULL;) {
		struct weir_switch_port *in = *link;
		struct weir_xoff *xoff = &in->port.xoff;

		WEIR_FOR_EACH_BIT(p, xoff->wanted) {
			if (weir_group_may_resume(&worker->buffer, &in->classes[p].limits,
						  &in->groups[p])) {
				xoff->wanted &= ~(1U << p);
				weir_port_kick(&in->port);
			}
		}
		if (xoff->wanted == 0)
			*link = in->next_pausing;
		else
			link = &in->next_pausing;
	}
}

void weir_flush_queue(struct weir_switch_worker *worker, struct weir_switch_port *out,
		      unsigned int priority, enum weir_drop reason)
{
	struct weir_queue *queue = &out->queues[priority];

	weir_update_peaks(out, queue);
	out->queued_cells -= queue->cells;
	out->backlog &= ~(1U << priority);
	while (!weir_queue_is_empty(queue)) {
		struct rte_mbuf *frame = weir_queue_pop(queue);

		weir_release(worker, queue, weir_frame_meta(frame), weir_frame_meta(frame)->cells);
		weir_port_drop(&out->port, frame, reason, priority);
	}
	weir_resume_peers(worker);
}
