/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/sweep.h"

#include <fnmatch.h>
#include <glib.h>

#include "base/macros.h"
#include "result/collect.h"
#include "result/flat.h"
#include "result/put.h"
#include "result/value.h"
#include "result/verdict.h"
#include "text/json_text.h"

json_t *weir_sweep_create(json_t *paths)
{
	return json_pack("{s:i, s:s, s:n, s:n, s:n, s:s, s:[], s:f, s:{s:O, s:[]}}", "format",
			 WEIR_RESULT_FORMAT, "version", WEIR_VERSION, "seed", "clock", "slowdown",
			 "verdict", "pass", "reasons", "wall_s", 0.0, "sweep", "paths", paths,
			 "points");
}

/* Of all that the ports count, a point keeps only the deepest queue: null without a switch. */
static json_t *choose_metrics(json_t *result)
{
	json_t *metrics = weir_flat_metrics(result, NULL), *value;
	json_auto_t *ports = weir_flat_ports(result);
	const char *key;
	json_int_t peak_bytes = 0;
	bool sees_a_switch = false;
	void *next;

	json_object_foreach_safe(metrics, next, key, value) {
		if (fnmatch("jobs.*.error", key, 0) == 0)
			json_object_del(metrics, key);
	}
	json_object_foreach(ports, key, value) {
		sees_a_switch |= json_object_get(value, "queue") != NULL;
		peak_bytes = MAX(peak_bytes, weir_result_count(value, "peak_queue_bytes"));
	}
	if (json_object_size(ports) > 0)
		weir_put_count_if(metrics, "peak_queue_bytes", sees_a_switch, (uint64_t)peak_bytes);
	return metrics;
}

/* Such as "a.kmin=50KB a.pmax=1%". */
static json_t *name_point(const json_t *paths, const json_t *values)
{
	g_autoptr(GString) name = g_string_new("");

	for (size_t i = 0; i < json_array_size(paths); i++)
		g_string_append_printf(name, "%s%s=%s", i > 0 ? " " : "",
				       json_string_value(json_array_get(paths, i)),
				       json_string_value(json_array_get(values, i)));
	return json_string(name->str);
}

/* Keeps the sweep from passing, and takes over the reason. One that has failed stays failed. */
static void add_reason(json_t *sweep, enum weir_verdict verdict, json_t *reason)
{
	json_array_append_new(json_object_get(sweep, "reasons"), reason);
	if (weir_verdict_of(sweep) != WEIR_VERDICT_FAIL)
		weir_put(sweep, "verdict", json_string(weir_verdict_names[verdict]));
}

json_t *weir_sweep_summarize(json_t *result, bool is_first)
{
	static const char *const keys[] = {"seed", "clock",   "slowdown",
					   "lab",  "profile", "data_files"};
	json_t *shared = json_object();

	for (size_t i = 0; is_first && result != NULL && i < WEIR_DIM(keys); i++)
		weir_put(shared, keys[i], json_incref(json_object_get(result, keys[i])));
	return json_pack("{s:O*, s:O*, s:f, s:o, s:o}", "verdict",
			 json_object_get(result, "verdict"), "reasons",
			 json_object_get(result, "reasons"), "wall_s",
			 weir_result_real(result, "wall_s"), "shared", shared, "metrics",
			 choose_metrics(result));
}

void weir_sweep_add(json_t *sweep, json_t *values, json_t *summary, const char *error)
{
	json_t *body = json_object_get(sweep, "sweep");
	json_t *reasons = json_copy(json_object_get(summary, "reasons")) ?: json_array();
	json_t *name = name_point(json_object_get(body, "paths"), values);
	enum weir_verdict verdict = weir_verdict_of(summary);

	if (error != NULL && json_array_size(reasons) == 0) {
		verdict = WEIR_VERDICT_INVALID;
		json_array_append_new(reasons, weir_json_text("%s", error));
	}
	if (verdict == WEIR_VERDICT_ERROR)
		verdict = WEIR_VERDICT_INVALID;
	if (verdict != WEIR_VERDICT_PASS)
		add_reason(sweep, verdict,
			   json_sprintf("%s: %s", json_string_value(name),
					json_string_value(json_array_get(reasons, 0))
						?: weir_verdict_names[verdict]));
	weir_put_real(sweep, "wall_s",
		      weir_result_real(sweep, "wall_s") + weir_result_real(summary, "wall_s"));
	json_object_update(sweep, json_object_get(summary, "shared"));
	json_array_append_new(
		json_object_get(body, "points"),
		json_pack("{s:o, s:O, s:s, s:o, s:o}", "name", name, "values", values, "verdict",
			  weir_verdict_names[verdict], "reasons", reasons, "metrics",
			  json_incref(json_object_get(summary, "metrics")) ?: json_object()));
}

void weir_sweep_cut_short(json_t *sweep, unsigned int planned)
{
	const json_t *points = json_object_get(json_object_get(sweep, "sweep"), "points");

	add_reason(sweep, WEIR_VERDICT_INVALID,
		   json_sprintf("the sweep ended after %zu of %u points", json_array_size(points),
				planned));
}
