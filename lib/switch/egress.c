/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch port's transmit side: pause frames first, then schedule, mark and release. */
#include "switch/admission.h"
#include "switch/trim.h"
#include "wire/ip.h"

/* The frames of a queue with more cells than this are likely to have left the cache. */
#define DEEP_CELLS 2048

static inline unsigned int ready_classes(struct weir_switch_port *out, uint64_t now_ps)
{
	return out->backlog & (~weir_pause_mask(&out->port.pause, now_ps) | out->unpausable);
}

/* Returns whether the frame had no mark yet. */
static inline bool mark(struct rte_mbuf *frame)
{
	uint8_t *ip = weir_frame_data(frame) + weir_frame_meta(frame)->ect_ip_at;

	if ((weir_ip_traffic_class(ip) & WEIR_ECN_MASK) == WEIR_ECN_CE)
		return false;
	weir_ip_mark(ip);
	return true;
}

/*
 * Marks the frames that have just left a queue, which was `cells` deep with them. Trimmed frames
 * are counted instead.
 */
static __rte_noinline void mark_burst(struct weir_switch_worker *worker,
				      struct weir_switch_port *out, unsigned int priority,
				      struct rte_mbuf **frames, unsigned int count, uint32_t cells)
{
	const struct weir_ecn_curve curve = out->classes[priority].ecn;
	const bool may_be_trimmed = (worker->sw->trimmed_priorities >> priority & 1) != 0;
	uint64_t marked = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct weir_frame_meta *meta = weir_frame_meta(frames[i]);

		if (unlikely(may_be_trimmed))
			weir_trim_count_fate(&out->port, meta, true);
		/* The depth is what waits behind this frame, so a lone frame is never marked. */
		cells -= meta->cells;
		if (weir_ecn_chooses(&curve, cells, &worker->rng) && meta->ect_ip_at != 0 &&
		    !(unlikely(may_be_trimmed) && weir_ect_frame_is_trimmed(worker->sw, frames[i])))
			marked += mark(frames[i]);
	}
	out->port.counters.ecn_marked_frames += marked;
	out->port.priorities[priority].ecn_marked_frames += marked;
}

/* The pacer allows a frame now. It allows more until they add up to this many wire bytes. */
static inline uint64_t paced_bytes(const struct weir_pacer *pacer, uint64_t now_ps)
{
	const uint64_t behind_ps = RTE_MIN(now_ps - pacer->free_ps, WEIR_S);

	return WEIR_DIV_CEIL(((behind_ps + 1) << WEIR_PACER_FRACTION_BITS) - pacer->fraction,
			     pacer->byte_time);
}

/* The cache lines that are needed to mark a frame, send it and free it. */
static inline void prefetch_for_sending(struct rte_mbuf *frame)
{
	weir_frame_prefetch(frame, RTE_PKTMBUF_HEADROOM);
	__builtin_prefetch(&frame->next, 1);
}

/* What has been taken from a queue. */
struct taken {
	unsigned int frames;
	uint32_t bytes;
	uint32_t wire_bytes;
};

static inline struct taken take_one(struct weir_switch_worker *worker, struct weir_switch_port *out,
				    unsigned int priority, struct rte_mbuf **frame)
{
	*frame = weir_queue_pop(&out->queues[priority]);

	const struct weir_frame_meta *meta = weir_frame_meta(*frame);

	weir_release(worker, out, meta);
	return (struct taken){1, meta->bytes, weir_wire_bytes(meta->bytes)};
}

/*
 * As take_one(), until there are `max` frames or `max_wire_bytes`. They are all lossless, or all
 * lossy. It reads only their metadata, and releases their cells at the end, once for each account.
 */
static __rte_noinline struct taken take_burst(struct weir_switch_worker *worker,
					      struct weir_switch_port *out, unsigned int priority,
					      struct rte_mbuf **frames, unsigned int max,
					      int64_t max_wire_bytes)
{
	struct weir_queue *queue = &out->queues[priority];
	struct weir_voq *senders[WEIR_BURST], **senders_end = senders;
	struct rte_mbuf **next = frames, **end = frames + RTE_MIN(max, (unsigned int)WEIR_BURST);
	const bool is_deep = queue->cells > DEEP_CELLS;
	int64_t wire_bytes = 0;
	uint64_t bytes = 0, cells = 0;

	do {
		struct weir_voq *voq = weir_queue_turn(queue);
		struct rte_mbuf *frame = voq->frames.head;
		const int64_t turn_bytes =
			RTE_MIN(max_wire_bytes - wire_bytes, (int64_t)voq->credit_bytes);
		int64_t left_bytes = turn_bytes;
		uint32_t turn_cells = 0;

		__builtin_prefetch(weir_frame_meta(voq->next->frames.head));
		for (;;) {
			const struct weir_frame_meta *meta = weir_frame_meta(frame);

			/* Otherwise each link of the list would wait for a cache miss. */
			__builtin_prefetch(weir_frame_meta(meta->ahead ?: frame));
			if (is_deep)
				prefetch_for_sending(frame);
			bytes += meta->bytes;
			turn_cells += meta->cells;
			left_bytes -= weir_wire_bytes(meta->bytes);
			*next++ = frame;
			frame = meta->link;
			if (unlikely(frame == NULL))
				break;
			if (unlikely(left_bytes <= 0 || next == end)) {
				__builtin_prefetch(weir_frame_meta(frame));
				break;
			}
		}
		weir_queue_advance(queue, voq, frame, (uint32_t)(turn_bytes - left_bytes));
		wire_bytes += turn_bytes - left_bytes;
		cells += turn_cells;
		*senders_end = voq;
		senders_end += voq->sent_cells == 0;
		voq->sent_cells += turn_cells;
	} while (next < end && wire_bytes < max_wire_bytes && !weir_queue_is_empty(queue));

	const bool are_lossless = queue->lossy_cells == 0;

	queue->cells -= cells;
	for (struct weir_voq **sender = senders; sender < senders_end; sender++) {
		if (are_lossless)
			weir_release_lossless(worker, (*sender)->ingress, priority,
					      (*sender)->sent_cells);
		(*sender)->sent_cells = 0;
	}
	if (!are_lossless)
		weir_release_lossy(worker, out, priority, (uint32_t)cells);
	return (struct taken){(unsigned int)(next - frames), (uint32_t)bytes, (uint32_t)wire_bytes};
}

