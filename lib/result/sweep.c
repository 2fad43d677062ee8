/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/sweep.h"

#include <fnmatch.h>
#include <string.h>

#include "base/macros.h"
#include "result/collect.h"
#include "result/flat.h"
#include "result/value.h"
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
	json_t *metrics = weir_flat_metrics(result);
	json_t *peak = NULL, *value;
	const char *path;
	void *next;
	bool sees_a_switch = false;

	json_object_foreach_safe(metrics, next, path, value) {
		sees_a_switch |= fnmatch("nodes.*.buffer.size_bytes", path, 0) == 0;
		if (fnmatch("nodes.*.peak_queue_bytes", path, 0) == 0 && json_is_number(value) &&
		    (peak == NULL || json_number_value(value) > json_number_value(peak)))
			peak = value; /* the result holds it too */
		if (fnmatch("@(nodes.*|jobs.*.error)", path, FNM_EXTMATCH) == 0)
			json_object_del(metrics, path);
	}
	if (peak == NULL ||
	    json_object_set(metrics, "peak_queue_bytes", sees_a_switch ? peak : json_null()) == 0)
		return metrics;
	json_decref(metrics);
	return NULL;
}

/* Such as "a.kmin=50KB a.pmax=1%". */
static json_t *name_point(const json_t *paths, const json_t *values)
{
	json_t *name = json_string("");

	for (size_t i = 0; name != NULL && i < json_array_size(paths); i++) {
		json_t *longer =
			json_sprintf("%s%s%s=%s", json_string_value(name), i > 0 ? " " : "",
				     json_string_value(json_array_get(paths, i)),
				     json_string_value(json_array_get(values, i)));

		json_decref(name);
		name = longer;
	}
	return name;
}

/* Takes over the reason. A valid failure outranks an invalid run. */
static int object_to(json_t *sweep, const char *verdict, json_t *reason)
{
	int failed = json_array_append_new(json_object_get(sweep, "reasons"), reason);

	if (strcmp(weir_result_text(sweep, "verdict"), "fail") != 0)
		failed |= json_object_set_new(sweep, "verdict", json_string(verdict));
	return failed;
}

json_t *weir_sweep_summarize(json_t *result, bool is_first)
{
	static const char *const keys[] = {"seed", "clock",   "slowdown",
					   "lab",  "profile", "data_files"};
	json_t *shared = json_object();
	int failed = 0;

	for (size_t i = 0; is_first && result != NULL && i < WEIR_DIM(keys); i++)
		failed |= json_object_set(shared, keys[i],
					  json_object_get(result, keys[i]) ?: json_null());
	return json_pack("{s:O*, s:O*, s:f, s:o, s:o}", "verdict",
			 json_object_get(result, "verdict"), "reasons",
			 json_object_get(result, "reasons"), "wall_s",
			 weir_result_real(result, "wall_s"), "shared", shared, "metrics",
			 failed == 0 ? choose_metrics(result) : NULL);
}

int weir_sweep_add(json_t *sweep, json_t *values, json_t *summary, const char *error,
		   struct weir_error *err)
{
	json_t *body = json_object_get(sweep, "sweep");
	json_t *reasons = json_copy(json_object_get(summary, "reasons")) ?: json_array();
	const char *verdict = json_string_value(json_object_get(summary, "verdict")) ?: "invalid";
	const double wall_s =
		weir_result_real(sweep, "wall_s") + weir_result_real(summary, "wall_s");
	int failed = json_object_set_new(sweep, "wall_s", json_real(wall_s));

	if (summary != NULL)
		failed |= json_object_update(sweep, json_object_get(summary, "shared"));
	if (error != NULL && json_array_size(reasons) == 0) {
		verdict = "invalid";
		failed |= json_array_append_new(reasons, weir_json_text("%s", error));
	}

	json_t *point =
		json_pack("{s:o, s:O, s:s, s:o, s:o}", "name",
			  name_point(json_object_get(body, "paths"), values), "values", values,
			  "verdict", verdict, "reasons", reasons, "metrics",
			  json_incref(json_object_get(summary, "metrics")) ?: json_object());

	if (json_array_append_new(json_object_get(body, "points"), point) != 0)
		return WEIR_NO_MEMORY(err);
	if (strcmp(verdict, "pass") != 0)
		failed |= object_to(
			sweep, verdict,
			json_sprintf("%s: %s", weir_result_text(point, "name"),
				     json_string_value(json_array_get(reasons, 0)) ?: verdict));
	return failed == 0 ? 0 : WEIR_NO_MEMORY(err);
}

int weir_sweep_cut_short(json_t *sweep, unsigned int planned, struct weir_error *err)
{
	const json_t *points = json_object_get(json_object_get(sweep, "sweep"), "points");
	json_t *reason = json_sprintf("the sweep ended after %zu of %u points",
				      json_array_size(points), planned);

	return object_to(sweep, "invalid", reason) == 0 ? 0 : WEIR_NO_MEMORY(err);
}
