/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/worker.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "live/link_io.h"

#define STATUS_INTERVAL_S 1e-3 /* of the wall clock */
/* serve_egresses() goes on for this many of its intervals after a port last paused its peer. */
#define EGRESS_FIRST_INTERVALS 64
/* In lockstep, a worker that has waited this long gives up its CPU, which the other may need. */
#define SPIN_S 20e-6
#define SLEEP_US 10
/* A worker that only waits for BGP leaves its CPU to FRR. */
#define BGP_SLEEP_US 200
/* A link that has moved no frame in this many passes becomes idle. */
#define IDLE_PASSES 16

/* Nothing is received from a link that was down until its shims, such as LLDP, have restarted. */
static inline bool is_unusable(const struct weir_worker *worker, const struct weir_link *link)
{
	return weir_link_is_parked(worker, link) || unlikely(link->was_lost);
}

/* After a stall: reads each link's backlog, so that no timer expires for an ACK that has come. */
static void drain(struct weir_worker *worker)
{
	for (unsigned int i = 0; i < worker->link_count; i++) {
		struct weir_link *link = &worker->links[i];

		for (uint32_t n = 0;
		     n * WEIR_BURST < link->rx_slots && !is_unusable(worker, link) &&
		     weir_link_receive_burst(worker, link);
		     n++)
			continue;
	}
}

/* After a link's turn: wakes the far end of its ring for what it has sent, and any kicked port. */
static inline void wake_others(struct weir_worker *worker, const struct weir_link *link)
{
	struct weir_port *far_port = link->activity.far_port;

	if (far_port != NULL && unlikely(!far_port->is_kicked) && !rte_ring_empty(link->tx_ring))
		weir_port_kick(far_port);
	if (unlikely(worker->idle.kicked != NULL))
		weir_idle_links_wake_kicked(worker);
}

/* For an idle link that has just been read: if a frame came, wakes the link and returns true. */
static inline bool wakes_on_frame(struct weir_worker *worker, struct weir_link *link)
{
	if (weir_link_frames(link) == link->activity.frames)
		return false;
	weir_port_kick(link->port);
	weir_idle_links_wake_kicked(worker);
	return true;
}

/*
 * Serves only the sides where frames leave the fabric: switch ports send, and hosts receive.
 * Returns the time when it is done.
 *
 * When the senders of an incast resume, each brings a burst, and the pass takes so long that the
 * egress would idle. So while any port pauses its peer, a long pass calls this now and then. At
 * other times it must not, or a worker that is short of time would never let a queue build up.
 */
static __rte_noinline uint64_t serve_egresses(struct weir_worker *worker)
{
	WEIR_FOR_EACH_VISITED_LINK(link, worker) {
		if (is_unusable(worker, link) ||
		    atomic_load_explicit(&link->down, memory_order_relaxed))
			continue;
		if (link->tx_bursts <= link->rx_bursts)
			weir_link_receive(worker, link);
		else if (!link->activity.is_idle)
			weir_link_transmit(worker, link);
		wake_others(worker, link);
	}
	return weir_worker_tick(worker, rte_rdtsc());
}

/* At the start of a pass: wakes the links that have work, and now and then looks for idle ones. */
static inline void update_idle_links(struct weir_worker *worker)
{
	struct weir_idle_links *idle = &worker->idle;

	idle->last_pass_ps = idle->pass_ps;
	idle->pass_ps = worker->now_ps;
	if (unlikely(idle->kicked != NULL))
		weir_idle_links_wake_kicked(worker);
	if (unlikely(worker->now_ps >= idle->due_ps))
		weir_idle_links_wake_due(worker, worker->now_ps);
	if (unlikely(++idle->passes % IDLE_PASSES == 0))
		weir_idle_links_sweep(worker);
}

