/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/admission.h"

#include "switch/shards.h"
#include "switch/slack.h"
#include "switch/trim.h"

/*
 * The egress port that is to blame for pausing this frame's ingress: the one with the deepest queue
 * that holds frames from that ingress, or else the frame's own egress.
 */
static unsigned int find_congested_egress(const struct weir_switch_worker *worker,
					  const struct weir_frame_meta *meta, unsigned int priority)
{
	const struct weir_switch *sw = worker->sw;
	unsigned int congested = meta->egress;
	uint32_t deepest_cells = 0;

	/* Another worker's queues cannot be looked into. */
	if (sw->port_config[congested].worker != worker->index)
		return congested;
	for (unsigned int i = 0; i < sw->port_count; i++) {
		const struct weir_queue *queue = &sw->ports[i].queues[priority];

		if (sw->port_config[i].worker == worker->index && queue->cells > deepest_cells &&
		    weir_queue_has_frames_from(queue, &worker->voqs, meta->ingress)) {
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
	const unsigned int priority =
		worker->sw->has_channels ? meta->egress_priority : meta->priority;
	const unsigned int congested = find_congested_egress(worker, meta, priority);
	const struct weir_port *out = &worker->sw->ports[congested].port;
	bool paused;

	if (worker->sw->port_config[congested].worker == worker->index) {
		const struct weir_pause_span *span = &out->pause.spans[priority];

		paused = span->until_ps > span->from_ps &&
			 span->until_ps + out->xoff.length_ps > worker->busy_ps;
	} else {
		paused = (weir_read_egress_status(worker, congested, worker->busy_ps).paused >>
				  priority &
			  1) != 0;
	}
	worker->egresses[congested].pauses_relayed += paused;
	worker->egresses[congested].pauses_caused += !paused;
}

/*
 * A buffer that is too full for the link's rate stops its neighbour, as a pause does. That counts
 * as one pause, at most once for each buffer's worth of frames.
 */
static enum weir_drop admit_on_credit(struct weir_switch_worker *worker,
				      struct weir_switch_port *in,
				      const struct weir_frame_meta *meta)
{
	struct weir_group *group = &in->groups[meta->priority];
	struct weir_credit_buffer *buffer = weir_credit_buffer(&in->port, meta->priority);

	if (buffer->held + meta->cells > buffer->limit + group->slack_cells)
		return WEIR_DROP_no_credit;
	weir_credit_hold(buffer, meta->cells);
	group->credit = buffer;
	group->credit_cells += meta->cells;
	buffer->blamed_cells = weir_cells_over(buffer->blamed_cells, meta->cells);
	if (buffer->has_stopped_peer && buffer->held > buffer->throttle_cells &&
	    buffer->blamed_cells == 0) {
		attribute_pause(worker, meta);
		buffer->blamed_cells = buffer->limit;
	}
	return WEIR_NO_DROP;
}

__rte_noinline enum weir_drop weir_admit_to_headroom(struct weir_switch_worker *worker,
						     struct weir_switch_port *in,
						     const struct weir_frame_meta *meta)
{
	const unsigned int priority = meta->priority;
	struct weir_xoff *xoff = &in->port.xoff;

	if ((in->port.credited >> priority & 1) != 0)
		return admit_on_credit(worker, in, meta);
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

static inline enum weir_drop admit_lossless(struct weir_switch_worker *worker,
					    const struct weir_frame_meta *meta)
{
	struct weir_switch_port *in = &worker->sw->ports[meta->ingress];

	if (weir_is_from_shard(worker, meta))
		return weir_shard_admit(worker, meta, meta->cells);
	if (weir_buffer_charge(&worker->buffer, &in->classes[meta->priority].ingress_limits,
			       &in->groups[meta->priority].cells, meta->cells) == WEIR_NO_DROP)
		return WEIR_NO_DROP;
	return weir_admit_to_headroom(worker, in, meta);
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

static inline void append(struct weir_switch_worker *worker, struct weir_switch_port *out,
			  unsigned int priority, struct weir_fifo frames, uint32_t cells)
{
	if (weir_queue_is_empty(&out->queues[priority])) {
		out->backlog |= 1U << priority;
		weir_port_kick(&out->port);
	}
	out->queued_cells += cells;
	weir_queue_append(&out->queues[priority], &worker->voqs, frames, cells);
	if (unlikely(out->monitor != NULL))
		weir_queue_monitor_rise(out->monitor, weir_frame_meta(frames.head), cells);
}

void weir_enqueue_charged(struct weir_switch_worker *worker, struct rte_mbuf *frame)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	meta->link = meta->ahead = NULL;
	append(worker, &worker->sw->ports[meta->egress], meta->priority,
	       (struct weir_fifo){frame, frame}, meta->cells);
}

/* Trims a frame that its queue had no room for, and takes it over. False if it cannot be trimmed.
 */
static __rte_noinline bool enqueue_trimmed(struct weir_switch_worker *worker,
					   struct weir_switch_port *out, struct rte_mbuf *frame)
{
	if (!weir_trim(worker->sw, out, frame))
		return false;

	struct weir_frame_meta *meta = weir_frame_meta(frame);
	const enum weir_drop drop =
		weir_buffer_charge(&worker->buffer, &out->classes[meta->priority].limits,
				   &out->queues[meta->priority].lossy_cells, meta->cells);

	if (drop != WEIR_NO_DROP) {
		weir_trim_count_fate(&out->port, meta, false);
		weir_port_drop(&out->port, frame, drop, meta->priority);
		return true;
	}
	weir_enqueue_charged(worker, frame);
	return true;
}

static __rte_always_inline void enqueue_one(struct weir_switch_worker *worker,
					    struct rte_mbuf *frame)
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
		if ((drop == WEIR_DROP_queue_limit || drop == WEIR_DROP_buffer_full) &&
		    out->classes[meta->priority].trim.enabled &&
		    enqueue_trimmed(worker, out, frame))
			return;
		if (meta->lossless)
			weir_release(worker, out, meta);
		weir_port_drop(&out->port, frame, drop, meta->priority);
		return;
	}
	meta->link = NULL;
	append(worker, out, meta->priority, (struct weir_fifo){frame, frame}, meta->cells);
}

static __rte_always_inline void admit(struct weir_switch_worker *worker, struct rte_mbuf *frame,
				      bool changes_priority)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	const struct weir_switch *sw = worker->sw;
	const enum weir_drop drop = meta->lossless ? admit_lossless(worker, meta) : WEIR_NO_DROP;

	if (unlikely(drop != WEIR_NO_DROP)) {
		weir_port_drop(&weir_ingress_of(worker, meta->ingress)->port, frame, drop,
			       meta->priority);
		return;
	}
	if (changes_priority)
		meta->priority = meta->egress_priority;
	if (sw->port_config[meta->egress].worker == worker->index) {
		enqueue_one(worker, frame);
		return;
	}
	weir_frame_meta(frame)->link = NULL;
	weir_handoff_send(worker->handoff, sw->port_config[meta->egress].worker,
			  (struct weir_fifo){frame, frame});
}

