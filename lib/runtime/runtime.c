/* SPDX-License-Identifier: BSD-3-Clause */
#include "runtime/runtime.h"

#include "live/snapshot.h"
#include "peer/abilities.h"

static int open_virtual(struct weir_runtime *runtime, const struct weir_spec *spec,
			struct weir_error *err)
{
	runtime->network = &runtime->sim.network;
	return weir_sim_create(&runtime->sim, spec, &runtime->options, err)
		       ?: weir_sim_prepare(&runtime->sim, err);
}

static int open_live(struct weir_runtime *runtime, const struct weir_spec *spec,
		     struct weir_error *err)
{
	struct weir_run_options *options = &runtime->options;
	int rc = options->comm != NULL ? weir_comm_divide(options->comm, spec, options, err) : 0;

	if (options->awaits_profiles && weir_lab_first_peer(&spec->lab) != NULL)
		return WEIR_FAIL(
			err, ENOTSUP,
			"%s: %s is a peer (a real NIC), which only weir run and weir gen can drive",
			spec->lab.path, weir_lab_first_peer(&spec->lab)->name);
	if (rc == 0 && options->loop == NULL) {
		options->loop = &runtime->own_loop;
		rc = weir_event_loop_init(options->loop, err);
	}
	if (rc != 0)
		return rc;
	runtime->network = &runtime->live.network;
	runtime->live.spec = spec;
	runtime->live.options = options;
	weir_jobs_init(&runtime->jobs, &runtime->live);
	return weir_live_set_up(&runtime->live, err);
}

int weir_runtime_open(struct weir_runtime *runtime, const struct weir_spec *spec,
		      const struct weir_run_options *options, struct weir_error *err)
{
	memset(runtime, 0, sizeof(*runtime));
	runtime->options = *options;
	return (options->is_live ? open_live : open_virtual)(runtime, spec, err);
}

int weir_runtime_reset(struct weir_runtime *runtime, const struct weir_spec *spec,
		       struct weir_error *err)
{
	if (runtime->options.is_live) {
		runtime->live.spec = spec;
		return weir_live_renew_hosts(&runtime->live, err);
	}
	weir_sim_destroy(&runtime->sim);
	return weir_sim_create(&runtime->sim, spec, &runtime->options, err);
}

static void supervise(struct weir_runtime *runtime)
{
	const struct weir_run_observer *observer = &runtime->options.observer;

	runtime->wait_us = weir_live_supervise(&runtime->live);
	if (runtime->network->run.is_over)
		return;
	weir_jobs_supervise(&runtime->jobs);
	if (observer->supervised != NULL)
		observer->supervised(observer->context, runtime);
}

int weir_runtime_launch(struct weir_runtime *runtime, struct weir_error *err)
{
	const struct weir_run_observer *observer = &runtime->options.observer;
	const int rc = weir_live_launch(&runtime->live, err);

	if (rc != 0)
		return rc;
	runtime->is_launched = true;
	if (observer->started != NULL)
		observer->started(observer->context);
	supervise(runtime);
	return 0;
}

void weir_runtime_turn(struct weir_runtime *runtime)
{
	weir_event_loop_run(runtime->options.loop, runtime->wait_us);
	supervise(runtime);
}

void weir_runtime_snapshot(struct weir_runtime *runtime, struct weir_snapshot *snapshot,
			   uint32_t first, uint32_t end)
{
	const struct weir_network *network = &runtime->live.network;
	const struct weir_snapshot_source source = weir_network_source(network, false);
	const GPtrArray *profiles = runtime->jobs.profiles;

	weir_snapshot_init(snapshot, &source);
	weir_snapshot_add_jobs(snapshot, network->run.workload, &network->spec->profile);
	for (unsigned int i = 0; i < profiles->len; i++) {
		const struct weir_loaded_profile *loaded = profiles->pdata[i];

		if (loaded->run != NULL)
			weir_snapshot_add_jobs(snapshot, loaded->run->run.workload,
					       &loaded->profile);
	}
	weir_live_snapshot(&runtime->live, snapshot, first, end, false);
}

static int halt(struct weir_runtime *runtime, struct weir_error *err)
{
	runtime->is_launched = false;
	return weir_live_halt(&runtime->live, err);
}

static void await_end(struct weir_runtime *runtime)
{
	while (!runtime->network->run.is_over)
		weir_runtime_turn(runtime);
}

int weir_runtime_run_to_end(struct weir_runtime *runtime, struct weir_error *err)
{
	if (!runtime->options.is_live) {
		weir_sim_run(&runtime->sim);
		return 0;
	}

	const int rc = runtime->is_launched ? 0 : weir_runtime_launch(runtime, err);

	if (rc == 0)
		await_end(runtime);
	return rc ?: halt(runtime, err);
}

/* A live run that another process has cut short still has a result. */
static int measure_live(struct weir_runtime *runtime, json_t **result, struct weir_error *err)
{
	struct weir_error cause;
	int rc = weir_runtime_launch(runtime, err);

	if (rc != 0)
		return rc;
	await_end(runtime);
	weir_live_leave_bgp(&runtime->live);

	const int ended = halt(runtime, &cause);

	rc = weir_live_result(&runtime->live, result, err);
	if (ended != 0)
		*err = cause;
	return ended ?: rc;
}

void weir_runtime_close(struct weir_runtime *runtime)
{
	struct weir_error unreported;

	if (runtime->is_launched)
		halt(runtime, &unreported);
	weir_jobs_free(&runtime->jobs);
	if (runtime->network == &runtime->live.network)
		weir_live_tear_down(&runtime->live);
	else
		weir_sim_destroy(&runtime->sim);
	weir_event_loop_free(&runtime->own_loop);
}

int weir_runtime_run(const struct weir_spec *spec, const struct weir_run_options *options,
		     json_t **result, struct weir_error *err)
{
	struct weir_runtime runtime;

	*result = NULL;
	if (!options->is_live && spec->profile.job_count == 0)
		return WEIR_FAIL(err, EINVAL, "a simulation needs a profile with a job");

	int rc = weir_runtime_open(&runtime, spec, options, err);

	if (rc == 0 && options->observer.opened != NULL)
		rc = options->observer.opened(options->observer.context, err);
	if (rc == 0)
		rc = options->is_live ? measure_live(&runtime, result, err)
				      : weir_sim_measure(&runtime.sim, result, err);
	if (*result != NULL && options->observer.measured != NULL)
		options->observer.measured(options->observer.context);
	weir_runtime_close(&runtime);
	return rc;
}