/* Takes frames from the class whose turn it is, for as long as it stays so. */
static __rte_always_inline unsigned int serve(struct weir_switch_worker *worker,
					      struct weir_switch_port *out, unsigned int ready,
					      struct rte_mbuf **frames, unsigned int max,
					      uint64_t now_ps)
{
	struct weir_port *port = &out->port;
	const unsigned int priority = weir_sched_pick(&port->sched, ready);
	struct weir_queue *queue = &out->queues[priority];
	const uint32_t cells_before = queue->cells;
	/*
	 * A lossless class may hold lossy frames, such as flooded copies. A virtual channel may
	 * hold frames of several priority groups of one ingress, and a FIFO those of several ports.
	 */
	const bool is_mixed = worker->sw->has_channels ||
			      (worker->voqs.sharing_ports != 0 && queue->lossy_cells == 0) ||
			      (queue->lossy_cells != 0 && queue->lossy_cells != cells_before);

	WEIR_DEBUG_ASSERT(out->queued_cells >= cells_before);
	weir_update_peaks(out, queue);

	const struct taken taken =
		max == 1 || is_mixed
			? take_one(worker, out, priority, frames)
			: take_burst(worker, out, priority, frames, max,
				     RTE_MIN((int64_t)paced_bytes(&port->pacer, now_ps),
					     (int64_t)weir_sched_credit_bytes(&port->sched, ready,
									      priority)));

	out->queued_cells -= cells_before - queue->cells;
	WEIR_DEBUG_ASSERT(weir_queue_is_empty(queue) == (queue->cells == 0));
	if (weir_queue_is_empty(queue))
		out->backlog &= ~(1U << priority);
	if (cells_before > out->classes[priority].inspect_cells)
		mark_burst(worker, out, priority, frames, taken.frames, cells_before);
	weir_pacer_charge(&port->pacer, taken.wire_bytes);
	weir_sched_charge(&port->sched, ready, priority, taken.wire_bytes);
	weir_port_count_tx(port, priority, taken.frames, taken.bytes);
	if (unlikely(out->monitor != NULL))
		weir_queue_monitor_fall(out->monitor, priority, taken.frames, now_ps);
	return taken.frames;
}

/*
 * Publishes the port's state to other workers, but only if it has changed: any store would evict
 * the cache line from their caches.
 */
static void publish_status(struct weir_switch_worker *worker, struct weir_switch_port *out,
			   uint64_t now_ps)
{
	const struct weir_egress_status status =
		weir_read_egress_status(worker, out->index, now_ps);
	const struct weir_egress_status old =
		atomic_load_explicit(&out->status, memory_order_relaxed);

	if (status.queued_cells != old.queued_cells || status.paused != old.paused)
		atomic_store_explicit(&out->status, status, memory_order_relaxed);
}

static __rte_always_inline unsigned int transmit(struct weir_port *port, struct rte_mbuf **frames,
						 unsigned int max, uint64_t now_ps)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(port->node);
	struct weir_switch_port *out = weir_switch_port_of(port);
	const unsigned int pfc_count = weir_port_send_xoff(port, frames, now_ps);
	unsigned int count = pfc_count;

	while (count < max && weir_pacer_allows(&port->pacer, now_ps)) {
		unsigned int ready = ready_classes(out, now_ps);

		if (ready == 0) {
			weir_port_idle(port, now_ps);
			break;
		}
		count += serve(worker, out, ready, frames + count, max == 1 ? 1 : max - count,
			       now_ps);
	}
	if (count > pfc_count) {
		out->sent_until_ps = port->pacer.free_ps;
		weir_histogram_add(out->depths, (uint64_t)out->queued_cells *
							worker->sw->spec->buffer.cell_bytes);
		if (worker->pausing != NULL)
			weir_resume_peers(worker);
	}
	if (worker->handoff != NULL)
		publish_status(worker, out, now_ps);
	return count;
}

static __rte_noinline unsigned int transmit_burst(struct weir_port *port, struct rte_mbuf **frames,
						  unsigned int max, uint64_t now_ps)
{
	return transmit(port, frames, max, now_ps);
}

/* Virtual time asks for one frame at a time, and gets a copy of the code without its loops. */
static __rte_noinline unsigned int transmit_one(struct weir_port *port, struct rte_mbuf **frame,
						uint64_t now_ps)
{
	return transmit(port, frame, 1, now_ps);
}

unsigned int weir_switch_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			    uint64_t now_ps)
{
	if (!weir_port_begin_tx(port, now_ps))
		return 0;
	return max == 1 ? transmit_one(port, frames, now_ps)
			: transmit_burst(port, frames, max, now_ps);
}

uint64_t weir_switch_next_tx(struct weir_port *port, uint64_t now_ps)
{
	struct weir_switch_port *out = weir_switch_port_of(port);
	uint64_t work_ps = weir_xoff_due_ps(&port->xoff);

	if (ready_classes(out, now_ps) != 0)
		work_ps = now_ps;
	else if (out->backlog != 0)
		work_ps = RTE_MIN(work_ps, port->pause.change_ps);
	return weir_port_when_free(port, work_ps);
}
