/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/worker.h"

#include <rte_ethdev.h>

#include "port/lldp.h"
#include "port/macsec.h"
#include "port/shim.h"

/* Of the wall clock. */
#define STATUS_INTERVAL_S 1e-3
/* For how many of its intervals relief goes on after a port has last paused its peer. */
#define RELIEF_INTERVALS 64

/* A thread that moves to another CPU may find its TSC a little behind. */
static inline uint64_t tick(struct weir_worker *worker, uint64_t cycles)
{
	worker->now_ps = RTE_MAX(worker->now_ps, weir_clock_ps(&worker->orders->clock, cycles));
	return worker->now_ps;
}

static inline void capture(const struct weir_worker *worker, const struct weir_link *link,
			   struct rte_mbuf **frames, unsigned int count)
{
	if (unlikely(link->capture != NULL))
		weir_capture_frames(link->capture, frames, count,
				    worker->orders->clock.start_ns + worker->now_ps / WEIR_NS);
}

static inline void capture_received(const struct weir_worker *worker, const struct weir_link *link,
				    struct rte_mbuf **frames, unsigned int count)
{
	if (likely(link->capture == NULL) || !link->port->attachment.timestamps) {
		capture(worker, link, frames, count);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		weir_capture_frames(link->capture, &frames[i], 1,
				    worker->orders->clock.start_ns +
					    weir_frame_meta(frames[i])->arrival_ps / WEIR_NS);
}

static inline unsigned int drop_chained(struct weir_port *port, struct rte_mbuf **frames,
					unsigned int count)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (likely(frames[i]->nb_segs == 1)) {
			frames[kept++] = frames[i];
			continue;
		}
		/* Every mbuf has room for the longest frame that the port takes. */
		bool oversize = frames[i]->pkt_len > weir_port_max_link_bytes(port->spec);

		weir_port_refuse(port, frames[i],
				 oversize ? WEIR_DROP_oversize : WEIR_DROP_chained);
	}
	return kept;
}

/* Returns whether more frames may be waiting. */
static inline bool receive_burst(struct weir_worker *worker, struct weir_link *link)
{
	struct weir_port *port = link->port;
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int count;

	if (unlikely(port->node->congested))
		return false;
	if (link->rx_ring != NULL)
		count = rte_ring_sc_dequeue_burst(link->rx_ring, (void **)frames, WEIR_BURST, NULL);
	else if (unlikely(link->adapter != NULL))
		count = drop_chained(port, frames,
				     weir_adapter_rx(link->adapter, frames, worker->now_ps));
	else
		count = drop_chained(port, frames,
				     rte_eth_rx_burst(link->ethdev, 0, frames, WEIR_BURST));
	if (count == 0)
		return false;
	tick(worker, rte_rdtsc());
	capture_received(worker, link, frames, count);
	weir_port_rx(port, frames, count, worker->now_ps);
	return count == WEIR_BURST;
}

/* Returns whether the link has taken everything. */
static inline bool flush(struct weir_link *link)
{
	struct rte_mbuf **frames = link->unsent + link->unsent_at;
	unsigned int sent;

	if (link->unsent_count == 0)
		return true;
	if (link->tx_ring != NULL)
		sent = rte_ring_sp_enqueue_burst(link->tx_ring, (void **)frames, link->unsent_count,
						 NULL);
	else if (unlikely(link->adapter != NULL))
		sent = weir_adapter_tx(link->adapter, frames, link->unsent_count);
	else
		sent = rte_eth_tx_burst(link->ethdev, 0, frames, (uint16_t)link->unsent_count);
	link->unsent_at += sent;
	link->unsent_count -= sent;
	return link->unsent_count == 0;
}

static inline void pull(const struct weir_worker *worker, struct weir_link *link)
{
	link->unsent_at = 0;
	link->unsent_count = weir_port_tx(link->port, link->unsent, WEIR_BURST, worker->now_ps);
}

