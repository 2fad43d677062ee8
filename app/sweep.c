/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "child_run.h"
#include "config/syntax.h"
#include "console.h"
#include "os/memory.h"
#include "outputs.h"
#include "result/sweep.h"
#include "result/value.h"
#include "stop.h"
#include "text/json_text.h"

#define MAX_PATHS 8
#define MAX_POINTS 1000
#define SLEEP_US 2000

struct point {
	const struct weir_sweeper *sweeper;
	bool is_first;
	json_t *values;
	json_t *settings; /* each "PATH=VALUE" */
	struct weir_options options; /* with overrides of its own */
};

struct point_run {
	struct weir_child_run child;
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
	const volatile sig_atomic_t *stop;
	unsigned int count;
	struct point_run *runs; /* one for each point */
	unsigned int started; /* points start in order, so this is also the next one's index */
	unsigned int running;
	unsigned int max_running;
	uint64_t peak_memory_bytes; /* the most that a point has taken; 0 until one has ended */
	bool has_error;
};

static size_t count_points(json_t *sweeps)
{
	size_t count = 1;
	const char *path;
	json_t *values;

	json_object_foreach(sweeps, path, values)
		count *= json_array_size(values);
	return count;
}

/* A comma within brackets or quotes is part of the value. */
static size_t value_length(const char *text)
{
	bool quoted = false;
	int depth = 0;
	size_t i = 0;

	for (; text[i] != '\0' && (text[i] != ',' || quoted || depth > 0); i++) {
		if (quoted && text[i] == '\\' && text[i + 1] != '\0')
			i++;
		else if (text[i] == '"')
			quoted = !quoted;
		else if (!quoted)
			depth +=
				(strchr("[({", text[i]) != NULL) - (strchr("])}", text[i]) != NULL);
	}
	return i;
}

int weir_sweep_parse(json_t *sweeps, const char *path, const char *values, struct weir_error *err)
{
	if (json_object_get(sweeps, path) != NULL)
		return WEIR_FAIL(err, EINVAL, "%s may be given only once", path);
	if (json_object_size(sweeps) == MAX_PATHS)
		return WEIR_FAIL(err, EINVAL, "at most %d paths can be swept", MAX_PATHS);
	if (json_object_set_new(sweeps, path, json_array()) != 0)
		return WEIR_FAIL(err, EINVAL, "text must be UTF-8");
	for (const char *at = values;; at++) {
		const size_t length = value_length(at);

		if (length == 0)
			return WEIR_FAIL(err, EINVAL, "\"%s\" has an empty value", values);
		if (json_array_append_new(json_object_get(sweeps, path), json_stringn(at, length)))
			return WEIR_FAIL(err, EINVAL, "text must be UTF-8");
		at += length;
		if (*at == '\0')
			break;
	}
	if (count_points(sweeps) > MAX_POINTS)
		return WEIR_FAIL(err, EINVAL, "that makes %zu points, and the most is %d",
				 count_points(sweeps), MAX_POINTS);
	return 0;
}

/* The last path changes fastest. Free the point even after a failure. */
static int make_point(struct point *point, const struct sweep *sweep, unsigned int index,
		      struct weir_error *err)
{
	const struct weir_options *options = sweep->options;
	const char **overrides = calloc(options->override_count + MAX_PATHS, sizeof(*overrides));
	size_t stride = sweep->count;
	const char *path;
	json_t *values;

	*point = (struct point){sweep->sweeper, index == 0, json_array(), json_array(), *options};
	point->options.overrides = overrides;
	if (overrides == NULL)
		return WEIR_NO_MEMORY(err);
	memcpy(overrides, options->overrides, options->override_count * sizeof(*overrides));
	json_object_foreach(options->sweeps, path, values) {
		stride /= json_array_size(values);

		json_t *value = json_array_get(values, index / stride % json_array_size(values));
		json_t *setting = json_sprintf("%s=%s", path, json_string_value(value));

		if (json_array_append_new(point->settings, setting) != 0 ||
		    json_array_append(point->values, value) != 0)
			return WEIR_NO_MEMORY(err);
		overrides[point->options.override_count++] = json_string_value(setting);
	}
	return 0;
}

static void free_point(struct point *point)
{
	json_decref(point->values);
	json_decref(point->settings);
	free(point->options.overrides);
}

/* Takes over the summary, which may be NULL. */
static json_t *make_reply(json_t *summary, int status, const struct weir_error *err)
{
	return json_pack("{s:o*, s:o*, s:i}", "summary", summary, "error",
			 status < 0 ? weir_json_text("%s", err->text) : NULL, "status", status);
}

/* Runs in the point's own process, which ends without freeing anything. */
static json_t *measure(const void *context)
{
	const struct point *point = context;
	json_t *result = NULL, *value;
	struct weir_error err;
	size_t index;

	/* So that a hook can give a real switch the point's settings. */
	json_array_foreach(point->values, index, value) {
		char name[WEIR_NAME_BYTES];

		snprintf(name, sizeof(name), "WEIR_SWEEP_%zu", index + 1);
		setenv(name, json_string_value(value), 1);
	}

	int status =
		point->sweeper->measure(&point->options, point->sweeper->context, &result, &err);
	json_t *summary = weir_sweep_summarize(result, point->is_first);

	if (summary == NULL && status >= 0)
		status = WEIR_NO_MEMORY(&err);
	return make_reply(summary, status, &err);
}

