/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Advancing the regions, a window at a time. No frame that is sent in a window can reach another
 * region before the next, so in a window the regions may run in any order and on any thread.
 *
 * But the workload's barriers take no time: when a job's last flow finishes, its next iteration
 * begins on every host at that instant. So a window has up to three stages.
 *
 * 1. Each region that no barrier can surprise runs ahead. That is one for which every barrier that
 *    would act on it is still waiting. It stops early if it finishes its part of one.
 * 2. If every barrier is still waiting for some region that has reached the end of the window, none
 *    can fall within it: the barriers are held. Then the other regions run too, each to the end of
 *    the window or to a failure, since a job's first failure is the one that counts.
 * 3. Whatever is left runs on one thread, in the strict order of the lab's clock.
 *
 * A region has news when it has finished its part of a barrier, or seen a failure, and has not yet
 * told the others: see workload/barriers.c. A profile's event sends its whole window to stage 3.
 *
 * A lab that is one region has only the third stage, and one endless window.
 */
#include "os/thread_pool.h"
#include "port/shim.h"
#include "rib/rib.h"
#include "sim/region.h"

/* After a window with fewer events, the next is not worth waking other threads for. */
#define THREADED_EVENTS 256

static struct weir_workload *workload_of(const struct weir_sim *sim)
{
	return sim->network.run.workload;
}

static bool has_hosts(const struct weir_sim *sim, uint32_t region)
{
	return region < sim->partition.host_region_count && workload_of(sim) != NULL;
}

static void decide_who_runs_ahead(struct weir_sim *sim)
{
	const struct weir_workload *workload = workload_of(sim);
	const bool is_running = workload != NULL && !weir_workload_has_stopped(workload);

	for (uint32_t i = 0; i < sim->partition.region_count; i++)
		sim->runs_ahead[i] = has_hosts(sim, i)
					     ? weir_workload_may_run_ahead(workload, i)
					     : !is_running || !sim->barriers_reach_switches;
}

static void note_next(struct weir_sim *sim, const struct weir_sim_region *region)
{
	sim->next_ps[region->index] = weir_region_next(region).due_ps;
}

/* Brings a region's place in `next_events` up to date. No other thread may be running. */
static void requeue(struct weir_sim *sim, uint32_t region)
{
	if (weir_event_queue_due(&sim->next_events, region) != sim->next_ps[region])
		weir_event_queue_set(&sim->next_events, region, sim->next_ps[region]);
}

/* Stages 1 and 2, for one region. */
static void run_task(void *context, uint32_t index, unsigned int thread)
{
	struct weir_sim *sim = context;
	struct weir_sim_region *region = &sim->regions[index];

	region->thread = &sim->threads[thread];
	weir_region_collect(region);
	if (sim->runs_ahead[index] || sim->barriers_are_held) {
		weir_region_prefetch(region, sim->window_last_ps);
		if (!region->agenda->has_news)
			weir_region_run(region, sim->window_last_ps, UINT64_MAX);
	}
	while (sim->barriers_are_held && region->agenda->has_news &&
	       weir_workload_publish_progress(workload_of(sim), index))
		weir_region_run(region, sim->window_last_ps, UINT64_MAX);
	note_next(sim, region);
}

/* Lists the regions that have an event in the window, or frames to collect. */
static void list_due_regions(struct weir_sim *sim)
{
	for (struct weir_sim_thread *thread = sim->threads;
	     thread < sim->threads + sim->thread_count; thread++) {
		for (uint32_t i = 0; i < thread->receiver_count; i++) {
			const uint32_t region = thread->receivers[i];

			if (sim->next_ps[region] > sim->window_last_ps) {
				sim->next_ps[region] = 0; /* until it has collected them */
				requeue(sim, region);
			}
		}
		thread->receiver_count = 0;
		thread->first_arrival_ps = WEIR_NEVER;
	}
	/* Switches come first, since they take longest, and the threads should end together. */
	sim->due_count =
		weir_event_queue_list_due(&sim->next_events, sim->window_last_ps, sim->due_regions);
}

