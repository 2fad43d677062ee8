/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the runs, making sure that they can be compared, and putting the comparison together. */
#include <glib.h>
#include <string.h>

#include "base/text_file.h"
#include "compare/compare_runs.h"
#include "result/collect.h"
#include "result/flat.h"
#include "result/put.h"
#include "result/value.h"
#include "result/verdict.h"
#include "text/json_text.h"

#define MAX_RESULT_BYTES (1 << 30)

static int check_result(const json_t *result, struct weir_error *err)
{
	const json_t *format = json_object_get(result, "format");
	const enum weir_verdict verdict = weir_verdict_of(result);
	const char *why = json_string_value(json_array_get(json_object_get(result, "reasons"), 0));

	if (!json_is_number(format) || weir_result_text(result, "clock")[0] == '\0' ||
	    !json_is_object(json_object_get(result, "jobs") ?: json_object_get(result, "tests")))
		return WEIR_FAIL(
			err, EINVAL,
			"this is not the --json result of a single run or of weir qualify");
	if (json_number_value(format) != WEIR_RESULT_FORMAT)
		return WEIR_FAIL(err, EINVAL, "its format is %g, and this weir reads %d",
				 json_number_value(format), WEIR_RESULT_FORMAT);
	if (verdict != WEIR_VERDICT_PASS && verdict != WEIR_VERDICT_FAIL)
		return WEIR_FAIL(err, EINVAL, "an invalid run cannot be compared%s%s",
				 why != NULL ? ": " : "", why ?: "");
	return 0;
}

static int read_run(struct weir_compared_run *run, const char *path, const struct weir_bands *bands,
		    struct weir_error *err)
{
	g_autofree char *text = NULL;
	json_error_t error;
	const int rc = weir_text_read_file(path, MAX_RESULT_BYTES, &text, err);

	if (rc != 0)
		return rc;

	json_auto_t *of_nodes = weir_pick_nodes(text, bands);

	run->result = json_loads(text, JSON_REJECT_DUPLICATES, &error);
	if (run->result == NULL)
		return WEIR_FAIL(err, EINVAL, "this is not JSON: line %d: %s", error.line,
				 error.text);
	run->metrics = weir_flat_metrics(run->result, of_nodes);
	weir_flat_add_sizes(run->metrics, run->result);
	run->settings = weir_flat_settings(run->result);
	return check_result(run->result, err);
}

/* Another tool's figures have no settings, and may be held against a run on any clock. */
static bool is_imported(const struct weir_compared_run *run)
{
	return json_object_get(run->result, "imported") != NULL;
}

static int read_runs(struct weir_compared_run *runs, const char *const *paths, unsigned int count,
		     const struct weir_bands *bands, struct weir_error *err)
{
	unsigned int own = count; /* the first that weir ran */

	for (unsigned int i = 0; i < count; i++) {
		const int status = read_run(&runs[i], paths[i], bands, err);

		if (status < 0) {
			weir_error_prefix(err, "%s", paths[i]);
			return status;
		}
		if (is_imported(&runs[i]))
			continue;
		own = MIN(own, i);

		const char *first = weir_result_text(runs[own].result, "clock");
		const char *clock = weir_result_text(runs[i].result, "clock");

		if (strcmp(first, clock) != 0)
			return WEIR_FAIL(err, EINVAL,
					 "%s ran on a %s clock and %s on a %s one, so they cannot "
					 "be compared",
					 paths[own], first, paths[i], clock);
	}
	return 0;
}

/* A band with wildcards may be meant for other runs too. One without must fit, or it is a typo. */
static int list_unused(const struct weir_bands *bands, json_t *unused, struct weir_error *err)
{
	for (unsigned int i = 0; i < bands->count; i++) {
		const struct weir_band_rule *rule = &bands->rules[i];

		if (rule->used)
			continue;
		if (strpbrk(rule->pattern, "*?[") == NULL && !rule->ignore)
			return WEIR_FAIL(
				err, EINVAL, "--band %s matches no metric%s%s of the baseline",
				rule->pattern, rule->unit[0] != '\0' ? " in " : "", rule->unit);
		json_array_append_new(unused, weir_json_text("%s", rule->pattern));
	}
	return 0;
}

static int compare_runs(const struct weir_compared_run *runs, const char *const *paths,
			unsigned int baselines, struct weir_bands *bands, json_t **comparison,
			struct weir_error *err)
{
	const struct weir_compared_run *candidate = &runs[baselines];
	json_auto_t *whole = json_pack("{s:i, s:s, s:s, s:n}", "format", WEIR_RESULT_FORMAT,
				       "version", WEIR_VERSION, "clock",
				       weir_result_text(candidate->result, "clock"), "verdict");
	json_t *reasons = weir_put(whole, "reasons", json_array());
	json_t *body = weir_put(whole, "comparison",
				json_pack("{s:[], s:o}", "baselines", "result",
					  weir_json_text("%s", paths[baselines])));
	json_t *rows = weir_put(body, "metrics", json_array()), *row;
	json_t *differences = weir_put_object(body, "differences");
	size_t index;

	for (unsigned int i = 0; i < baselines; i++) {
		json_array_append_new(json_object_get(body, "baselines"),
				      weir_json_text("%s", paths[i]));
		if (!is_imported(&runs[i]))
			weir_flat_differences(differences, "baseline", runs[i].settings,
					      candidate->settings);
	}
	weir_compare_metrics(runs, baselines, candidate, bands, rows);
	json_array_foreach(rows, index, row) {
		if (json_is_string(json_object_get(row, "reason")))
			json_array_append(reasons, json_object_get(row, "reason"));
	}
	weir_put(whole, "verdict", json_string(json_array_size(reasons) > 0 ? "fail" : "pass"));

	const int status = list_unused(bands, weir_put(body, "unused_bands", json_array()), err);

	*comparison = status == 0 ? json_incref(whole) : NULL;
	return status;
}

int weir_compare(const char *const *paths, unsigned int count, struct weir_bands *bands,
		 json_t **comparison, struct weir_error *err)
{
	struct weir_compared_run *runs = g_new0(struct weir_compared_run, count);

	*comparison = NULL;

	const int status = read_runs(runs, paths, count, bands, err)
				   ?: compare_runs(runs, paths, count - 1, bands, comparison, err);

	for (unsigned int i = 0; i < count; i++) {
		json_decref(runs[i].result);
		json_decref(runs[i].metrics);
		json_decref(runs[i].settings);
	}
	g_free(runs);
	return status;
}
