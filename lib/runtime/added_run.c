/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/added_run.h"

#include <glib.h>

#include "base/wall_clock.h"
#include "live/snapshot.h"
#include "live/watchers.h"
#include "result/judge.h"
#include "result/value.h"
#include "stats/log.h"

/* What a request to the workers is about. */
struct request {
	struct weir_live *live;
	struct weir_run *run;
	uint64_t elapsed_ps;
};

int weir_added_run_create(struct weir_added_run **added, struct weir_live *live,
			  const struct weir_profile *profile, json_t *settings, uint32_t first_job,
			  struct weir_error *err)
{
	const struct weir_network *network = &live->network;
	const struct weir_spec spec = {.lab = live->spec->lab, .profile = *profile};
	struct weir_workload_options options = weir_network_workload_options(network);
	struct weir_run *run = &(*added = g_new0(struct weir_added_run, 1))->run;
	int rc = weir_run_init(run, profile, settings, network->workers) == 0
			 ? weir_network_check_memory(&spec, err)
			 : WEIR_NO_MEMORY(err);

	options.starts_one_job = first_job != WEIR_ALL_JOBS;
	options.first_job = first_job;
	rc = rc ?: weir_workload_create(&run->workload, &live->spec->lab, profile, &options, err);

	const struct weir_series_options series = {
		.ports = network->ports,
		.workload = run->workload,
		.workers = network->workers,
		.live = true,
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
	g_free(added);
}

static void read_ports(struct weir_live *live, struct weir_snapshot *snapshot, bool restart_peaks)
{
	const struct weir_snapshot_source source = weir_network_source(&live->network, true);

	/* A NIC that obeys pauses itself is asked for its counts only now and then. */
	live->counted_s = 0;
	weir_mq_ports_watch(live, weir_wall_s());
	weir_snapshot_init(snapshot, &source);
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
		.tester = weir_live_tester(live, run, &added->tester_before, ports),
	};

	observed.wall_s = weir_seconds(elapsed_ps) * live->options->slowdown +
			  observed.tester.clock_stopped_s;

	json_t *result = weir_result_collect(&observed);

	if (result != NULL && !weir_live_annotate(live, result))
		g_clear_pointer(&result, json_decref);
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
	run->start_ps = run->start_ps ?: weir_live_now_ps(live);
	run->moved_ps = run->start_ps;
	weir_series_join(&run->series, &own->series, run->start_ps);
	for (struct weir_worker *worker = live->workers;
	     worker < live->workers + live->plan.workers; worker++) {
		worker->sample_ps = worker->recent_gap_cycles = 0;
		weir_workload_attach(run->workload, worker->index, worker->now_ps);
	}
}

static bool has_link_down(const struct weir_live *live)
{
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		if (live->link_states[i].down)
			return true;
	}
	return false;
}

void weir_added_run_attach(struct weir_added_run *added, struct weir_live *live)
{
	struct weir_run *own = &live->network.run;

	for (struct weir_run *other = own->next; other != NULL; other = other->next)
		added->is_overlapped = ((struct weir_added_run *)other)->is_overlapped = true;
	/* What cannot be subtracted starts again, unless another run's result still needs it. */
	if (added->is_overlapped) {
		added->run.start_ps = weir_live_now_ps(live);
	} else {
		weir_live_forget_shortages(live);
		weir_live_restart_watchers(live);
	}
	weir_network_read_logs(&live->network);
	added->lost_log_entries_before = weir_result_count(own->log, "lost");
	weir_live_read_baseline(live, &added->tester_before);
	read_ports(live, &added->ports_before, !added->is_overlapped);
	weir_live_ask_together(live, join, &(struct request){live, .run = &added->run});
	added->is_attached = true;
	/* The routes for its events were worked out as if every link were up. */
	if (added->run.profile->event_count > 0 && has_link_down(live))
		weir_reroute_schedule(live, weir_live_now_ps(live));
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

bool weir_added_run_can_finish(const struct weir_added_run *added, struct weir_live *live)
{
	if (!added->is_attached || !added->run.is_over)
		return false;
	/* Another run may go on triggering the recorders. */
	if (live->network.run.next != &added->run || added->run.next != NULL)
		return true;
	weir_live_finish_recordings(live);
	return weir_live_recordings_are_saved(live);
}

int weir_added_run_finish(struct weir_added_run *added, struct weir_live *live, json_t **result,
			  struct weir_error *err)
{
	struct weir_run *run = &added->run;
	struct request request = {live, .run = run};
	struct weir_snapshot ports;

	weir_pools_settle(live);
	read_ports(live, &ports, false);
	weir_snapshot_since(&ports, &added->ports_before);
	weir_live_ask_each(live, detach, &request);
	weir_network_read_logs(&live->network);
	weir_log_json_set_lost(run->log, weir_result_count(live->network.run.log, "lost") -
						 added->lost_log_entries_before);
	/* The ports have counted another run's frames until now, so that is how long they took. */
	request.elapsed_ps = weir_time_before(
		added->is_overlapped ? weir_live_now_ps(live) : weir_workload_end_ps(run->workload),
		run->start_ps);
	weir_live_ask_together(live, leave, &request);
	added->is_attached = false;

	int rc = weir_workload_check_start(run->workload, err);

	*result = rc == 0 ? collect(added, live, &ports, request.elapsed_ps) : NULL;
	rc = rc ?: *result != NULL ? judge(run, *result, err) : WEIR_NO_MEMORY(err);
	weir_workload_release(run->workload);
	weir_snapshot_free(&ports);
	return rc;
}
