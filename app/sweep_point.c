/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep_point.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "result/sweep.h"
#include "text/json_text.h"

#define MAX_PATHS 8
#define MAX_POINTS 1000

struct point {
	const struct weir_sweeper *sweeper;
	bool is_first;
	json_t *values;
	GPtrArray *overrides; /* the command line's, and then a "PATH=VALUE" for each swept path */
	struct weir_options options; /* with those overrides */
};

size_t weir_sweep_point_count(json_t *sweeps)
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
	if (weir_sweep_point_count(sweeps) > MAX_POINTS)
		return WEIR_FAIL(err, EINVAL, "that makes %zu points, and the most is %d",
				 weir_sweep_point_count(sweeps), MAX_POINTS);
	return 0;
}

json_t *weir_sweep_point_values(json_t *sweeps, unsigned int index)
{
	json_t *chosen = json_array(), *values;
	size_t stride = weir_sweep_point_count(sweeps);
	const char *path;

	json_object_foreach(sweeps, path, values) {
		stride /= json_array_size(values);
		json_array_append(chosen,
				  json_array_get(values, index / stride % json_array_size(values)));
	}
	return chosen;
}

static struct point make_point(const struct weir_options *options,
			       const struct weir_sweeper *sweeper, unsigned int index)
{
	struct point point = {
		.sweeper = sweeper,
		.is_first = index == 0,
		.values = weir_sweep_point_values(options->sweeps, index),
		.overrides = g_ptr_array_new_with_free_func(g_free),
		.options = *options,
	};
	size_t place = 0;
	const char *path;
	json_t *unused;

	for (unsigned int i = 0; i < options->override_count; i++)
		g_ptr_array_add(point.overrides, g_strdup(options->overrides[i]));
	json_object_foreach(options->sweeps, path, unused) {
		const char *value = json_string_value(json_array_get(point.values, place++));

		g_ptr_array_add(point.overrides, g_strconcat(path, "=", value, NULL));
	}
	point.options.overrides = (void *)point.overrides->pdata;
	point.options.override_count = point.overrides->len;
	return point;
}

static void free_point(struct point *point)
{
	json_decref(point->values);
	g_ptr_array_unref(point->overrides);
}

int weir_sweep_point_check(const struct weir_options *options, const struct weir_sweeper *sweeper,
			   unsigned int index, bool *is_self_contained, struct weir_error *err)
{
	struct point point = make_point(options, sweeper, index);
	const int status = sweeper->check(&point.options, sweeper->context, is_self_contained, err);

	free_point(&point);
	return status;
}

/* Takes over the summary, which is NULL if the run gave none. */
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

	return make_reply(weir_sweep_summarize(result, point->is_first), status, &err);
}

json_t *weir_sweep_point_start(struct weir_child_run *child, const struct weir_options *options,
			       const struct weir_sweeper *sweeper, unsigned int index)
{
	struct point point = make_point(options, sweeper, index);
	struct weir_error err;

	/* The child runs the whole lab by itself, and must not call MPI. */
	point.options.run.comm = NULL;

	const int status = weir_child_run_start(child, measure, &point, &err);

	free_point(&point);
	return status == 0 ? NULL : make_reply(NULL, status, &err);
}

json_t *weir_sweep_point_reply(struct weir_child_run *child)
{
	struct weir_error err;
	json_t *reply;
	const int status = weir_child_run_take_answer(child, &reply, &err);

	return status == 0 ? reply : make_reply(NULL, status, &err);
}