void weir_admit(struct weir_switch_worker *worker, struct rte_mbuf *frame)
{
	admit(worker, frame, false);
}

void weir_admit_changing_priority(struct weir_switch_worker *worker, struct rte_mbuf *frame,
				  unsigned int priority)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	meta->ingress_priority = meta->priority;
	meta->egress_priority = (uint8_t)priority;
	admit(worker, frame, true);
}

/* These two return false, having done nothing, if any of the frames might meet a limit. */
static __rte_always_inline bool enqueue_all(struct weir_switch_worker *worker,
					    struct weir_fifo frames, uint32_t cells)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frames.head);
	struct weir_switch_port *out = &worker->sw->ports[meta->egress];
	const struct weir_switch_class *class = &out->classes[meta->priority];
	struct weir_queue *queue = &out->queues[meta->priority];

	if (unlikely((out->shut >> meta->priority & 1) != 0) ||
	    (!meta->lossless && (queue->cells + cells > class->ecn.kmin_cells ||
				 !weir_buffer_charge_all(&worker->buffer, &class->limits,
							 &queue->lossy_cells, cells))))
		return false;
	append(worker, out, meta->priority, frames, cells);
	return true;
}

static inline bool admit_all(struct weir_switch_worker *worker, const struct weir_frame_meta *meta,
			     uint32_t cells)
{
	struct weir_switch_port *in = &worker->sw->ports[meta->ingress];

	if (meta->lossless && weir_is_from_shard(worker, meta))
		return weir_shard_admit(worker, meta, cells) == WEIR_NO_DROP;
	return !meta->lossless ||
	       weir_buffer_charge_all(&worker->buffer, &in->classes[meta->priority].ingress_limits,
				      &in->groups[meta->priority].cells, cells);
}

static __rte_noinline void enqueue_each(struct weir_switch_worker *worker, struct weir_fifo frames)
{
	while (!weir_fifo_is_empty(&frames))
		enqueue_one(worker, weir_fifo_pop(&frames));
}

static inline bool go_together(const struct weir_frame_meta *a, const struct weir_frame_meta *b)
{
	return a->ingress == b->ingress && a->egress == b->egress && a->priority == b->priority &&
	       a->lossless == b->lossless;
}

static void admit_each(struct weir_switch_worker *worker, struct weir_fifo *frames)
{
	while (!weir_fifo_is_empty(frames))
		weir_admit(worker, weir_fifo_pop(frames));
}