static void run_due_regions(struct weir_sim *sim, bool is_threaded)
{
	if (is_threaded && sim->thread_pool == NULL)
		sim->thread_pool = weir_thread_pool_create(
			sim->thread_count, sim->partition.region_count, run_task, sim);
	for (uint32_t i = 0; i < sim->due_count; i++) {
		const uint32_t region = sim->due_regions[i];

		if (is_threaded)
			weir_thread_pool_add(sim->thread_pool, region, sim->home_threads[region]);
		else
			run_task(sim, region, 0);
	}
	if (is_threaded)
		weir_thread_pool_run(sim->thread_pool);
	for (uint32_t i = 0; i < sim->due_count; i++)
		requeue(sim, sim->due_regions[i]);
}

/* Drops the regions that have reached the end of the window. The others are not ahead. */
static void keep_regions_behind(struct weir_sim *sim)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < sim->due_count; i++) {
		const uint32_t region = sim->due_regions[i];

		if (sim->next_ps[region] <= sim->window_last_ps) {
			sim->runs_ahead[region] = false;
			sim->due_regions[kept++] = region;
		}
	}
	sim->due_count = kept;
}

/*
 * The time at which a region sees what happens at `now_ps`. For one that has run to the end of the
 * window, that can only be the stop after a failure, which no region can foresee.
 */
static uint64_t region_time_ps(const struct weir_sim *sim, uint32_t region, uint64_t now_ps)
{
	return sim->runs_ahead[region] ? RTE_MAX(now_ps, sim->window_last_ps) : now_ps;
}

/* Returns whether the region's worker has acted on a barrier. */
static bool poll_workload(struct weir_sim *sim, uint32_t region, uint64_t now_ps)
{
	bool has_acted = false;

	while (weir_workload_poll(workload_of(sim), region, region_time_ps(sim, region, now_ps)))
		has_acted = true;
	return has_acted;
}

static void stop_shims(struct weir_sim *sim, uint64_t now_ps)
{
	sim->shims_running = false;
	for (uint32_t i = 0; i < sim->network.spec->lab.port_count; i++) {
		struct weir_port *port = sim->network.ports[i];
		const uint32_t region = sim->partition.regions[port->spec->node];

		if (weir_sim_stops_shims(port))
			weir_region_stop_shims(&sim->regions[region], sim->ports[i],
					       region_time_ps(sim, region, now_ps));
	}
}

/* Has every region act on a barrier or a profile's event. One with news waits for its turn. */
static void synchronize(struct weir_sim *sim, uint64_t now_ps)
{
	struct weir_workload *workload = workload_of(sim);

	for (bool has_acted = true; has_acted;) {
		has_acted = false;
		for (uint32_t i = 0; has_hosts(sim, i); i++)
			has_acted |=
				!sim->regions[i].agenda->has_news && poll_workload(sim, i, now_ps);
	}
	if (workload != NULL && sim->shims_running && weir_workload_has_stopped(workload))
		stop_shims(sim, now_ps);
	for (uint32_t i = 0; i < sim->partition.region_count; i++)
		weir_region_reschedule(&sim->regions[i], region_time_ps(sim, i, now_ps));
	sim->profile_event_ps =
		workload != NULL ? weir_workload_next_event_ps(workload) : WEIR_NEVER;
}

/* A region that has nothing more to do in this window gets no turn. */
static void set_turn(struct weir_sim *sim, const struct weir_sim_region *region)
{
	const struct weir_sim_event next = weir_region_next(region);

	sim->next_ps[region->index] = next.due_ps;
	requeue(sim, region->index);
	if (next.due_ps <= sim->window_last_ps)
		weir_event_queue_set_ranked(&sim->turns, region->index, next.rank, next.due_ps);
	else if (weir_event_queue_due(&sim->turns, region->index) != WEIR_NEVER)
		weir_event_queue_set(&sim->turns, region->index, WEIR_NEVER);
}

