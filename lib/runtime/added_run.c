/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/added_run.h"

#include <glib.h>
#include <malloc.h>

#include "base/wall_clock.h"
#include "live/snapshot.h"
#include "live/watchers.h"
#include "report/data/page_data.h"
#include "result/judge.h"
#include "result/value.h"
#include "spec/stream_frames.h"
#include "stats/log.h"

/* What a request to the workers is about. */
struct request {
	struct weir_live *live;
	struct weir_run *run;
	uint64_t elapsed_ps;
	struct weir_snapshot *ports; /* to be read as the run joins; or NULL */
};

#define FOR_EACH_ATTACHED(other, live) \
	for (struct weir_added_run * (other) = (void *)(live)->network.run.next; (other) != NULL; \
	     (other) = (void *)(other)->run.next)

int weir_added_run_create(struct weir_added_run **added, struct weir_live *live,
			  const struct weir_profile *profile, json_t *settings, uint32_t first_job,
			  struct weir_error *err)
{
	const struct weir_network *network = &live->network;
	const struct weir_spec spec = {.lab = live->spec->lab, .profile = *profile};
	struct weir_workload_options options = weir_network_workload_options(network);
	struct weir_run *run = &(*added = g_new0(struct weir_added_run, 1))->run;
	int rc = weir_network_check_memory(&spec, err);

	weir_run_init(run, profile, settings, network->workers);
	options.starts_one_job = first_job != WEIR_ALL_JOBS;
	options.first_job = first_job;
	options.first_job_id = g_random_int();
	rc = rc ?: weir_workload_create(&run->workload, &live->spec->lab, profile, &options, err);

	const struct weir_series_part *recent = network->run.series.recent;
	const struct weir_series_options series = {
		.ports = network->ports,
		.workload = run->workload,
		.workers = network->workers,
		.live = true,
		.recent_interval_ps = recent != NULL ? recent->interval_ps : 0,
	};

	if (rc == 0 && weir_series_init(&run->series, &live->spec->lab, profile, &series) != 0)
		rc = WEIR_NO_MEMORY(err);
	if (rc != 0)
		g_clear_pointer(added, weir_added_run_free);
	return rc;
}

void weir_added_run_free(struct weir_added_run *added)
{
	if (added == NULL)
		return;
	weir_run_free(&added->run);
	weir_snapshot_free(&added->ports_before);
	weir_snapshot_free(&added->ports_after);
	g_free(added->kept_peaks);
	g_free(added);
	/* Otherwise the heap stays as large as the largest result has ever made it. */
	malloc_trim(0);
}

/* Whether a NIC obeys pauses itself. Only the main thread can ask it for its counts. */
static bool has_nic_counts(const struct weir_live *live)
{
	for (uint32_t i = 0; live->mq_ports != NULL && i < live->spec->lab.port_count; i++) {
		if (live->mq_ports[i] != NULL)
			return true;
	}
	return false;
}

static void prepare_snapshot(struct weir_live *live, struct weir_snapshot *snapshot)
{
	const struct weir_snapshot_source source = weir_network_source(&live->network, true);

	if (has_nic_counts(live))
		weir_mq_ports_count_now(live);
	weir_snapshot_init(snapshot, &source);
}

static void read_ports(struct weir_live *live, struct weir_snapshot *snapshot, bool restart_peaks)
{
	prepare_snapshot(live, snapshot);
	weir_live_snapshot(live, snapshot, 0, live->spec->lab.port_count, restart_peaks);
}

/* NULL without memory. */
static json_t *collect(const struct weir_added_run *added, struct weir_live *live,
		       struct weir_snapshot *ports, uint64_t elapsed_ps)
{
	const struct weir_run *run = &added->run;
	const struct weir_spec spec = weir_run_spec(&live->network, run);
	struct weir_observed observed = {
		.spec = &spec,
		.snapshot = ports,
		.workload = run->workload,
		.series = &run->series,
		.log = run->log,
		.switch_process = live->session != NULL
					  ? weir_session_switch_description(live->session)
					  : NULL,
		.seed = live->options->seed,
		.elapsed_ps = elapsed_ps,
		.planned = added->planned,
		.tester = weir_live_tester(live, run, &added->tester_before, ports),
	};

