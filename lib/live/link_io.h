/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a worker moves frames between one port and its link. This is the packet path, and is inlined
 * into the two loops that use it: worker.c polls every link, and link_events.c only those that are
 * due.
 */
#pragma once

#include <rte_ethdev.h>

#include "base/macros.h"
#include "live/worker.h"
#include "port/credit.h"
#include "port/protocol.h"
#include "port/shim.h"

/* Sets the worker's time from the TSC, but never backwards. In lockstep it changes nothing. */
static inline uint64_t weir_worker_tick(struct weir_worker *worker, uint64_t cycles)
{
	if (likely(worker->lockstep == NULL))
		worker->now_ps = RTE_MAX(worker->now_ps,
					 weir_clock_ps(&worker->worker_control->clock, cycles));
	return worker->now_ps;
}

static inline void capture_at(const struct weir_worker *worker, const struct weir_link *link,
			      struct rte_mbuf **frames, unsigned int count, uint64_t time_ps)
{
	if (unlikely(link->capture != NULL))
		weir_capture_frames(link->capture, frames, count,
				    worker->worker_control->clock.start_ns + time_ps / WEIR_NS);
}

static inline void capture_received(const struct weir_worker *worker, const struct weir_link *link,
				    struct rte_mbuf **frames, unsigned int count)
{
	if (likely(link->capture == NULL) || link->timed != NULL ||
	    !link->port->attachment.timestamps) {
		capture_at(worker, link, frames, count, worker->now_ps);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		capture_at(worker, link, &frames[i], 1, weir_frame_meta(frames[i])->arrival_ps);
}

static inline void capture_sent(const struct weir_worker *worker, struct weir_link *link,
				struct rte_mbuf **frames, unsigned int count)
{
	if (likely(link->capture == NULL) || link->mq_port == NULL) {
		capture_at(worker, link, frames, count, worker->now_ps);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		capture_at(worker, link, &frames[i], 1,
			   weir_mq_port_departure_ps(link->mq_port, frames[i], worker->now_ps));
}

/* Drops the frames that a device has spread over several mbufs. Returns how many are left. */
static inline unsigned int drop_chained(struct weir_port *port, struct rte_mbuf **frames,
					unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (likely(frames[i]->nb_segs == 1)) {
			frames[kept++] = frames[i];
			continue;
		}
		/* One mbuf holds any legal frame, so a chain is usually an oversize one. */
		bool oversize = frames[i]->pkt_len > weir_port_max_link_bytes(port->spec);

		weir_port_drop_rx(port, frames[i],
				  oversize ? WEIR_DROP_oversize : WEIR_DROP_chained);
	}
	return kept;
}

/* How far the switch's clock is ahead of this process's. */
static inline uint64_t memif_offset_ps(const struct weir_worker *worker,
				       const struct weir_timed_link *link)
{
	if (link->of_switch)
		return 0;
	if (worker->lockstep != NULL)
		return worker->lockstep->joined_ps;
	/* Each process has measured the TSC's rate by itself, so the two drift apart. */
	return weir_clock_ps(&link->shared->clock, worker->pass_cycles) -
	       weir_clock_ps(&worker->worker_control->clock, worker->pass_cycles);
}

/* Reads a burst from a ring or a device. On a timed link, arrival times may be in the future. */
static inline unsigned int weir_link_poll(const struct weir_worker *worker, struct weir_link *link,
					  struct rte_mbuf **frames)
{
	if (link->rx_ring != NULL)
		return rte_ring_sc_dequeue_burst(link->rx_ring, (void **)frames, WEIR_BURST, NULL);
	if (unlikely(link->mq_port != NULL))
		return drop_chained(link->port, frames,
				    weir_mq_port_rx(link->mq_port, frames, worker->now_ps));

	const unsigned int count = drop_chained(
		link->port, frames, rte_eth_rx_burst(link->ethdev, 0, frames, WEIR_BURST));