/* Runs each link's timers, and then receives and sends on it. */
static inline void poll_links(struct weir_worker *worker)
{
	uint64_t served_ps = worker->now_ps;

	WEIR_FOR_EACH_VISITED_LINK(link, worker) {
		weir_link_run_timers(worker, link);
		/* A parked link too: frames that were read before the other process left arrive. */
		weir_link_receive(worker, link);
		if (unlikely(link->activity.is_idle) && !wakes_on_frame(worker, link))
			continue;
		weir_link_transmit_or_discard(worker, link);
		wake_others(worker, link);
		if (unlikely(link->port->xoff.wanted != 0))
			worker->egress_first_until_ps =
				worker->now_ps +
				EGRESS_FIRST_INTERVALS * worker->egress_interval_ps;
		if (unlikely(worker->now_ps < worker->egress_first_until_ps) &&
		    weir_worker_tick(worker, rte_rdtsc()) > served_ps + worker->egress_interval_ps)
			served_ps = serve_egresses(worker);
	}
}

/* Runs the timers of each node that has one due by `now_ps`. */
static inline void step_nodes(struct weir_worker *worker, uint64_t now_ps)
{
	for (unsigned int i = 0; i < worker->node_count; i++) {
		struct weir_node *node = worker->nodes[i];

		if (now_ps >= node->step_ps)
			node->ops->step(node, worker->now_ps);
	}
}

/* Publishes what the far end of a timed link needs to tell weir's lateness from a real fault. */
static void publish_to_far_end(const struct weir_link *link)
{
	if (link->timed == NULL)
		return;
	*link->timed->ignores_pauses = !link->port->spec->obey_pfc;
	if (link->timed->shared == NULL || !link->timed->of_switch)
		return;

	/* The generator adds the switch's lateness to its own result. */
	struct weir_shared_lateness *shared = &link->timed->shared->lateness[link->timed->number];

	shared->lost_ps = link->port->lateness.lost_ps;
	shared->switch_wait_ps = link->port->lateness.switch_wait_ps;
	shared->late_frames = link->port->lateness.late_frames;
	shared->overrun_frames = link->port->lateness.overrun_frames;
}

static void report_run(const struct weir_worker *worker, const struct weir_run *run)
{
	struct weir_run_status *status = &run->statuses[worker->index];

	if (worker->recent_gap_cycles > status->longest_gap_cycles)
		status->longest_gap_cycles = worker->recent_gap_cycles;
	if (run->workload == NULL)
		return;

	const struct weir_workload_progress progress =
		weir_workload_progress(run->workload, worker->index, worker->now_ps);

	status->tx_frames = progress.tx_frames;
	status->rx_frames = progress.rx_frames;
	status->jobs_done = progress.jobs_done;
	status->idle_waiting = progress.idle_waiting;
}

/* Reads the ports of a run with `ports_at_end` once it has drained. Returns when to look again. */
static uint64_t look_for_end(const struct weir_worker *worker, struct weir_run *run,
			     uint64_t now_ps)
{
	bool has_drained = weir_workload_has_stopped(run->workload);

	if (has_drained) {
		report_run(worker, run);
		run->statuses[worker->index].is_after_stop = true;
	}
	for (unsigned int w = 0; w < run->series.part_count; w++)
		has_drained &= run->statuses[w].is_after_stop;
	if (has_drained && !weir_run_misses_frames(run, run->series.part_count))
		weir_run_read_end(run, worker->index, now_ps);
	return now_ps + run->series.parts[worker->index].interval_ps;
}

/* Closes the intervals of each run's series that have ended. Returns when the next one does. */
static uint64_t sample_series(const struct weir_worker *worker, uint64_t now_ps)
{
	uint64_t next_ps = WEIR_NEVER;

	for (struct weir_run *run = worker->worker_control->runs; run != NULL; run = run->next) {
		if (run->statuses[worker->index].read_end_ps != 0)
			continue;
		next_ps = RTE_MIN(next_ps, weir_series_sample(&run->series, worker->index, now_ps));
		if (run->ports_at_end != NULL)
			next_ps = RTE_MIN(next_ps, look_for_end(worker, run, now_ps));
	}
	return next_ps;
}

/* Publishes the worker's counts for the main thread, and reads `park`. Returns false on `quit`. */
static bool exchange_status(struct weir_worker *worker)
{
	const struct weir_worker_control *worker_control = worker->worker_control;
	struct weir_worker_status *status = &worker->status;
	uint64_t rx_frames = 0;

	for (unsigned int i = 0; i < worker->link_count; i++) {
		rx_frames += worker->links[i].port->counters.rx_frames;
		publish_to_far_end(&worker->links[i]);
	}
	if (worker->lockstep == NULL)
		worker->is_waiting =
			worker_control->awaits_routes && rx_frames == status->port_rx_frames;
	status->port_rx_frames = rx_frames;
	for (struct weir_run *run = worker_control->runs; run != NULL; run = run->next)
		report_run(worker, run);
	worker->recent_gap_cycles = 0;
	worker->parked = worker_control->park;

	status->serial++;
	return !worker_control->quit;
}

