/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep.h"

#include "batch/batch.h"
#include "config/syntax.h"
#include "console.h"
#include "mpi/comm_tasks.h"
#include "outputs.h"
#include "result/sweep.h"
#include "result/value.h"
#include "stop.h"

/* Each task of its batch is the index of a point. */
struct sweep {
	const struct weir_options *options;
	const struct weir_sweeper *sweeper;
	unsigned int count;
};

static int measure_point(const json_t *task, bool is_alone, const void *context, json_t **summary,
			 struct weir_error *err)
{
	const struct sweep *sweep = context;
	struct weir_options options = *sweep->options;

	options.hides_progress = !is_alone;
	return weir_sweep_point_measure(&options, sweep->sweeper,
					(unsigned int)json_integer_value(task), summary, err);
}

static void announce_point(const json_t *task, const void *context)
{
	const struct sweep *sweep = context;

	if (!sweep->options->quiet)
		fprintf(stderr, "point %lld of %u\n", json_integer_value(task) + 1, sweep->count);
}

/* Takes over the reply. Returns the error of the point's run, if it had one. */
static int add_point(const struct sweep *sweep, unsigned int index, json_t *reply, json_t *result,
		     struct weir_error *err)
{
	const char *error = json_string_value(json_object_get(reply, "error"));
	const int status = (int)weir_result_count(reply, "status");
	json_t *values = weir_sweep_point_values(sweep->options->sweeps, index);

	weir_sweep_add(result, values, json_object_get(reply, "summary"), error);
	weir_error_set(err, "%s", error ?: "");
	json_decref(values);
	json_decref(reply);
	return status;
}

/* An error ends the sweep, since it would come again at each point. */
static int run_points(const struct sweep *sweep, struct weir_batch *batch, json_t *result,
		      struct weir_error *err)
{
	json_t *tasks = json_array(), *reply;
	unsigned int added = 0;
	int status = 0;

	for (unsigned int i = 0; i < sweep->count; i++)
		json_array_append_new(tasks, json_integer(i));
	weir_batch_submit(batch, tasks);
	weir_batch_run_all(batch);
	while (status == 0 && (reply = weir_batch_next(batch)) != NULL)
		status = add_point(sweep, added++, reply, result, err);
	if (added < sweep->count)
		weir_sweep_cut_short(result, sweep->count);
	return status;
}

/* MPI processes must agree on the points here, and on each point's spec as that is checked. */
static int check_options(const struct weir_options *options, struct weir_error *err)
{
	if (options->run.capture_count > 0)
		return WEIR_FAIL(err, EINVAL, "--capture cannot go with --sweep; use --set");
	if (options->run.comm == NULL)
		return 0;

	json_t *faults = json_array();

	for (unsigned int i = 0; i < options->fault_count; i++)
		json_array_append_new(faults, json_string(options->faults[i]));
	return weir_comm_agree(
		options->run.comm,
		json_pack("{s:O, s:o}", "--sweep", options->sweeps, "--fault", faults), err);
}

/* Sets *is_serial if any point must run by itself. */
static int check_points(const struct sweep *sweep, bool *is_serial, struct weir_error *err)
{
	const char *path;
	json_t *values;
	int status = 0;

	for (unsigned int i = 0; status == 0 && i < sweep->count; i++) {
		bool is_self_contained = false;

		status = weir_sweep_point_check(sweep->options, sweep->sweeper, i,
						&is_self_contained, err);
		*is_serial |= !is_self_contained;
	}
	if (status < 0) {
		json_object_foreach(sweep->options->sweeps, path, values)
			weir_override_blame(path, "--sweep", err);
	}
	return status;
}

static json_t *create_result(json_t *sweeps)
{
	json_t *paths = json_array(), *unused;
	const char *path;
	int failed = 0;

	json_object_foreach(sweeps, path, unused)
		failed |= json_array_append_new(paths, json_string(path));

	json_t *result = failed == 0 ? weir_sweep_create(paths) : NULL;

	json_decref(paths);
	return result;
}

static int lead(const struct sweep *sweep, const struct weir_batch_options *plan,
		struct weir_error *err)
{
	json_auto_t *result = create_result(sweep->options->sweeps);
	struct weir_error cause;

	if (result == NULL)
		return WEIR_NO_MEMORY(err);

	struct weir_batch *batch = weir_batch_create(plan);
	int status = run_points(sweep, batch, result, err);

	weir_keep_error(&status, weir_batch_close(batch, &cause), &cause, err);
	/* Another process's failure changes the exit status, so the outputs must know of it. */
	status = weir_comm_conclude(plan->comm, status, err);
	return weir_outputs_write(sweep->options, result, weir_sweep_write, status, err);
}

int weir_sweep_run(const struct weir_options *options, const struct weir_sweeper *sweeper,
		   struct weir_error *err)
{
	const struct sweep sweep = {options, sweeper, weir_sweep_point_count(options->sweeps)};
	struct weir_batch_options plan = {
		.work = measure_point,
		.starting = announce_point,
		.context = &sweep,
		.comm = options->run.comm,
		.threads = (unsigned int)options->threads,
	};
	int status = weir_batch_check(&plan, err) ?: check_options(options, err);

	status = status ?: check_points(&sweep, &plan.is_serial, err);
	if (status < 0)
		return status;
	plan.signalled = weir_stop_on_signal();
	return weir_comm_leads(plan.comm) ? lead(&sweep, &plan, err)
					  : weir_batch_follow(&plan, err);
}
