/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/syntax.h"
#include "console.h"
#include "os/shell.h"
#include "os/system.h"
#include "outputs.h"
#include "result/sweep.h"
#include "result/value.h"
#include "stop.h"
#include "text/json_text.h"

#define MAX_PATHS 8
#define MAX_POINTS 1000
#define SLEEP_US 2000

struct point {
	json_t *values;
	json_t *settings; /* each "PATH=VALUE" */
	struct weir_options options; /* with overrides of its own */
};

struct sweep {
	const struct weir_options *options;
	const struct weir_sweeper *sweeper;
	const volatile sig_atomic_t *stop;
	unsigned int count;
	json_t *result;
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

	*point = (struct point){json_array(), json_array(), *options};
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

/* In the child: writes {result, error} to `fd`. */
static int measure(const struct sweep *sweep, const struct point *point, int fd)
{
	json_t *result = NULL, *value;
	struct weir_error err;
	size_t index;

	prctl(PR_SET_PDEATHSIG, SIGTERM);
	/* So that a hook can give a real switch the point's settings. */
	json_array_foreach(point->values, index, value) {
		char name[WEIR_NAME_BYTES];

		snprintf(name, sizeof(name), "WEIR_SWEEP_%zu", index + 1);
		setenv(name, json_string_value(value), 1);
	}

	const int status =
		sweep->sweeper->measure(&point->options, sweep->sweeper->context, &result, &err);
	json_t *reply =
		json_pack("{s:o?, s:o?, s:i}", "result", result, "error",
			  status < 0 ? weir_json_text("%s", err.text) : NULL, "status", status);
	FILE *out = fdopen(fd, "w");

	return out != NULL && json_dumpf(reply, out, JSON_COMPACT) == 0 && fclose(out) == 0
		       ? EXIT_SUCCESS
		       : EXIT_FAILURE;
}

/* A signal that was sent to this process alone is passed on. */
static int await(const struct sweep *sweep, pid_t child, struct weir_error *err)
{
	bool told = false;
	int ending = 0;

	for (; waitpid(child, &ending, WNOHANG) == 0; usleep(SLEEP_US)) {
		if (*sweep->stop && !told)
			told = kill(child, SIGTERM) == 0;
	}
	if (WIFSIGNALED(ending))
		return WEIR_FAIL(err, EIO, "the run was ended by signal %d", WTERMSIG(ending));
	return 0;
}

static int read_reply(int fd, json_t **reply, struct weir_error *err)
{
	*reply = weir_read_child_json(fd, 0, NULL);
	if (*reply == NULL)
		return WEIR_FAIL(err, EIO, "the run ended without a result");
	weir_error_set(err, "%s", weir_result_text(*reply, "error"));
	return (int)json_integer_value(json_object_get(*reply, "status"));
}

/* DPDK starts once in a process, so each point has its own. This one has no other thread. */
static int run_apart(const struct sweep *sweep, const struct point *point, json_t **reply,
		     struct weir_error *err)
{
	const int fd = memfd_create("weir-point", MFD_CLOEXEC);

	fflush(NULL);

	const pid_t child = fd >= 0 ? fork() : -1;

	if (child == 0)
		_exit(measure(sweep, point, fd));

	const int status = child < 0 ? WEIR_FAIL_ERRNO(err, "cannot start a run")
				     : (await(sweep, child, err) ?: read_reply(fd, reply, err));

	if (fd >= 0)
		close(fd);
	return status;
}

static int run_point(const struct sweep *sweep, const struct point *point, struct weir_error *err)
{
	json_t *reply = NULL;
	struct weir_error cause;
	int status = run_apart(sweep, point, &reply, err);
	json_t *result = json_object_get(reply, "result");
	const int added =
		weir_sweep_add(sweep->result, point->values, json_is_object(result) ? result : NULL,
			       status < 0 ? err->text : NULL, &cause);

	if (status == -EINTR && *sweep->stop)
		status = 0;
	weir_keep_error(&status, added, &cause, err);
	json_decref(reply);
	return status;
}

static int check_points(const struct sweep *sweep, struct weir_error *err)
{
	const char *path;
	json_t *values;
	int status = 0;

	if (sweep->options->run.capture_count > 0)
		return WEIR_FAIL(err, EINVAL, "--capture cannot go with --sweep; use --set");
	for (unsigned int i = 0; status == 0 && i < sweep->count; i++) {
		struct point point;

		status = make_point(&point, sweep, i, err)
				 ?: sweep->sweeper->check(&point.options, sweep->sweeper->context,
							  err);
		free_point(&point);
	}
	if (status < 0) {
		json_object_foreach(sweep->options->sweeps, path, values)
			weir_override_blame(path, "--sweep", err);
	}
	return status;
}

/* An error of the set-up would come again at each point, so it ends the sweep. */
static int run_points(const struct sweep *sweep, struct weir_error *err)
{
	struct weir_error cause;
	unsigned int done = 0;
	int status = 0;

	for (; status == 0 && done < sweep->count && !*sweep->stop; done++) {
		struct point point;

		if (!sweep->options->quiet)
			fprintf(stderr, "point %u of %u\n", done + 1, sweep->count);
		status = make_point(&point, sweep, done, err) ?: run_point(sweep, &point, err);
		free_point(&point);
	}
	if (done < sweep->count)
		weir_keep_error(&status, weir_sweep_cut_short(sweep->result, sweep->count, &cause),
				&cause, err);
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
	sweep.result = create_result(options->sweeps);
	if (sweep.result == NULL)
		return WEIR_NO_MEMORY(err);
	sweep.stop = weir_stop_on_signal();
	status = run_points(&sweep, err);
	status = weir_outputs_write(options, sweep.result, weir_sweep_write, status, err);
	json_decref(sweep.result);
	return status;
}