void weir_worker_begin(struct weir_worker *worker)
{
	const struct weir_worker_control *worker_control = worker->worker_control;

	worker->pass_cycles = rte_rdtsc();
	worker->status_cycles = 0;
	weir_idle_links_wake_due(worker, WEIR_NEVER);
	worker->parked = worker_control->park;
	worker->stop_ps = worker_control->duration_ps;
	worker->sample_ps = worker_control->takes_samples ? 0 : WEIR_NEVER;
}

bool weir_worker_pass(struct weir_worker *worker)
{
	struct weir_worker_control *worker_control = worker->worker_control;
	const uint64_t cycles = rte_rdtsc();
	const uint64_t gap_cycles = weir_time_before(cycles, worker->pass_cycles);
	const uint64_t now_ps = unlikely(worker->lockstep != NULL)
					? weir_lockstep_advance(worker, cycles)
					: weir_worker_tick(worker, cycles);

	worker->pass_cycles = cycles;
	worker->longest_gap_cycles = RTE_MAX(worker->longest_gap_cycles, gap_cycles);
	worker->recent_gap_cycles = RTE_MAX(worker->recent_gap_cycles, gap_cycles);
	if (unlikely(now_ps >= worker->sample_ps))
		worker->sample_ps = sample_series(worker, now_ps);
	if (unlikely(cycles >= worker->status_cycles)) {
		const uint64_t interval_cycles =
			(uint64_t)(worker_control->clock.hz * STATUS_INTERVAL_S);

		if (!exchange_status(worker))
			return false;
		worker->status_cycles = cycles + interval_cycles;
		worker->events.are_stale = true;
		if (gap_cycles > interval_cycles && worker->lockstep == NULL)
			drain(worker);
	}
	if (unlikely(worker_control->request.serial != worker->status.served)) {
		weir_request_serve(&worker_control->request, worker);
		weir_idle_links_wake_due(worker, WEIR_NEVER);
		worker->events.are_stale = true;
	}
	if (unlikely(now_ps >= worker->stop_ps)) {
		if (worker_control->runs->workload == NULL)
			return false;
		weir_workload_stop(worker_control->runs->workload);
		worker->stop_ps = WEIR_NEVER;
	}
	/*
	 * Unparks without delay: another worker may already be passing us the new generator's
	 * frames.
	 */
	if (unlikely(worker->parked))
		worker->parked = worker_control->park;
	if (unlikely(worker->lockstep != NULL)) {
		weir_lockstep_run(worker);
		return true;
	}
	weir_worker_poll_workloads(worker);
	update_idle_links(worker);
	poll_links(worker);
	if (unlikely(worker->nic_queues != NULL))
		weir_nic_queues_poll(worker->nic_queues, worker->now_ps);
	/* With the time from before the links were polled, so no timer overtakes its ACK. */
	step_nodes(worker, now_ps);
	return true;
}

int weir_worker_main(void *argument)
{
	struct weir_worker *worker = argument;
	const uint64_t spin_cycles = (uint64_t)(worker->worker_control->clock.hz * SPIN_S);

	/* Linux would add 50 us to each sleep. */
	prctl(PR_SET_TIMERSLACK, 1UL);
	weir_worker_begin(worker);
	for (uint64_t moved_cycles = worker->pass_cycles; weir_worker_pass(worker);) {
		if (unlikely(worker->is_early))
			usleep(WEIR_EARLY_US);
		else if (likely(!worker->is_waiting))
			moved_cycles = worker->pass_cycles;
		else if (worker->pass_cycles > moved_cycles + spin_cycles)
			usleep(worker->lockstep != NULL ? SLEEP_US : BGP_SLEEP_US);
	}
	exchange_status(worker);
	worker->status.exited = true;
	return 0;
}