	observed.wall_s = weir_seconds(elapsed_ps) * live->options->slowdown +
			  observed.tester.clock_stopped_s;

	json_t *result = weir_result_collect(&observed);

	if (result != NULL && !weir_live_annotate(live, result))
		g_clear_pointer(&result, json_decref);
	if (added->is_overlapped)
		json_array_append_new(json_object_get(result, "warnings"),
				      json_string("another profile ran at the same time, and the "
						  "ports' figures include its frames and drops"));
	return result;
}

int weir_added_run_check_expectations(struct weir_added_run *added, struct weir_live *live,
				      struct weir_error *err)
{
	struct weir_snapshot ports;

	if (added->run.profile->expectation_count == 0)
		return 0;
	read_ports(live, &ports, false);

	json_t *preview = collect(added, live, &ports, 0);
	const int rc = preview != NULL ? weir_result_check_paths(preview, added->run.profile, err)
				       : WEIR_NO_MEMORY(err);

	json_decref(preview);
	weir_snapshot_free(&ports);
	return rc;
}

static void join(void *context, __rte_unused struct weir_worker *caller)
{
	const struct request *request = context;
	struct weir_live *live = request->live;
	struct weir_run *own = &live->network.run, *run = request->run;

	run->next = own->next;
	own->next = run;
	run->start_ps = WEIR_NEVER;
	for (unsigned int w = 0; w < live->plan.workers; w++)
		run->start_ps = RTE_MIN(run->start_ps, live->workers[w].now_ps);
	run->moved_ps = weir_live_now_ps(live);
	weir_series_join(&run->series, &own->series, run->start_ps);
	for (struct weir_worker *worker = live->workers;
	     worker < live->workers + live->plan.workers; worker++) {
		worker->sample_ps = worker->recent_gap_cycles = 0;
		if (request->ports != NULL)
			weir_snapshot_read_ports(request->ports, worker->index, 0,
						 live->spec->lab.port_count, worker->now_ps);
		weir_workload_attach(run->workload, worker->index, worker->now_ps);
	}
}

static void have_workers_read_ends(void *context, __rte_unused struct weir_worker *caller)
{
	FOR_EACH_ATTACHED(added, (struct weir_live *)context)
		added->run.ports_at_end = &added->ports_after;
}

static void note_overlap(struct weir_added_run *added, const struct weir_added_run *other,
			 struct weir_live *live)
{
	weir_planned_faults_add(&added->planned, other->run.profile, WEIR_NEVER);
	if (!added->is_overlapped)
		prepare_snapshot(live, &added->ports_after);
	added->is_overlapped = true;
}

/* With traffic on the ports, a run's counts must begin and end just when it does. */
static void join_others(struct weir_added_run *added, struct weir_live *live)
{
	g_autoptr(GPtrArray) keepers = g_ptr_array_new();

	FOR_EACH_ATTACHED(other, live) {
		note_overlap(added, other, live);
		note_overlap(other, added, live);
		if (other->kept_peaks == NULL)
			other->kept_peaks =
				g_new0(struct weir_kept_peaks, live->spec->lab.port_count);
		g_ptr_array_add(keepers, other->kept_peaks);
	}
	weir_peaks_keep(live, (void *)keepers->pdata, keepers->len, true);
	prepare_snapshot(live, &added->ports_before);
	if (!has_nic_counts(live)) {
		weir_live_ask_together(live, have_workers_read_ends, live);
		added->run.ports_at_end = &added->ports_after;
	}
	weir_live_ask_together(live, join,
			       &(struct request){live, &added->run, .ports = &added->ports_before});
	weir_snapshot_finish(&added->ports_before);
}

void weir_added_run_attach(struct weir_added_run *added, struct weir_live *live)
{
	struct weir_run *own = &live->network.run;

	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		added->planned.takes_links_down |= live->link_states[i].shut;
	}
	weir_network_read_logs(&live->network);
	added->lost_log_entries_before = weir_result_count(own->log, "lost");
	weir_live_read_baseline(live, &added->tester_before);
	if (own->next != NULL) {
		join_others(added, live);
	} else {
		weir_live_forget_shortages(live);
		weir_live_restart_watchers(live);
		read_ports(live, &added->ports_before, true);
		weir_live_ask_together(live, join, &(struct request){live, .run = &added->run});
	}
	added->is_attached = true;
}