	if (link->timed != NULL && count > 0)
		weir_memif_take_stamps(frames, count, memif_offset_ps(worker, link->timed));
	return count;
}

/*
 * Takes up to `max` frames whose arrival time has come straight from a ring, and leaves the others
 * there. Only if those begin to fill it, as on a long cable, does a burst move to `in_flight`.
 */
static inline unsigned int take_arrived_from_ring(struct weir_worker *worker,
						  struct weir_link *link, struct rte_mbuf **frames,
						  unsigned int max)
{
	struct rte_ring *ring = link->rx_ring;
	unsigned int behind, count = 0;
	const unsigned int seen = rte_ring_dequeue_burst_start(ring, (void **)frames, max, &behind);

	if (seen == 0)
		return 0;
	weir_worker_tick(worker, rte_rdtsc());
	while (count < seen && weir_frame_meta(frames[count])->arrival_ps <= worker->now_ps)
		count++;

	const bool may_stay = seen - count + behind <= rte_ring_get_capacity(ring) / 4;

	if (!may_stay)
		weir_timed_link_hold(link->timed, frames + count, seen - count);
	rte_ring_dequeue_finish(ring, may_stay ? count : seen);
	return count;
}

/*
 * Takes up to a burst of the frames whose arrival time has come, and queues the others in
 * `in_flight`. It reads no more from the link while a whole burst is overdue, so that a worker that
 * is behind puts back pressure on the sender.
 */
static inline unsigned int take_arrived(struct weir_worker *worker, struct weir_link *link,
					struct rte_mbuf **frames)
{
	struct weir_timed_link *timed = link->timed;
	unsigned int count = weir_fifo_pop_arrived(&timed->in_flight, frames, worker->now_ps);

	if (count == WEIR_BURST || worker->lockstep != NULL || weir_link_is_parked(worker, link))
		return count;
	if (link->rx_ring != NULL && weir_fifo_is_empty(&timed->in_flight))
		return count +
		       take_arrived_from_ring(worker, link, frames + count, WEIR_BURST - count);

	struct rte_mbuf *fresh[WEIR_BURST];
	const unsigned int fresh_count = weir_link_poll(worker, link, fresh);
	const unsigned int most = weir_fifo_is_empty(&timed->in_flight)
					  ? RTE_MIN(fresh_count, WEIR_BURST - count)
					  : 0;
	unsigned int taken = 0;

