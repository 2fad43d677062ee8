/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/flat.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"

struct flattener {
	json_t *flat;
	bool everything; /* arrays and strings too */
	bool failed;
};

/* Adds what `value` holds, under the path that the format gives. */
__attribute__((format(printf, 3, 4))) static void add(struct flattener *to, json_t *value,
						      const char *format, ...)
{
	const char *key;
	json_t *child;
	size_t index;
	va_list args;
	char *path;

	if (value == NULL || (!to->everything && (json_is_array(value) || json_is_string(value))))
		return;
	va_start(args, format);

	const int length = vasprintf(&path, format, args);

	va_end(args);
	if (length < 0) {
		to->failed = true;
		return;
	}
	json_object_foreach(value, key, child)
		add(to, child, "%s.%s", path, key);
	json_array_foreach(value, index, child)
		add(to, child, "%s.%zu", path, index);
	if (!json_is_object(value) && !json_is_array(value))
		to->failed |= json_object_set(to->flat, path, value) != 0;
	free(path);
}

static json_t *finish(struct flattener *to)
{
	if (!to->failed)
		return to->flat;
	json_decref(to->flat);
	return NULL;
}

/* The figures of a test or of one of its priorities, and those of each port. */
static void add_figures(struct flattener *to, json_t *figures, const char *name,
			const char *priority)
{
	const char *step = priority[0] != '\0' ? ".priorities." : "";
	const char *port;
	json_t *own;

	add(to, json_object_get(figures, "measured"), "tests.%s%s%s.measured", name, step,
	    priority);
	json_object_foreach(json_object_get(figures, "by_port"), port, own)
		add(to, json_object_get(own, "measured"), "tests.%s%s%s.by_port.%s.measured", name,
		    step, priority, port);
}

static void add_test(struct flattener *to, const char *name, json_t *test)
{
	bool lowest = true; /* whose figures are the test's own */
	const char *priority;
	json_t *figures;

	add_figures(to, test, name, "");
	json_object_foreach(json_object_get(test, "priorities"), priority, figures) {
		if (!lowest)
			add_figures(to, figures, name, priority);
		lowest = false;
	}
}

json_t *weir_flat_metrics(json_t *result)
{
	static const char *const groups[] = {"totals", "jobs", "nodes"};
	struct flattener to = {.flat = json_object()};
	const char *name;
	json_t *test;

	for (size_t i = 0; i < WEIR_DIM(groups); i++)
		add(&to, json_object_get(result, groups[i]), "%s", groups[i]);
	json_object_foreach(json_object_get(result, "tests"), name, test)
		add_test(&to, name, test);
	to.everything = true;
	add(&to, json_object_get(result, "dut"), "dut");
	return finish(&to);
}

int weir_flat_add_sizes(json_t *metrics, json_t *result)
{
	struct flattener to = {.flat = metrics};
	const char *name;
	json_t *job, *row;
	size_t index;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		json_array_foreach(json_object_get(job, "sizes"), index, row)
			add(&to, json_object_get(row, "busbw_bps"),
			    "jobs.%s.sizes.%" JSON_INTEGER_FORMAT ".busbw_bps", name,
			    json_integer_value(json_object_get(row, "size_bytes")));
	}
	return to.failed ? -1 : 0;
}

json_t *weir_flat_settings(json_t *result)
{
	static const char *const groups[] = {"data_files", "faults", "labels",	"version", "seed",
					     "slowdown",   "lab",    "profile", "switch"};
	struct flattener to = {.flat = json_object(), .everything = true};
	json_t *counts = json_object_get(json_object_get(result, "log"), "counts");
	json_t *changes = json_object_get(counts, "lab_changed");

	/* `lab` alone does not show a change that was undone before the end. */
	if (json_integer_value(changes) > 0)
		add(&to, changes, "log.counts.lab_changed");
	for (size_t i = 0; i < WEIR_DIM(groups); i++)
		add(&to, json_object_get(result, groups[i]), "%s", groups[i]);
	return finish(&to);
}

json_t *weir_flat_lab(json_t *lab_settings)
{
	struct flattener to = {.flat = json_object(), .everything = true};
	const char *key;
	json_t *value;

	json_object_foreach(lab_settings, key, value)
		add(&to, value, "%s", key);
	return finish(&to);
}

/* Tools such as jq write 1 for 1.0. */
static bool is_same(const json_t *a, const json_t *b)
{
	if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
		return json_number_value(a) == json_number_value(b);
	return json_equal(a, b);
}

int weir_flat_differences(json_t *found, const char *old_key, json_t *old, json_t *new)
{
	json_t *const sides[] = {old, new};
	const char *path;
	json_t *unused;
	int failed = 0;

	for (size_t i = 0; i < WEIR_DIM(sides); i++) {
		json_object_foreach(sides[i], path, unused) {
			json_t *before = json_object_get(old, path) ?: json_null();
			json_t *after = json_object_get(new, path) ?: json_null();

			if (!is_same(before, after) && json_object_get(found, path) == NULL)
				failed |= json_object_set_new(
					found, path,
					json_pack("{s:O, s:O}", old_key, before, "value", after));
		}
	}
	return failed;
}