static void set_all_turns(struct weir_sim *sim)
{
	for (uint32_t i = 0; i < sim->partition.region_count; i++)
		set_turn(sim, &sim->regions[i]);
}

/* Runs the region's next event, and those that follow before anything else is due. */
static void take_turn(struct weir_sim *sim, struct weir_sim_region *region, uint64_t now_ps,
		      uint64_t max_events)
{
	weir_event_queue_set(&sim->turns, region->index, WEIR_NEVER);

	const uint64_t others_ps =
		RTE_MIN(weir_event_queue_next(&sim->turns), sim->profile_event_ps);

	region->thread = sim->threads;
	if (others_ps > now_ps)
		weir_region_run(region, RTE_MIN(others_ps - 1, sim->window_last_ps), max_events);
	else
		weir_region_run(region, now_ps, 1);
}

/* Stage 3. Stops early once the thread has run `max_events` in this window. */
static void run_in_order(struct weir_sim *sim, uint64_t max_events)
{
	const uint64_t *events = &sim->threads->events;

	for (uint32_t i = 0; i < sim->due_count; i++)
		set_turn(sim, &sim->regions[sim->due_regions[i]]);
	for (uint64_t now_ps;
	     *events < max_events &&
	     (now_ps = weir_event_queue_next(&sim->turns)) <= sim->window_last_ps;) {
		struct weir_sim_region *region = &sim->regions[weir_event_queue_first(&sim->turns)];

		if (now_ps >= sim->profile_event_ps) {
			synchronize(sim, sim->profile_event_ps);
			set_all_turns(sim);
			continue;
		}
		if (!region->agenda->has_news)
			take_turn(sim, region, now_ps, max_events - *events);
		if (region->agenda->has_news &&
		    poll_workload(sim, region->index, region->news.due_ps)) {
			synchronize(sim, region->news.due_ps);
			set_all_turns(sim);
			continue;
		}
		weir_region_reschedule(
			region, region_time_ps(sim, region->index, region->last_event.due_ps));
		set_turn(sim, region);
	}
}

/* Stage 2. Returns whether that has finished the window. */
static bool run_while_held(struct weir_sim *sim, bool is_threaded)
{
	bool has_failure = false;

	sim->barriers_are_held = true;
	run_due_regions(sim, is_threaded);
	sim->barriers_are_held = false;
	/* No barrier has fallen, so only these regions can stand otherwise than before. */
	for (uint32_t i = 0; i < sim->due_count; i++) {
		const uint32_t region = sim->due_regions[i];

		has_failure |= sim->regions[region].agenda->has_news;
		if (has_hosts(sim, region))
			sim->runs_ahead[region] =
				weir_workload_may_run_ahead(workload_of(sim), region);
	}
	if (!has_failure)
		return true;
	memset(sim->runs_ahead, true, sim->partition.region_count);
	keep_regions_behind(sim);
	return false;
}

static void run_stages(struct weir_sim *sim)
{
	/* A link's filter is not written for threads. */
	const bool is_threaded = sim->thread_count > 1 && sim->filter == NULL &&
				 sim->window_events >= THREADED_EVENTS;
	/* A profile's event may act on any region. */
	const bool has_event = sim->profile_event_ps <= sim->window_last_ps;

	if (has_event)
		memset(sim->runs_ahead, false, sim->partition.region_count);
	run_due_regions(sim, is_threaded);
	keep_regions_behind(sim);
	if (!has_event && sim->due_count == 0)
		return;
	if (!has_event && weir_workload_barriers_are_held(workload_of(sim), sim->runs_ahead) &&
	    run_while_held(sim, is_threaded))
		return;
	run_in_order(sim, UINT64_MAX);
	decide_who_runs_ahead(sim);
}

