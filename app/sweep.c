/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep.h"

#include <glib.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/syntax.h"
#include "console.h"
#include "mpi/comm_tasks.h"
#include "os/memory.h"
#include "os/thread_pool.h"
#include "outputs.h"
#include "result/sweep.h"
#include "result/value.h"
#include "stop.h"
#include "sweep_follower.h"

#define SLEEP_US 2000

struct point_run {
	struct weir_child_run child;
	int follower; /* the MPI process that is running it; 0 if it is ours, or has ended */
	bool runs_alone;
	/*
	 * {summary, error, status}, once the run has ended. It is kept as text until the last point
	 * has run: a heap of parsed JSON would make each fork() slower than the one before.
	 */
	char *reply;
};

struct sweep {
	const struct weir_options *options;
	const struct weir_sweeper *sweeper;
	const volatile sig_atomic_t *signalled;
	bool stopping; /* this or another process has had a signal */
	unsigned int count;
	struct point_run *runs; /* one for each point */
	unsigned int started; /* points start in order, so this is also the next one's index */
	unsigned int running;
	unsigned int max_running;
	uint64_t peak_memory_bytes; /* the most that a point has taken; 0 until one has ended */
	bool has_error;
	struct weir_comm *comm; /* NULL without an MPI launcher */
	bool *is_busy; /* by MPI process: it is running a point */
	int comm_status; /* negative once a process is lost */
	struct weir_error comm_error;
};

static void note_end(struct sweep *sweep, struct point_run *run)
{
	sweep->running--;
	sweep->is_busy[run->follower] = false;
	run->follower = 0;
}

/* Cancels or forgets the point at `index` and those after it, so that they are started anew. */
static void rewind_to(struct sweep *sweep, unsigned int index)
{
	while (sweep->started > index) {
		struct point_run *run = &sweep->runs[--sweep->started];

		if (run->follower != 0)
			weir_comm_send(sweep->comm, run->follower,
				       json_pack("{s:b}", "cancel", true));
		if (run->follower != 0 || run->child.pid != 0)
			note_end(sweep, run);
		weir_child_run_cancel(&run->child);
		free(run->reply);
		run->reply = NULL;
	}
}

/*
 * Takes over the reply. An error ends the sweep, since it would come again at each point. But a
 * point that ran beside others may only have lacked the memory that they took: the sweep goes on
 * from that point, one at a time, and so ends as it would have on one core.
 */
static void keep_reply(struct sweep *sweep, unsigned int index, json_t *reply)
{
	struct point_run *run = &sweep->runs[index];

	run->reply = json_dumps(reply, JSON_COMPACT);

	const bool failed = run->reply == NULL || weir_result_count(reply, "status") < 0;

	json_decref(reply);
	if (failed && (run->runs_alone || sweep->stopping || *sweep->signalled)) {
		sweep->has_error = true;
	} else if (failed) {
		rewind_to(sweep, index);
		sweep->max_running = 1;
	}
}

/* With --threads, or with the processes of a launcher, the user has said how many run at once. */
static bool is_width_given(const struct sweep *sweep)
{
	return sweep->options->threads > 0 || sweep->comm != NULL;
}

/* Otherwise the first point runs alone, to show how much memory a point takes. */
static bool is_learning_memory(const struct sweep *sweep)
{
	return !is_width_given(sweep) && sweep->peak_memory_bytes == 0;
}

static bool may_start_point(const struct sweep *sweep)
{
	struct weir_error unused;

	if (sweep->started == sweep->count || sweep->running >= sweep->max_running ||
	    sweep->has_error || sweep->stopping)
		return false;
	if (sweep->running == 0 || is_width_given(sweep))
		return true;
	/* Those that are running may not have taken their memory yet. */
	return !is_learning_memory(sweep) &&
	       weir_memory_check((sweep->running + 1) * sweep->peak_memory_bytes, &unused) == 0;
}

static void start_point(struct sweep *sweep)
{
	const unsigned int index = sweep->started++;
	struct point_run *run = &sweep->runs[index];
	struct weir_options options = *sweep->options;
	json_t *refusal = NULL;

	if (!options.quiet)
		fprintf(stderr, "point %u of %u\n", index + 1, sweep->count);
	run->runs_alone = sweep->max_running == 1 || is_learning_memory(sweep);
	options.hides_progress = !run->runs_alone;
	/* One is free, since no more points run than there are processes. */
	while (sweep->comm != NULL && sweep->is_busy[run->follower])
		run->follower++;
	sweep->running++;
	sweep->is_busy[run->follower] = true;
	if (run->follower != 0)
		weir_comm_send(sweep->comm, run->follower, json_pack("{s:i}", "run", (int)index));
	else
		refusal = weir_sweep_point_start(&run->child, &options, sweep->sweeper, index);
	if (refusal != NULL) {
		note_end(sweep, run);
		keep_reply(sweep, index, refusal);
	}
}

/* Returns false if none of our own has ended. Passes on a signal that only this process had. */
static bool finish_own_point(struct sweep *sweep)
{
	for (unsigned int i = 0; i < sweep->started; i++) {
		struct weir_child_run *child = &sweep->runs[i].child;

		if (child->pid == 0 || !weir_child_run_has_ended(child, sweep->stopping))
			continue;
		if (child->peak_memory_bytes > sweep->peak_memory_bytes)
			sweep->peak_memory_bytes = child->peak_memory_bytes;
		note_end(sweep, &sweep->runs[i]);
		keep_reply(sweep, i, weir_sweep_point_reply(child));
		return true;
	}
	return false;
}