/* Which list a queue uses decides who gets the last of a full buffer, and so simulated results. */
void weir_admit_later(struct weir_switch_worker *worker, struct rte_mbuf *frame)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	const unsigned int list = (meta->egress + 3U * meta->priority) % WEIR_DEFERRED_LISTS;
	struct weir_fifo *frames = &worker->deferred[list];

	meta->ingress_priority = meta->egress_priority = meta->priority;
	if (!weir_fifo_is_empty(frames) && !go_together(weir_frame_meta(frames->head), meta))
		admit_each(worker, frames);
	weir_fifo_push(frames, frame);
	worker->deferring |= 1U << list;
}

void weir_admit_deferred(struct weir_switch_worker *worker)
{
	WEIR_FOR_EACH_BIT(list, worker->deferring)
		admit_each(worker, &worker->deferred[list]);
	worker->deferring = 0;
}

void weir_enqueue(struct weir_switch_worker *worker, struct rte_mbuf **frames, unsigned int count)
{
	for (unsigned int i = 0; i < count;) {
		struct weir_frame_meta *meta = weir_frame_meta(frames[i]);
		struct weir_fifo run = {.head = frames[i]};
		uint32_t cells = meta->cells;

		while (++i < count && go_together(meta, weir_frame_meta(frames[i]))) {
			meta->link = frames[i];
			meta = weir_frame_meta(frames[i]);
			cells += meta->cells;
		}
		meta->link = NULL;
		run.tail = frames[i - 1];
		if (unlikely(!enqueue_all(worker, run, cells)))
			enqueue_each(worker, run);
	}
}

/* Of one frame of a burst, and those after it that go to the same queue. */
struct batch {
	uint32_t cells;
	uint32_t last; /* the place of the last of them in the burst */
};

/*
 * Links each frame of a burst to the next for the same queue, and returns the mask of those that
 * are the first for theirs. With many ports, a processor cannot predict where a frame goes, so
 * nothing here branches on that.
 *
 * It goes backwards, and keeps in `next_frames` the four frames that follow in each queue: the
 * nearest to link to, and the farthest to prefetch when this one is sent. Each is a byte, with the
 * frame's distance from the end of `frames`. So 0 leads to the NULL there.
 */
static inline uint32_t link_batches(struct weir_burst *burst, size_t count, uint32_t *next_frames,
				    struct batch batches[WEIR_BURST + 1])
{
	uint64_t followers = 0;

	burst->frames[WEIR_BURST] = NULL;
	batches[WEIR_BURST].cells = 0;
	for (size_t i = count; i-- > 0;) {
		struct weir_frame_meta *meta = weir_frame_meta(burst->frames[i]);
		uint32_t *following = &next_frames[burst->queues[i]];
		const uint32_t distances = *following;
		const size_t next = WEIR_BURST - (uint8_t)distances;

		*following = distances << 8 | (uint32_t)(WEIR_BURST - i);
		batches[WEIR_BURST].last = (uint32_t)i;
		batches[i].cells = batches[next].cells + meta->cells;
		batches[i].last = batches[next].last;
		meta->link = burst->frames[next];
		meta->ahead = burst->frames[WEIR_BURST - (distances >> 24)];
		followers |= UINT64_C(1) << next;
	}
	return (uint32_t)(~followers & ((UINT64_C(1) << count) - 1));
}

void weir_admit_burst(struct weir_switch_worker *worker, struct weir_burst *burst,
		      unsigned int count)
{
	struct batch batches[WEIR_BURST + 1];
	const uint32_t firsts = link_batches(burst, count, worker->next_frames, batches);
	uint32_t cells = 0, differences = 0;

	if (unlikely(worker->deferring != 0))
		weir_admit_deferred(worker);
	WEIR_FOR_EACH_BIT(i, firsts) {
		worker->next_frames[burst->queues[i]] = 0;
		cells += batches[i].cells;
		differences |= burst->queues[i] ^ burst->queues[0];
	}

	/* With one priority, all are charged to their ingress at once. */
	const bool are_admitted = differences % WEIR_PRIORITIES == 0 &&
				  admit_all(worker, weir_frame_meta(burst->frames[0]), cells);

	WEIR_FOR_EACH_BIT(i, firsts) {
		struct weir_fifo frames = {burst->frames[i], burst->frames[batches[i].last]};
		const struct weir_frame_meta *meta = weir_frame_meta(frames.head);
		const unsigned int owner = worker->sw->port_config[meta->egress].worker;

		if (!are_admitted && unlikely(!admit_all(worker, meta, batches[i].cells))) {
			admit_each(worker, &frames);
		} else if (owner != worker->index) {
			weir_handoff_send(worker->handoff, owner, frames);
		} else if (unlikely(!enqueue_all(worker, frames, batches[i].cells))) {
			enqueue_each(worker, frames);
		}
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

		weir_release(worker, out, weir_frame_meta(frame));
		weir_trim_count_fate(&out->port, weir_frame_meta(frame), false);
		weir_port_drop(&out->port, frame, reason, priority);
	}
	weir_resume_peers(worker);
}
