/* SPDX-License-Identifier: BSD-3-Clause */
/* A switch port's transmit side: pause frames first, then schedule, mark and release. */
#include "switch/admission.h"
#include "wire/ip.h"

static inline unsigned int ready_classes(struct weir_switch_port *out, uint64_t now_ps)
{
	return out->backlog & (~weir_pause_mask(&out->port.pause, now_ps) | out->unpausable);
}

static void mark(struct weir_port *port, struct rte_mbuf *frame)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	uint8_t *ip = weir_frame_data(frame) + meta->ect_ip_at;

	if ((weir_ip_traffic_class(ip) & WEIR_ECN_MASK) == WEIR_ECN_CE)
		return;
	weir_ip_mark(ip);
	port->counters.ecn_marked_frames++;
	port->priorities[meta->priority].ecn_marked_frames++;
}

/*
 * Takes frames from the class whose turn it is, for as long as it stays so. Frames in a row that
 * were charged to one account are released together.
 */
static inline unsigned int serve(struct weir_switch_worker *worker, struct weir_switch_port *out,
				 unsigned int ready, struct rte_mbuf **frames, unsigned int max,
				 uint64_t now_ps)
{
	struct weir_port *port = &out->port;
	const unsigned int priority = weir_sched_pick(&port->sched, ready);
	const struct weir_ecn_curve *curve = &out->classes[priority].ecn;
	struct weir_queue *queue = &out->queues[priority];
	struct weir_pacer pacer = port->pacer;
	const struct weir_frame_meta *run = weir_frame_meta(queue->last->next->frames.head);
	const int64_t credit_bytes = weir_sched_credit_bytes(&port->sched, ready, priority);
	const uint32_t cells_before = queue->cells;
	uint32_t run_cells = 0, bytes = 0, wire_bytes = 0;
	unsigned int count = 0;

	WEIR_DEBUG_ASSERT(out->queued_cells >= cells_before);
	weir_update_peaks(out, queue);
	do {
		struct rte_mbuf *frame = weir_queue_pop(queue);
		const struct weir_frame_meta *meta = weir_frame_meta(frame);

		/* The depth is what waits behind this frame, so a lone frame is never marked. */
		if (weir_ecn_chooses(curve, queue->cells, &worker->rng) && meta->ect_ip_at != 0)
			mark(port, frame);
		if (meta->ingress != run->ingress || meta->lossless != run->lossless) {
			weir_release(worker, queue, run, run_cells);
			run = meta;
			run_cells = 0;
		}
		run_cells += meta->cells;
		bytes += meta->bytes;
		wire_bytes += weir_wire_bytes(meta->bytes);
		weir_pacer_charge(&pacer, weir_wire_bytes(meta->bytes));
		frames[count++] = frame;
	} while (count < max && !weir_queue_is_empty(queue) && weir_pacer_allows(&pacer, now_ps) &&
		 wire_bytes < credit_bytes);

	weir_release(worker, queue, run, run_cells);
	port->pacer = pacer;
	out->queued_cells -= cells_before - queue->cells;
	if (weir_queue_is_empty(queue))
		out->backlog &= ~(1U << priority);
	weir_sched_charge(&port->sched, ready, priority, wire_bytes);
	weir_port_count_tx(port, priority, count, bytes);
	if (unlikely(out->monitor != NULL))
		weir_queue_monitor_fall(out->monitor, priority, count, now_ps);
	return count;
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

unsigned int weir_switch_tx(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			    uint64_t now_ps)
{
	struct weir_switch_worker *worker = weir_switch_worker_of(port->node);
	struct weir_switch_port *out = weir_switch_port_of(port);

	if (!weir_port_begin_tx(port, now_ps))
		return 0;

	const unsigned int pfc_count = weir_port_send_xoff(port, frames, now_ps);
	unsigned int count = pfc_count;

	while (count < max && weir_pacer_allows(&port->pacer, now_ps)) {
		unsigned int ready = ready_classes(out, now_ps);

		if (ready == 0) {
			weir_port_idle(port, now_ps);
			break;
		}
		count += serve(worker, out, ready, frames + count, max - count, now_ps);
	}
	if (count > pfc_count) {
		weir_histogram_add(out->depths, (uint64_t)out->queued_cells *
							worker->sw->spec->buffer.cell_bytes);
		if (worker->pausing != NULL)
			weir_resume_peers(worker);
	}
	if (worker->handoff != NULL)
		publish_status(worker, out, now_ps);
	return count;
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