static void detach(void *context, struct weir_worker *worker)
{
	const struct request *request = context;

	weir_workload_detach(request->run->workload, worker->index, worker->now_ps);
}

static void leave(void *context, __rte_unused struct weir_worker *caller)
{
	const struct request *request = context;
	struct weir_run *before = &request->live->network.run;

	while (before->next != request->run)
		before = before->next;
	before->next = request->run->next;
	weir_series_finish(&request->run->series, request->elapsed_ps);
	weir_series_leave(&request->run->series);
}

static bool names_idle_job(const struct weir_run *run, const char *path)
{
	for (uint32_t i = 0; path != NULL && i < run->profile->job_count; i++) {
		g_autofree char *prefix = g_strdup_printf("jobs.%s.", run->profile->jobs[i].name);

		if (g_str_has_prefix(path, prefix))
			return weir_workload_job_state(run->workload, i) == WEIR_JOB_IDLE;
	}
	return false;
}

/* A job that was never started is not in the result, so what is expected of it is left out too. */
static int judge(const struct weir_run *run, json_t *result, struct weir_error *err)
{
	struct weir_profile tested = *run->profile;
	g_autofree struct weir_expectation *kept =
		g_new(struct weir_expectation, tested.expectation_count);

	tested.expectations = kept;
	tested.expectation_count = 0;
	for (uint32_t i = 0; i < run->profile->expectation_count; i++) {
		const struct weir_expectation *expectation = &run->profile->expectations[i];

		if (!names_idle_job(run, expectation->path) &&
		    !names_idle_job(run, expectation->other_path))
			kept[tested.expectation_count++] = *expectation;
	}
	/* With all of them left out, the defaults apply, so that a loss does not pass. */
	if (tested.expectation_count == 0 && run->profile->expectation_count > 0)
		tested.has_expect = false;
	return RTE_MIN(weir_result_judge(result, &tested, err), 0);
}

/* Whether a host is sending a pause storm for some run, or may be stuck in a pause. */
static bool has_storm(const struct weir_live *live)
{
	FOR_EACH_ATTACHED(other, live) {
		const struct weir_run *run = &other->run;

		for (uint32_t i = 0; i < run->profile->job_count; i++) {
			const struct weir_job_spec *job = &run->profile->jobs[i];

			if ((job->pattern == WEIR_PATTERN_PAUSE_STORM ||
			     weir_raw_is_mac_control(job->stream.headers)) &&
			    weir_workload_job_state(run->workload, i) == WEIR_JOB_RUNNING)
				return true;
		}
		for (uint32_t i = 0; i < run->profile->event_count; i++) {
			if (run->profile->events[i].kind == WEIR_EVENT_STUCK_PAUSE &&
			    !weir_workload_has_stopped(run->workload))
				return true;
		}
	}
	return false;
}

/* The queues of somebody else's switch cannot be seen, so they may hold anything. */
static bool may_have_paused_frames(struct weir_live *live)
{
	struct weir_snapshot ports;
	bool found = live->options->scope != WEIR_SCOPE_ALL;

	read_ports(live, &ports, false);
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			const struct weir_priority_stats *priority = &ports.ports[i].priorities[p];

			found |= priority->paused && priority->usage.now.queue_bytes > 0;
		}
	}
	weir_snapshot_free(&ports);
	return found;
}

/*
 * Frames that wait behind another run's storm are not lost, and once it ends they would reach
 * whoever had their QP numbers next. So the run goes on waiting, and once more after the storm.
 */
static bool must_wait_for_frames(struct weir_added_run *added, struct weir_live *live)
{
	const bool was_held = added->is_held;
	const bool misses_frames = weir_run_misses_frames(&added->run, live->plan.workers);

	added->is_held = misses_frames && has_storm(live) && may_have_paused_frames(live);
	return added->is_held || (was_held && misses_frames);
}