/* Cancels or forgets the point at `index` and those after it, so that they are started anew. */
static void rewind_to(struct sweep *sweep, unsigned int index)
{
	while (sweep->started > index) {
		struct point_run *run = &sweep->runs[--sweep->started];

		sweep->running -= run->child.pid != 0;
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
	if (failed && (run->runs_alone || *sweep->stop)) {
		sweep->has_error = true;
	} else if (failed) {
		rewind_to(sweep, index);
		sweep->max_running = 1;
	}
}

/* Unless --threads says how many to run, the first point runs alone to show the memory it takes. */
static bool is_learning_memory(const struct sweep *sweep)
{
	return sweep->options->threads == 0 && sweep->peak_memory_bytes == 0;
}

static bool may_start_point(const struct sweep *sweep)
{
	struct weir_error unused;

	if (sweep->started == sweep->count || sweep->running >= sweep->max_running ||
	    sweep->has_error || *sweep->stop)
		return false;
	if (sweep->running == 0 || sweep->options->threads > 0)
		return true;
	/* Those that are running may not have taken their memory yet. */
	return !is_learning_memory(sweep) &&
	       weir_memory_check((sweep->running + 1) * sweep->peak_memory_bytes, &unused) == 0;
}

static void start_point(struct sweep *sweep)
{
	const unsigned int index = sweep->started++;
	struct point_run *run = &sweep->runs[index];
	struct weir_error err;
	struct point point;
	int status = make_point(&point, sweep, index, &err);

	if (!sweep->options->quiet)
		fprintf(stderr, "point %u of %u\n", index + 1, sweep->count);
	run->runs_alone = sweep->max_running == 1 || is_learning_memory(sweep);
	point.options.hides_progress = !run->runs_alone;
	status = status ?: weir_child_run_start(&run->child, measure, &point, &err);
	free_point(&point);
	if (status == 0)
		sweep->running++;
	else
		keep_reply(sweep, index, make_reply(NULL, status, &err));
}

/* Returns false if no point has ended. Passes on a signal that was sent to this process alone. */
static bool finish_a_point(struct sweep *sweep)
{
	for (unsigned int i = 0; i < sweep->started; i++) {
		struct weir_child_run *child = &sweep->runs[i].child;
		struct weir_error err;
		json_t *reply;

		if (child->pid == 0 || !weir_child_run_has_ended(child, *sweep->stop))
			continue;

		const int status = weir_child_run_take_answer(child, &reply, &err);

		sweep->running--;
		if (child->peak_memory_bytes > sweep->peak_memory_bytes)
			sweep->peak_memory_bytes = child->peak_memory_bytes;
		keep_reply(sweep, i, status == 0 ? reply : make_reply(NULL, status, &err));
		return true;
	}
	return false;
}

static void run_points(struct sweep *sweep)
{
	for (;;) {
		if (may_start_point(sweep))
			start_point(sweep);
		else if (sweep->running == 0)
			return;
		else if (!finish_a_point(sweep))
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
	struct weir_error cause;
	struct point point;

	if (reply == NULL)
		return WEIR_NO_MEMORY(err);

	const int added =
		make_point(&point, sweep, index, &cause)
			?: weir_sweep_add(result, point.values, json_object_get(reply, "summary"),
					  error, &cause);

	weir_error_set(err, "%s", error ?: "");
	if (status == -EINTR && *sweep->stop)
		status = 0;
	weir_keep_error(&status, added, &cause, err);
	free_point(&point);
	json_decref(reply);
	return status;
}

/* Adds the points that ran, in order, up to the first that had an error. */
static int add_points(const struct sweep *sweep, json_t *result, struct weir_error *err)
{
	struct weir_error cause;
	unsigned int added = 0;
	int status = 0;

	while (status == 0 && added < sweep->started)
		status = add_point(sweep, added++, result, err);
	if (added < sweep->count)
		weir_keep_error(&status, weir_sweep_cut_short(result, sweep->count, &cause), &cause,
				err);
	return status;
}

static unsigned int count_usable_cpus(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

/* Also decides how many may run at once. */
static int check_points(struct sweep *sweep, struct weir_error *err)
{
	const char *path;
	json_t *values;
	int status = 0;

	if (sweep->options->run.capture_count > 0)
		return WEIR_FAIL(err, EINVAL, "--capture cannot go with --sweep; use --set");
	sweep->max_running = sweep->options->threads ?: count_usable_cpus();
	for (unsigned int i = 0; status == 0 && i < sweep->count; i++) {
		bool is_self_contained = false;
		struct point point;

		status = make_point(&point, sweep, i, err)
				 ?: sweep->sweeper->check(&point.options, sweep->sweeper->context,
							  &is_self_contained, err);
		free_point(&point);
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
		.count = count_points(options->sweeps),
	};
	int status = check_points(&sweep, err);

	if (status < 0)
		return status;

	json_t *result = create_result(options->sweeps);

	sweep.runs = calloc(sweep.count, sizeof(*sweep.runs));
	if (result != NULL && sweep.runs != NULL) {
		sweep.stop = weir_stop_on_signal();
		run_points(&sweep);
		status = add_points(&sweep, result, err);
		rewind_to(&sweep, 0);
		status = weir_outputs_write(options, result, weir_sweep_write, status, err);
	} else {
		status = WEIR_NO_MEMORY(err);
	}
	free(sweep.runs);
	json_decref(result);
	return status;
}