/* Windows end at multiples of the lookahead, so that they do not move with a watcher's events. */
static void run_window(struct weir_sim *sim, uint64_t first_ps, uint64_t last_ps,
		       uint64_t max_events)
{
	const uint64_t lookahead_ps = sim->partition.lookahead_ps;

	sim->window_last_ps =
		RTE_MIN(last_ps, first_ps - first_ps % lookahead_ps + lookahead_ps - 1);
	sim->outbox = !sim->outbox;
	list_due_regions(sim);
	if (sim->partition.region_count == 1)
		run_in_order(sim, max_events);
	else
		run_stages(sim);
	sim->window_events = 0;
	for (unsigned int t = 0; t < sim->thread_count; t++) {
		sim->now_ps = RTE_MAX(sim->now_ps, sim->threads[t].latest_event_ps);
		sim->window_events += sim->threads[t].events;
		sim->threads[t].events = 0;
	}
}

uint64_t weir_sim_next_event_ps(const struct weir_sim *sim)
{
	uint64_t next_ps = weir_event_queue_next(&sim->next_events);

	for (unsigned int t = 0; t < sim->thread_count; t++)
		next_ps = RTE_MIN(next_ps, sim->threads[t].first_arrival_ps);
	return next_ps;
}

/*
 * Has the switches follow what BFD and LACP have found. Returns the last time to which a window
 * from `first_ps` may run: no update is due by then, nor can a finding within it make one due.
 */
static uint64_t update_routes(struct weir_sim *sim, uint64_t first_ps)
{
	struct weir_rib *rib = sim->network.rib;
	struct weir_rib_update *update = weir_rib_prepare(rib, first_ps);

	if (update != NULL) {
		weir_rib_install(update);
		weir_rib_finish(update);
	}
	return RTE_MIN(weir_rib_next_ps(rib), first_ps + sim->rib_delay_ps) - 1;
}

bool weir_sim_advance(struct weir_sim *sim, uint64_t until_ps, uint64_t max_events)
{
	until_ps = RTE_MIN(until_ps, WEIR_NEVER - 1);
	for (uint64_t events = 0, next_ps; (next_ps = weir_sim_next_event_ps(sim)) <= until_ps;
	     events += sim->window_events) {
		if (events >= max_events)
			return true;
		/*
		 * During the drain, no region waits for a profile's event to end, since that would
		 * prolong the run. So end it here, before whatever happens next.
		 */
		if (unlikely(sim->profile_event_ps < next_ps) &&
		    weir_workload_has_stopped(workload_of(sim))) {
			sim->now_ps = RTE_MAX(sim->now_ps, sim->profile_event_ps);
			sim->window_events = 0;
			weir_sim_synchronize(sim);
			continue;
		}
		if (unlikely(next_ps >= sim->sample_ps))
			sim->sample_ps =
				sim->network.options->unwatched
					? WEIR_NEVER
					: weir_series_sample(&sim->network.run.series, 0, next_ps);

		uint64_t last_ps = RTE_MIN(until_ps, RTE_MAX(next_ps, sim->sample_ps - 1));

		if (unlikely(sim->rib_delay_ps != WEIR_NEVER))
			last_ps = RTE_MIN(last_ps, update_routes(sim, next_ps));
		run_window(sim, next_ps, last_ps, max_events - events);
	}
	return false;
}

void weir_sim_synchronize(struct weir_sim *sim)
{
	memset(sim->runs_ahead, false, sim->partition.region_count);
	synchronize(sim, sim->now_ps);
	for (uint32_t i = 0; i < sim->partition.region_count; i++) {
		note_next(sim, &sim->regions[i]);
		requeue(sim, i);
	}
	if (sim->partition.region_count > 1)
		decide_who_runs_ahead(sim);
}

void weir_sim_stop(struct weir_sim *sim, uint64_t stop_ps)
{
	sim->now_ps = RTE_MAX(sim->now_ps, stop_ps);
	if (workload_of(sim) != NULL)
		weir_workload_stop(workload_of(sim));
	weir_sim_synchronize(sim);
}