/* Until a watchdog restores a queue, it would drop the next run's frames. */
static bool must_wait_for_watchdog(const struct weir_run *run, const struct weir_live *live)
{
	const struct weir_spec spec = weir_run_spec(&live->network, run);
	const json_t *logged = json_object_get(run->log, "counts");
	uint64_t longest_ps = 0;

	if (weir_result_count(logged, "storm_detected") <=
		    weir_result_count(logged, "storm_restored") ||
	    has_storm(live))
		return false;
	for (uint32_t i = 0; i < spec.lab.node_count; i++) {
		const struct weir_watchdog_spec *watchdog = &spec.lab.nodes[i].sw.watchdog;

		if (live->network.switches[i] != NULL && watchdog->enabled)
			longest_ps =
				RTE_MAX(longest_ps, watchdog->restore_ps + 2 * watchdog->poll_ps);
	}
	return weir_live_now_ps(live) <
	       weir_workload_end_ps(run->workload) + weir_longest_pause_ps(&spec) + longest_ps;
}

bool weir_added_run_can_finish(struct weir_added_run *added, struct weir_live *live)
{
	struct weir_run *run = &added->run;

	if (!added->is_attached || !run->is_over)
		return false;
	if (must_wait_for_frames(added, live)) {
		run->is_over = false;
		run->quiet_s = 0;
		run->moved_ps = weir_live_now_ps(live);
		return false;
	}
	if (must_wait_for_watchdog(run, live))
		return false;
	/* Another run may go on triggering the recorders. */
	if (live->network.run.next != &added->run || added->run.next != NULL)
		return true;
	weir_live_finish_recordings(live);
	return weir_live_recordings_are_saved(live);
}

static void read_end(void *context, struct weir_worker *worker)
{
	weir_run_read_end(context, worker->index, worker->now_ps);
}

/* The lab's rules may have been changed since the workers read the ports. */
static void reread_exact_rules(struct weir_live *live, struct weir_snapshot *ports)
{
	struct weir_snapshot now;

	if (live->spec->lab.exact_count == 0)
		return;
	read_ports(live, &now, false);
	memcpy(ports->fired_frames, now.fired_frames, sizeof(now.fired_frames));
	weir_snapshot_free(&now);
}

/* Sets *ports to what the ports counted in the run. Returns the lab's time at which it ended. */
static uint64_t read_counts(struct weir_added_run *added, struct weir_live *live,
			    struct weir_snapshot *ports)
{
	struct weir_run *run = &added->run;
	uint64_t end_ps = weir_workload_end_ps(run->workload);

	if (run->ports_at_end != NULL) {
		weir_live_ask_each(live, read_end, run);
		for (unsigned int w = 0; w < live->plan.workers; w++)
			end_ps = RTE_MAX(end_ps, run->statuses[w].read_end_ps);
		*ports = added->ports_after;
		added->ports_after = (struct weir_snapshot){0};
		weir_snapshot_finish(ports);
		reread_exact_rules(live, ports);
	} else {
		read_ports(live, ports, false);
		/* The ports have counted another run's frames until now. */
		if (added->is_overlapped)
			end_ps = weir_live_now_ps(live);
	}
	weir_snapshot_since(ports, &added->ports_before);
	if (added->kept_peaks != NULL) {
		weir_peaks_keep(live, &added->kept_peaks, 1, false);
		weir_peaks_put(added->kept_peaks, ports);
	}
	return end_ps;
}

int weir_added_run_finish(struct weir_added_run *added, struct weir_live *live, json_t **result,
			  struct weir_error *err)
{
	struct weir_run *run = &added->run;
	struct request request = {live, .run = run};
	struct weir_snapshot ports;

	weir_pools_settle(live);
	request.elapsed_ps = weir_time_before(read_counts(added, live, &ports), run->start_ps);
	weir_live_ask_each(live, detach, &request);
	weir_network_read_logs(&live->network);
	weir_log_json_set_lost(run->log, weir_result_count(live->network.run.log, "lost") -
						 added->lost_log_entries_before);
	weir_live_ask_together(live, leave, &request);
	added->is_attached = false;

	int rc = weir_workload_check_start(run->workload, err);

	*result = rc == 0 ? collect(added, live, &ports, request.elapsed_ps) : NULL;
	if (*result != NULL && live->options->for_page) {
		const struct weir_spec spec = weir_run_spec(&live->network, run);

		weir_page_data_add(*result, &spec, &run->series, request.elapsed_ps);
	}
	rc = rc ?: *result != NULL ? judge(run, *result, err) : WEIR_NO_MEMORY(err);
	weir_workload_release(run->workload);
	weir_snapshot_free(&ports);
	return rc;
}
