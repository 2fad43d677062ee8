/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/lockstep.h"

#include "live/worker.h"

/*
 * Workers stay within a quarter of the quickest hop of each other. The lower limit keeps those of a
 * lab with very short cables from doing little but wait.
 */
#define SKEWS_PER_HOP 4
#define LEAST_SKEW_PS (25 * WEIR_NS)
/* A clock that has fallen behind the wall clock makes up at most this much, by running faster. */
#define CATCH_UP_S 200e-6

struct weir_lockstep_plan weir_lockstep_plan(const struct weir_lab *lab, unsigned int workers)
{
	uint64_t hop_ps = WEIR_US;

	for (const struct weir_port_spec *port = lab->ports; port < lab->ports + lab->port_count;
	     port++) {
		if (port->peer != WEIR_NO_PORT)
			hop_ps = RTE_MIN(hop_ps,
					 port->delay_ps + weir_shortest_frame_ps(port->speed_bps));
	}
	return (struct weir_lockstep_plan){
		.on = true,
		.skew_ps = workers > 1 ? RTE_MAX(hop_ps / SKEWS_PER_HOP, LEAST_SKEW_PS) : 0};
}

uint64_t weir_lockstep_now_ps(const struct weir_lockstep *lockstep)
{
	uint64_t now_ps = WEIR_NEVER;

	for (unsigned int w = 0; w < lockstep->worker_count; w++)
		now_ps = RTE_MIN(now_ps, lockstep->workers[w].now_ps);
	return now_ps;
}

/* Tells the other workers, and the other process, how far this worker has come. */
static void publish(struct weir_worker *worker)
{
	struct weir_lockstep *lockstep = worker->lockstep;

	atomic_store_explicit(&lockstep->workers[worker->index].now_ps, worker->now_ps,
			      memory_order_release);
	for (struct weir_link **link = worker->events.outside_links; *link != NULL; link++) {
		const struct weir_timed_link *timed = (*link)->timed;

		if (timed->shared == NULL)
			continue;
		atomic_store_explicit(
			&timed->shared->quiet_until_ps[timed->of_switch][timed->number],
			lockstep->joined_ps + worker->now_ps + timed->lookahead_ps,
			memory_order_release);
	}
}

void weir_lockstep_skip(struct weir_lockstep *lockstep, struct weir_worker *workers,
			uint64_t length_ps)
{
	for (unsigned int w = 0; w < lockstep->worker_count; w++) {
		workers[w].now_ps = lockstep->workers[w].now_ps + length_ps;
		publish(&workers[w]);
	}
}

/* The latest time that the other workers and process allow. The acquires pair with publish(). */
static uint64_t horizon_ps(const struct weir_worker *worker)
{
	const struct weir_lockstep *lockstep = worker->lockstep;
	uint64_t least_ps = WEIR_NEVER;

	for (unsigned int w = 0; w < lockstep->worker_count; w++) {
		if (w == worker->index)
			continue;

		const uint64_t other_ps =
			atomic_load_explicit(&lockstep->workers[w].now_ps, memory_order_acquire);

		least_ps = RTE_MIN(least_ps, other_ps + lockstep->plan.skew_ps);
	}
	for (struct weir_link **link = worker->events.outside_links;
	     *link != NULL && !worker->parked; link++) {
		const struct weir_timed_link *timed = (*link)->timed;

		if (timed->shared == NULL)
			continue;

		const uint64_t quiet_until_ps = atomic_load_explicit(
			&timed->shared->quiet_until_ps[!timed->of_switch][timed->number],
			memory_order_acquire);

		least_ps = RTE_MIN(least_ps,
				   weir_time_before(quiet_until_ps, lockstep->joined_ps + 1));
	}
	return least_ps;
}

/* The latest time that the slowed wall clock allows, less what the lab's has lost for good. */
static uint64_t pace_ps(const struct weir_worker *worker, uint64_t cycles)
{
	const struct weir_clock *clock = &worker->worker_control->clock;
	struct weir_lockstep_worker *time = &worker->lockstep->workers[worker->index];
	const uint64_t wall_ps = weir_clock_ps(clock, cycles);
	const uint64_t made_up_ps =
		weir_clock_ps(clock, weir_time_before(cycles, (uint64_t)(CATCH_UP_S * clock->hz)));

	time->stopped_for_ps =
		RTE_MAX(time->stopped_for_ps, weir_time_before(made_up_ps, worker->now_ps));
	return weir_time_before(wall_ps, time->stopped_for_ps);
}

/* How far the slowed wall clock moves while an early worker sleeps. */
static uint64_t sleep_ps(const struct weir_worker *worker)
{
	const struct weir_clock *clock = &worker->worker_control->clock;

	return weir_clock_ps(clock,
			     clock->start_cycles + (uint64_t)(WEIR_EARLY_US * 1e-6 * clock->hz));
}

uint64_t weir_lockstep_advance(struct weir_worker *worker, uint64_t cycles)
{
	const struct weir_lockstep *lockstep = worker->lockstep;
	/* Reads the horizon first: all frames that arrive by then are then already in the rings. */
	const uint64_t limit_ps = horizon_ps(worker);
	const uint64_t event_ps = weir_link_events_next_ps(worker);
	const uint64_t timer_ps = RTE_MIN(worker->stop_ps, worker->sample_ps);
	const uint64_t paced_ps = pace_ps(worker, cycles);

	worker->is_early = limit_ps == WEIR_NEVER && !worker->events.are_stale &&
			   RTE_MIN(event_ps, timer_ps) > paced_ps + sleep_ps(worker);
	worker->is_waiting = limit_ps <= worker->now_ps || worker->events.is_held_up ||
			     weir_pool_is_low(lockstep->pools[0], 1) ||
			     weir_pool_is_low(lockstep->pools[1], 1);
	if (!worker->is_waiting && !worker->events.are_stale)
		worker->now_ps = RTE_MAX(worker->now_ps, RTE_MIN(RTE_MIN(event_ps, timer_ps),
								 RTE_MIN(limit_ps, paced_ps)));
	return worker->now_ps;
}

void weir_lockstep_run(struct weir_worker *worker)
{
	weir_link_events_run(worker);
	/* While a ring is full, the others must not advance: our unsent frames are still due. */
	if (!worker->events.is_held_up)
		publish(worker);
}
