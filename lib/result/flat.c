/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/flat.h"

#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>

/* Adds what `value` holds, under the path that the format gives. `all` takes in arrays and strings.
 */
__attribute__((format(printf, 4, 5))) static void add(json_t *flat, bool all, json_t *value,
						      const char *format, ...)
{
	const char *key;
	json_t *child;
	size_t index;
	va_list args;

	if (value == NULL || (!all && (json_is_array(value) || json_is_string(value))))
		return;
	va_start(args, format);

	g_autofree char *path = g_strdup_vprintf(format, args);

	va_end(args);
	json_object_foreach(value, key, child)
		add(flat, all, child, "%s.%s", path, key);
	json_array_foreach(value, index, child)
		add(flat, all, child, "%s.%zu", path, index);
	if (!json_is_object(value) && !json_is_array(value))
		json_object_set(flat, path, value);
}

/* The figures of a test or of one of its priorities, and those of each port. */
static void add_figures(json_t *flat, json_t *figures, const char *name, const char *priority)
{
	const char *step = priority[0] != '\0' ? ".priorities." : "";
	const char *port;
	json_t *own;

	add(flat, false, json_object_get(figures, "measured"), "tests.%s%s%s.measured", name, step,
	    priority);
	json_object_foreach(json_object_get(figures, "by_port"), port, own)
		add(flat, false, json_object_get(own, "measured"),
		    "tests.%s%s%s.by_port.%s.measured", name, step, priority, port);
}

static void add_test(json_t *flat, const char *name, json_t *test)
{
	bool is_first = true; /* the first priority's figures are the test's own */
	const char *priority;
	json_t *figures;

	add_figures(flat, test, name, "");
	json_object_foreach(json_object_get(test, "priorities"), priority, figures) {
		if (!is_first)
			add_figures(flat, figures, name, priority);
		is_first = false;
	}
}

json_t *weir_flat_metrics(json_t *result, json_t *of_nodes)
{
	json_t *flat = json_object(), *test;
	const char *name;

	add(flat, false, json_object_get(result, "totals"), "totals");
	add(flat, false, json_object_get(result, "jobs"), "jobs");
	json_object_update(flat, of_nodes);
	json_object_foreach(json_object_get(result, "tests"), name, test)
		add_test(flat, name, test);
	add(flat, true, json_object_get(result, "dut"), "dut");
	return flat;
}

void weir_flat_add_sizes(json_t *metrics, json_t *result)
{
	const char *name;
	json_t *job, *row;
	size_t index;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		json_array_foreach(json_object_get(job, "sizes"), index, row)
			add(metrics, false, json_object_get(row, "busbw_bps"),
			    "jobs.%s.sizes.%lld.busbw_bps", name,
			    json_integer_value(json_object_get(row, "size_bytes")));
	}
}

json_t *weir_flat_settings(json_t *result)
{
	static const char *const groups[] = {"data_files", "faults", "labels",	"version", "seed",
					     "slowdown",   "lab",    "profile", "switch"};
	json_t *counts = json_object_get(json_object_get(result, "log"), "counts");
	json_t *changes = json_object_get(counts, "lab_changed"), *flat = json_object();

	/* `lab` alone does not show a change that was undone before the end. */
	if (json_integer_value(changes) > 0)
		add(flat, true, changes, "log.counts.lab_changed");
	for (size_t i = 0; i < G_N_ELEMENTS(groups); i++)
		add(flat, true, json_object_get(result, groups[i]), "%s", groups[i]);
	return flat;
}

json_t *weir_flat_ports(const json_t *result)
{
	json_t *ports = json_object(), *node, *port;
	const char *node_name, *port_name;

	json_object_foreach(json_object_get(result, "nodes"), node_name, node) {
		json_object_foreach(json_object_get(node, "ports"), port_name, port) {
			g_autofree char *name = g_strconcat(node_name, ".", port_name, NULL);

			json_object_set(ports, name, port);
		}
	}
	return ports;
}

json_t *weir_flat_lab(json_t *lab_settings)
{
	json_t *flat = json_object(), *value;
	const char *key;

	json_object_foreach(lab_settings, key, value)
		add(flat, true, value, "%s", key);
	return flat;
}

/* Tools such as jq write 1 for 1.0. */
static bool is_same(const json_t *a, const json_t *b)
{
	if (json_is_number(a) && json_is_number(b) && json_typeof(a) != json_typeof(b))
		return json_number_value(a) == json_number_value(b);
	return json_equal(a, b);
}

void weir_flat_differences(json_t *found, const char *old_key, json_t *old, json_t *new)
{
	json_t *const sides[] = {old, new};
	const char *path;
	json_t *unused;

	for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
		json_object_foreach(sides[i], path, unused) {
			json_t *before = json_object_get(old, path) ?: json_null();
			json_t *after = json_object_get(new, path) ?: json_null();

			if (!is_same(before, after) && json_object_get(found, path) == NULL)
				json_object_set_new(
					found, path,
					json_pack("{s:O, s:O}", old_key, before, "value", after));
		}
	}
}