/* Returns whether more frames may be due. */
static inline bool transmit_burst(struct weir_worker *worker, struct weir_link *link)
{
	if (!flush(link))
		return false;
	/* Ports that send in one pass do not send at one instant, and a capture should show it. */
	if (unlikely(link->capture != NULL))
		tick(worker, rte_rdtsc());
	pull(worker, link);
	capture(worker, link, link->unsent, link->unsent_count);

	const bool full = link->unsent_count == WEIR_BURST;

	return flush(link) && full;
}

static __rte_always_inline void receive(struct weir_worker *worker, struct weir_link *link)
{
	for (unsigned int n = link->rx_bursts; receive_burst(worker, link) && --n > 0;)
		continue;
}

static __rte_always_inline void transmit(struct weir_worker *worker, struct weir_link *link)
{
	for (unsigned int n = link->tx_bursts; transmit_burst(worker, link) && --n > 0;)
		continue;
}

/* A link that is parked or down takes every frame, and loses it. Its pauses and its LLDP are meant
 * for nobody. */
static void discard(const struct weir_worker *worker, struct weir_link *link, enum weir_drop reason)
{
	for (unsigned int i = 0; i < link->unsent_count; i++) {
		struct rte_mbuf *frame = link->unsent[link->unsent_at + i];
		const uint16_t type = weir_macsec_plain_type(link->port, frame);

		if (type != WEIR_ETHER_MAC_CONTROL && type != WEIR_ETHER_LLDP)
			weir_port_count_drop(link->port, reason, WEIR_NO_PRIORITY);
		weir_pool_put(link->port->node->pool, frame);
	}
	pull(worker, link);
}

static inline bool is_parked(const struct weir_worker *worker, const struct weir_link *link)
{
	return unlikely(worker->parked) && link->parks;
}

/* A link that has come back is not read out of turn: its shims must hear of that first. */
static inline bool is_away(const struct weir_worker *worker, const struct weir_link *link)
{
	return is_parked(worker, link) || unlikely(link->was_lost);
}

/* After a stall, what has arrived must be seen before any timer concludes that it has not. */
static void drain(struct weir_worker *worker)
{
	for (unsigned int i = 0; i < worker->link_count; i++) {
		struct weir_link *link = &worker->links[i];

		for (uint32_t n = 0; n * WEIR_BURST < link->rx_slots && !is_away(worker, link) &&
				     receive_burst(worker, link);
		     n++)
			continue;
	}
}

static void step_shims(const struct weir_worker *worker, struct weir_link *link)
{
	const bool lost =
		is_parked(worker, link) || atomic_load_explicit(&link->down, memory_order_relaxed);

	if (link->was_lost && !lost)
		weir_lldp_restart(link->port, link->lost_ps, worker->now_ps);
	if (lost && !link->was_lost)
		link->lost_ps = worker->now_ps;
	link->was_lost = lost;
	weir_shims_step(link->port, worker->now_ps);
}

/*
 * When the senders of an incast resume, each brings a burst, and the pass takes longer than its
 * egress can make up for. So while ports are pausing, a long pass stops now and then to serve only
 * the sides where frames leave. At other times it must not: a worker that is short of time would
 * never let a queue build up. Returns the time when it is done.
 */
static __rte_noinline uint64_t relieve(struct weir_worker *worker)
{
	for (unsigned int i = 0; i < worker->link_count; i++) {
		struct weir_link *link = &worker->links[i];

		if (is_away(worker, link) ||
		    atomic_load_explicit(&link->down, memory_order_relaxed))
			continue;
		if (link->tx_bursts > link->rx_bursts)
			transmit(worker, link);
		else
			receive(worker, link);
	}
	return tick(worker, rte_rdtsc());
}

