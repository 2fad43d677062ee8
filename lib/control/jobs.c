/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that show jobs, and those that load, start and stop them under `weir serve`. */
#include <sys/stat.h>

#include "config/syntax.h"
#include "control/call.h"
#include "text/json_text.h"

static const char *state_name(const struct weir_loaded_profile *loaded,
			      const struct weir_workload *workload, uint32_t job)
{
	static const char *const names[] = {
		[WEIR_JOB_IDLE] = "loaded",	[WEIR_JOB_RESOLVING] = "starting",
		[WEIR_JOB_WAITING] = "waiting", [WEIR_JOB_RUNNING] = "running",
		[WEIR_JOB_ENDED] = "ended",
	};
	const enum weir_job_state state =
		workload != NULL ? weir_workload_job_state(workload, job) : WEIR_JOB_IDLE;

	/* A job that never got going is starting until its run has ended and can say why. */
	if (loaded == NULL || state != WEIR_JOB_ENDED ||
	    weir_workload_start_ps(workload) != WEIR_NEVER)
		return names[state];
	if (loaded->run->is_attached)
		return names[WEIR_JOB_RESOLVING];
	return loaded->result == NULL ? "failed" : names[state];
}

/* Why a job of a run that has ended did not finish, or why its run cannot end; or NULL. */
static json_t *error_of(const struct weir_loaded_profile *loaded, const char *name)
{
	if (loaded == NULL || loaded->run == NULL)
		return NULL;
	if (loaded->run->is_attached)
		return loaded->run->is_held ? json_string(WEIR_HELD_TEXT) : NULL;
	if (loaded->result == NULL)
		return weir_json_text("%s", loaded->error.text);
	return json_incref(json_object_get(
		json_object_get(json_object_get(loaded->result, "jobs"), name), "error"));
}

static struct weir_traffic_counters counters_of(const struct weir_snapshot *snapshot,
						const struct weir_workload *workload, uint32_t job)
{
	for (uint32_t i = 0; i < snapshot->job_count; i++) {
		if (snapshot->jobs[i].workload == workload && snapshot->jobs[i].index == job)
			return snapshot->jobs[i].counters;
	}
	return (struct weir_traffic_counters){0};
}

/* `loaded` is NULL for the profile of weir run or weir gen. */
static void add_jobs(struct weir_call *call, const struct weir_loaded_profile *loaded,
		     const struct weir_profile *profile, const struct weir_workload *workload)
{
	for (uint32_t i = 0; i < profile->job_count; i++) {
		const struct weir_job_spec *job = &profile->jobs[i];
		const struct weir_traffic_counters counters =
			counters_of(&call->control->now, workload, i);

		weir_call_add(call,
			      json_pack("{s:s, s:s, s:s, s:I, s:I, s:I, s:o, s:o?}", "name",
					job->name, "pattern", weir_pattern_name(job->pattern),
					"state", state_name(loaded, workload, i), "data_tx_frames",
					weir_json_count(counters.data_tx_frames), "data_rx_frames",
					weir_json_count(counters.data_rx_frames), "delivered_bytes",
					weir_json_count(counters.delivered_bytes), "profile",
					weir_json_text("%s", profile->path), "error",
					error_of(loaded, job->name)));
	}
}

int weir_get_jobs(struct weir_call *call)
{
	const GPtrArray *profiles = call->control->runtime->jobs.profiles;
	const struct weir_run *own = &call->live->network.run;

	weir_control_read(call->control, 0, 0);
	if (own->workload != NULL)
		add_jobs(call, NULL, own->profile, own->workload);
	for (unsigned int i = 0; i < profiles->len; i++) {
		const struct weir_loaded_profile *loaded = profiles->pdata[i];

		add_jobs(call, loaded, &loaded->profile,
			 loaded->run != NULL ? loaded->run->run.workload : NULL);
	}
	return 0;
}

static int check_takes_orders(const struct weir_call *call)
{
	return call->live->options->awaits_profiles
		       ? 0
		       : WEIR_FAIL(call->err, EINVAL,
				   "only weir serve loads, starts and stops jobs while it runs");
}

/* Reads a body that may name a job. *name is NULL if it does not. */
static int read_job_name(struct weir_call *call, const char **name)
{
	*name = NULL;
	return check_takes_orders(call) ?: weir_call_unpack(call, "{s?s}", "job", name);
}

/* Reading a FIFO could hold the main thread up for ever. */
static int read_file(const char *path, char **text, struct weir_error *err)
{
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return WEIR_FAIL(err, ESPIPE, "%s is not a regular file; send its text", path);
	return weir_syntax_read_text(path, text, err);
}

int weir_post_jobs_load(struct weir_call *call)
{
	const char *path = NULL, *text = NULL;
	json_t *overrides = NULL;
	g_autofree char *file_text = NULL;
	int rc = check_takes_orders(call)
			 ?: weir_call_unpack(call, "{s:s, s?s, s?o}", "file", &path, "text", &text,
					     "set", &overrides);

	if (rc == 0 && overrides != NULL)
		rc = weir_call_check_overrides(call, overrides, 0);
	if (rc == 0 && text == NULL)
		rc = read_file(path, &file_text, call->err);
	rc = rc
		     ?: weir_jobs_load(&call->control->runtime->jobs, path, text ?: file_text,
				       overrides, call->err);
	return rc ?: weir_get_jobs(call);
}

int weir_post_jobs_start(struct weir_call *call)
{
	const char *name;
	const int rc = read_job_name(call, &name);

	return rc ?: weir_jobs_start(&call->control->runtime->jobs, name, call->err) ?: weir_get_jobs(call);
}

int weir_post_jobs_stop(struct weir_call *call)
{
	const char *name;
	const int rc = read_job_name(call, &name);

	return rc ?: weir_jobs_stop(&call->control->runtime->jobs, name, call->err) ?: weir_get_jobs(call);
}

int weir_post_jobs_result(struct weir_call *call)
{
	const struct weir_run_options *options = call->live->options;
	const struct weir_loaded_profile *ended = NULL;
	const char *name;
	int rc = read_job_name(call, &name);

	rc = rc ?: weir_jobs_find_ended(&call->control->runtime->jobs, name, &ended, call->err);
	if (rc != 0)
		return rc;
	if (ended->result == NULL)
		return WEIR_FAIL(call->err, EINVAL, "%s", ended->error.text);

	json_t *faults = json_array();

	for (unsigned int i = 0; i < options->fault_count; i++)
		json_array_append_new(faults, weir_json_text("%s", options->faults[i]));
	json_object_update_new(
		call->answer,
		json_pack("{s:O, s:o, s:o?}", "result", ended->result, "faults", faults, "failure",
			  ended->status != 0 ? weir_json_text("%s", ended->error.text) : NULL));
	return 0;
}