static void stop(struct sweep *sweep)
{
	for (int to = 1; !sweep->stopping && to < weir_comm_count(sweep->comm); to++)
		weir_comm_send(sweep->comm, to, json_pack("{s:b}", "stop", true));
	sweep->stopping = true;
}

/* Once a process is lost, no follower can answer. The sweep ends before the first of their points.
 */
static void abandon_followers(struct sweep *sweep)
{
	unsigned int index = 0;

	while (index < sweep->started && sweep->runs[index].follower == 0)
		index++;
	rewind_to(sweep, index);
	sweep->has_error = true;
}

/* Returns false if no follower has sent a reply. */
static bool finish_followers_point(struct sweep *sweep)
{
	json_t *message, *reply;
	int from, index, stopping;

	if (sweep->comm == NULL || sweep->comm_status != 0)
		return false;
	sweep->comm_status = weir_comm_receive(sweep->comm, &from, &message, &sweep->comm_error);
	if (sweep->comm_status != 0)
		abandon_followers(sweep);
	if (json_unpack(message, "{s:i, s:o, s:b}", "point", &index, "reply", &reply, "stopping",
			&stopping) == 0) {
		if (stopping)
			stop(sweep);
		/* The point may have been cancelled while its reply was on the way. */
		if (sweep->runs[index].follower == from) {
			note_end(sweep, &sweep->runs[index]);
			keep_reply(sweep, index, json_incref(reply));
		}
	}
	json_decref(message);
	return message != NULL;
}

static void run_points(struct sweep *sweep)
{
	for (;;) {
		if (*sweep->signalled)
			stop(sweep);
		if (may_start_point(sweep))
			start_point(sweep);
		else if (sweep->running == 0)
			return;
		else if (!finish_followers_point(sweep) && !finish_own_point(sweep))
			usleep(SLEEP_US);
	}
}

/* Returns the error of the point's run, if it had one. */
static int add_point(const struct sweep *sweep, unsigned int index, json_t *result,
		     struct weir_error *err)
{
	json_t *reply = json_loads(sweep->runs[index].reply ?: "", 0, NULL);
	const char *error = json_string_value(json_object_get(reply, "error"));
	int status = (int)weir_result_count(reply, "status");

	if (reply == NULL)
		return WEIR_NO_MEMORY(err);

	json_t *values = weir_sweep_point_values(sweep->options->sweeps, index);

	weir_sweep_add(result, values, json_object_get(reply, "summary"), error);
	weir_error_set(err, "%s", error ?: "");
	if (status == -EINTR && (sweep->stopping || *sweep->signalled))
		status = 0;
	json_decref(values);
	json_decref(reply);
	return status;
}

/* Adds the points that ran, in order, up to the first that had an error. */
static int add_points(const struct sweep *sweep, json_t *result, struct weir_error *err)
{
	unsigned int added = 0;
	int status = 0;

	while (status == 0 && added < sweep->started)
		status = add_point(sweep, added++, result, err);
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
	if (options->threads > 1)
		return WEIR_FAIL(err, EINVAL,
				 "under a launcher each process runs one point at a time; start "
				 "more processes in place of --threads");

	json_t *faults = json_array();

	for (unsigned int i = 0; i < options->fault_count; i++)
		json_array_append_new(faults, json_string(options->faults[i]));
	return weir_comm_agree(
		options->run.comm,
		json_pack("{s:O, s:o}", "--sweep", options->sweeps, "--fault", faults), err);
}

/* Also decides how many may run at once. */
static int check_points(struct sweep *sweep, struct weir_error *err)
{
	const char *path;
	json_t *values;
	int status = 0;

	sweep->max_running = sweep->comm != NULL ? (unsigned int)weir_comm_count(sweep->comm) : sweep->options->threads ?: weir_usable_cpus();
	for (unsigned int i = 0; status == 0 && i < sweep->count; i++) {
		bool is_self_contained = false;

		status = weir_sweep_point_check(sweep->options, sweep->sweeper, i,
						&is_self_contained, err);
		if (!is_self_contained)
			sweep->max_running = 1;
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

int weir_sweep_run(const struct weir_options *options, const struct weir_sweeper *sweeper,
		   struct weir_error *err)
{
	struct sweep sweep = {
		.options = options,
		.sweeper = sweeper,
		.count = weir_sweep_point_count(options->sweeps),
		.comm = options->run.comm,
	};
	int status = check_options(options, err) ?: check_points(&sweep, err);

	if (status < 0)
		return status;
	if (!weir_comm_leads(sweep.comm))
		return weir_sweep_follow(options, sweeper, err);

	json_t *result = create_result(options->sweeps);

	if (result == NULL)
		return WEIR_NO_MEMORY(err);
	sweep.runs = g_new0(struct point_run, sweep.count);
	sweep.is_busy = g_new0(bool, weir_comm_count(sweep.comm));
	sweep.signalled = weir_stop_on_signal();
	run_points(&sweep);
	status = add_points(&sweep, result, err);
	rewind_to(&sweep, 0);
	weir_keep_error(&status, sweep.comm_status, &sweep.comm_error, err);
	/* Another process's failure changes the exit status, so the outputs must know of it. */
	status = weir_comm_conclude(sweep.comm, status, err);
	status = weir_outputs_write(options, result, weir_sweep_write, status, err);
	g_free(sweep.runs);
	g_free(sweep.is_busy);
	json_decref(result);
	return status;
}
