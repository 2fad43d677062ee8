/* SPDX-License-Identifier: BSD-3-Clause */
#include "sweep_point.h"

#include <glib.h>
#include <stdlib.h>

#include "config/value_list.h"
#include "result/sweep.h"

#define MAX_PATHS 8
#define MAX_POINTS 1000

struct point {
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

int weir_sweep_parse(json_t *sweeps, const char *path, const char *values, struct weir_error *err)
{
	if (json_object_get(sweeps, path) != NULL)
		return WEIR_FAIL(err, EINVAL, "%s may be given only once", path);
	if (json_object_size(sweeps) == MAX_PATHS)
		return WEIR_FAIL(err, EINVAL, "at most %d paths can be swept", MAX_PATHS);
	if (json_object_set_new(sweeps, path, json_array()) != 0)
		return WEIR_FAIL(err, EINVAL, "text must be UTF-8");
	if (weir_value_list_split(values, json_object_get(sweeps, path), err) != 0)
		return -EINVAL;
	if (weir_sweep_point_count(sweeps) > MAX_POINTS)
		return WEIR_FAIL(err, EINVAL,
				 "the sweep would have %zu points, and the limit is %d",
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

static struct point make_point(const struct weir_options *options, unsigned int index)
{
	struct point point = {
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
	struct point point = make_point(options, index);
	const int status = sweeper->check(&point.options, sweeper->context, is_self_contained, err);

	free_point(&point);
	return status;
}

int weir_sweep_point_measure(const struct weir_options *options, const struct weir_sweeper *sweeper,
			     unsigned int index, json_t **summary, struct weir_error *err)
{
	struct point point = make_point(options, index);
	json_t *result = NULL, *value;
	size_t place;

	/* So that a hook can give a real switch the point's settings. */
	json_array_foreach(point.values, place, value) {
		char name[WEIR_NAME_BYTES];

		snprintf(name, sizeof(name), "WEIR_SWEEP_%zu", place + 1);
		setenv(name, json_string_value(value), 1);
	}
	point.options.run.comm = NULL;

	const int status = sweeper->measure(&point.options, sweeper->context, &result, err);

	*summary = weir_sweep_summarize(result, index == 0);
	free_point(&point);
	return status;
}