	if (most > 0)
		weir_worker_tick(worker, rte_rdtsc());
	while (taken < most && weir_frame_meta(fresh[taken])->arrival_ps <= worker->now_ps)
		frames[count++] = fresh[taken++];
	weir_timed_link_hold(timed, fresh + taken, fresh_count - taken);
	return count;
}

/* Passes one burst of arrived frames to the port. Returns whether more may be waiting. */
static inline bool weir_link_receive_burst(struct weir_worker *worker, struct weir_link *link)
{
	struct weir_port *port = link->port;
	struct rte_mbuf *frames[WEIR_BURST];

	if (unlikely(port->node->congested))
		return false;

	const unsigned int count = link->timed != NULL ? take_arrived(worker, link, frames)
						       : weir_link_poll(worker, link, frames);

	if (count == 0)
		return false;
	if (link->timed != NULL)
		weir_timed_link_note_wait(link->timed, port, frames, count, worker->now_ps);
	else
		weir_worker_tick(worker, rte_rdtsc());
	capture_received(worker, link, frames, count);
	weir_port_rx(port, frames, count, worker->now_ps);
	return count == WEIR_BURST;
}

/* Offers the link's `unsent` frames to its ring or device. Returns whether none is left. */
static inline bool flush(const struct weir_worker *worker, struct weir_link *link)
{
	struct rte_mbuf **frames = link->unsent + link->unsent_at;
	unsigned int sent;

	if (link->unsent_count == 0)
		return true;
	if (link->tx_ring != NULL)
		sent = rte_ring_sp_enqueue_burst(link->tx_ring, (void **)frames, link->unsent_count,
						 NULL);
	else if (link->timed != NULL)
		sent = weir_memif_send(link->ethdev, frames, link->unsent_count,
				       memif_offset_ps(worker, link->timed));
	else if (unlikely(link->mq_port != NULL))
		sent = weir_mq_port_tx(link->mq_port, frames, link->unsent_count, worker->now_ps);
	else
		sent = rte_eth_tx_burst(link->ethdev, 0, frames, (uint16_t)link->unsent_count);
	link->unsent_at += sent;
	link->unsent_count -= sent;
	return link->unsent_count == 0;
}

/* Fills `unsent` with the frames that the port may send now, and stamps them if it is timed. */
static inline void fill_unsent(const struct weir_worker *worker, struct weir_link *link)
{
	struct weir_port *port = link->port;
	const uint64_t late_ps = port->late_ps;

	link->unsent_at = 0;
	link->unsent_count = weir_port_tx(port, link->unsent, WEIR_BURST, worker->now_ps);
	if (link->unsent_count == 0)
		return;
	if (link->timed != NULL)
		weir_timed_link_send(link->timed, port, link->unsent, link->unsent_count,
				     worker->now_ps);
	/* Time lost to a full device, such as a paused NIC, is not counted as weir's lateness. */
	if (!link->was_full)
		port->lateness.lost_ps += port->late_ps - late_ps;
	link->was_full = false;
}

/* While a NIC's queue for data is full, adds a PFC frame that is due to `unsent`, to overtake. */
static inline void overtake_with_xoff(const struct weir_worker *worker, struct weir_link *link)
{
	if (weir_xoff_due_ps(&link->port->xoff) > worker->now_ps ||
	    link->unsent_count == WEIR_DIM(link->unsent))
		return;
	memmove(link->unsent, link->unsent + link->unsent_at, link->unsent_count * sizeof(void *));
	link->unsent_at = 0;

	struct rte_mbuf **frame = link->unsent + link->unsent_count;
	const unsigned int count = weir_port_tx(link->port, frame, 1, worker->now_ps);

	capture_sent(worker, link, frame, count);
	link->unsent_count += count;
	flush(worker, link);
}

/* Sends what is left over, and then one new burst. Returns whether more frames may be due. */
static inline bool transmit_burst(struct weir_worker *worker, struct weir_link *link)
{
	if (!flush(worker, link)) {
		link->was_full = link->timed == NULL;
		if (link->mq_port != NULL)
			overtake_with_xoff(worker, link);
		return false;
	}
	/* Reads the clock again, so that a capture does not give a whole pass one time stamp. */
	if (unlikely(link->capture != NULL))
		weir_worker_tick(worker, rte_rdtsc());
	fill_unsent(worker, link);
	capture_sent(worker, link, link->unsent, link->unsent_count);

	const bool full = link->unsent_count == WEIR_BURST;

	return flush(worker, link) && full;
}

static __rte_always_inline void weir_link_receive(struct weir_worker *worker,
						  struct weir_link *link)
{
	for (unsigned int n = link->rx_bursts; weir_link_receive_burst(worker, link) && --n > 0;)
		continue;
}

static __rte_always_inline void weir_link_transmit(struct weir_worker *worker,
						   struct weir_link *link)
{
	for (unsigned int n = link->tx_bursts; transmit_burst(worker, link) && --n > 0;)
		continue;
}

/*
 * Stands in for sending on a link that is parked or down: the port's frames are dropped. Pauses and
 * those of the port's own protocols are freed without counting as drops.
 */
static inline void discard(const struct weir_worker *worker, struct weir_link *link,
			   enum weir_drop reason)
{
	for (unsigned int i = 0; i < link->unsent_count; i++) {
		struct rte_mbuf *frame = link->unsent[link->unsent_at + i];

		if (!weir_frame_is_link_protocol(link->port, frame))
			weir_port_drop_tx(link->port, frame, reason);
		else
			weir_pool_put(link->port->node->pool, frame);
	}
	fill_unsent(worker, link);
}

/* Runs the timers of the port's shims, and first tells them if the link has come back up. */
static inline void step_shims(const struct weir_worker *worker, struct weir_link *link)
{
	const bool lost = weir_link_is_parked(worker, link) ||
			  atomic_load_explicit(&link->down, memory_order_relaxed);

	if (link->was_lost && !lost)
		weir_shims_link_returned(link->port, link->lost_ps, worker->now_ps);
	if (lost && !link->was_lost)
		link->lost_ps = worker->now_ps;
	if (lost != link->was_lost && link->port->credit != NULL)
		weir_credit_set_connected(link->port, !lost, worker->now_ps);
	link->was_lost = lost;
	weir_shims_step(link->port, worker->now_ps);
}

static inline void weir_link_run_timers(struct weir_worker *worker, struct weir_link *link)
{
	if (unlikely(link->mq_port != NULL))
		weir_mq_port_poll(link->mq_port, link->down, worker->now_ps);
	if (unlikely(link->port->shims != NULL))
		step_shims(worker, link);
}

static __rte_always_inline void weir_link_transmit_or_discard(struct weir_worker *worker,
							      struct weir_link *link)
{
	if (weir_link_is_parked(worker, link))
		discard(worker, link, WEIR_DROP_no_link);
	else if (unlikely(atomic_load_explicit(&link->down, memory_order_relaxed)))
		discard(worker, link, WEIR_DROP_link_down);
	else
		weir_link_transmit(worker, link);
}