static inline void poll_links(struct weir_worker *worker)
{
	uint64_t relieved_ps = worker->now_ps;

	/* At once: another worker may already be passing us frames for the new generator. */
	if (unlikely(worker->parked))
		worker->parked = worker->orders->park;
	for (unsigned int i = 0; i < worker->link_count; i++) {
		struct weir_link *link = &worker->links[i];

		if (unlikely(link->adapter != NULL))
			weir_adapter_poll(link->adapter, link->down, worker->now_ps);
		if (unlikely(link->port->shims != NULL))
			step_shims(worker, link);
		if (is_parked(worker, link)) {
			discard(worker, link, WEIR_DROP_no_link);
			continue;
		}
		receive(worker, link);
		if (unlikely(atomic_load_explicit(&link->down, memory_order_relaxed))) {
			discard(worker, link, WEIR_DROP_link_down);
			continue;
		}
		transmit(worker, link);
		if (unlikely(link->port->xoff.wanted != 0))
			worker->relief_until_ps =
				worker->now_ps + RELIEF_INTERVALS * worker->relief_interval_ps;
		if (unlikely(worker->now_ps < worker->relief_until_ps) &&
		    tick(worker, rte_rdtsc()) > relieved_ps + worker->relief_interval_ps)
			relieved_ps = relieve(worker);
	}
}

static inline void step_nodes(struct weir_worker *worker, uint64_t now_ps)
{
	for (unsigned int i = 0; i < worker->node_count; i++) {
		struct weir_node *node = worker->nodes[i];

		if (now_ps >= node->step_ps)
			node->ops->step(node, worker->now_ps);
	}
}

/* Returns whether to go on. */
static bool exchange_status(struct weir_worker *worker)
{
	const struct weir_orders *orders = worker->orders;
	struct weir_worker_status *status = &worker->status;
	uint64_t rx_frames = 0;

	for (unsigned int i = 0; i < worker->link_count; i++)
		rx_frames += worker->links[i].port->counters.rx_frames;
	status->port_rx_frames = rx_frames;
	if (orders->workload != NULL) {
		struct weir_workload_tally tally =
			weir_workload_tally(orders->workload, worker->index, worker->now_ps);

		status->job_tx_frames = tally.tx_frames;
		status->job_rx_frames = tally.rx_frames;
		status->jobs_done = tally.jobs_done;
		status->biding = tally.biding;
	}
	worker->parked = orders->park;

	status->serial++;
	return !orders->quit;
}

void weir_worker_begin(struct weir_worker *worker)
{
	const struct weir_orders *orders = worker->orders;

	worker->pass_cycles = rte_rdtsc();
	worker->status_cycles = 0;
	worker->stop_ps = orders->duration_ps;
	worker->sample_ps = orders->series != NULL ? 0 : WEIR_NEVER;
}

bool weir_worker_pass(struct weir_worker *worker)
{
	struct weir_orders *orders = worker->orders;
	const uint64_t cycles = rte_rdtsc();
	const uint64_t gap_cycles = weir_time_before(cycles, worker->pass_cycles);
	const uint64_t now_ps = tick(worker, cycles);

	worker->pass_cycles = cycles;
	worker->longest_gap_cycles = RTE_MAX(worker->longest_gap_cycles, gap_cycles);
	if (unlikely(now_ps >= worker->sample_ps))
		worker->sample_ps = weir_series_sample(orders->series, worker->index, now_ps);
	if (unlikely(cycles >= worker->status_cycles)) {
		const uint64_t interval_cycles = (uint64_t)(orders->clock.hz * STATUS_INTERVAL_S);

		if (!exchange_status(worker))
			return false;
		worker->status_cycles = cycles + interval_cycles;
		if (gap_cycles > interval_cycles)
			drain(worker);
	}
	if (unlikely(orders->request.serial != worker->status.served))
		weir_request_serve(&orders->request, worker);
	if (unlikely(now_ps >= worker->stop_ps)) {
		if (orders->workload == NULL)
			return false;
		weir_workload_stop(orders->workload);
		worker->stop_ps = WEIR_NEVER;
	}
	if (orders->workload != NULL)
		weir_workload_poll(orders->workload, worker->index, worker->now_ps);
	poll_links(worker);
	if (unlikely(worker->lanes != NULL))
		weir_lanes_poll(worker->lanes, worker->now_ps);
	/* Only timers that were due before this pass looked at the links. */
	step_nodes(worker, now_ps);
	return true;
}

int weir_worker_main(void *argument)
{
	struct weir_worker *worker = argument;

	weir_worker_begin(worker);
	while (weir_worker_pass(worker))
		continue;
	worker->status.exited = true;
	return 0;
}
