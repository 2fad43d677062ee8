/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the runs, making sure that they can be compared, and putting the comparison together. */
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"
#include "compare/compare_runs.h"
#include "result/collect.h"
#include "result/flat.h"
#include "result/value.h"
#include "text/json_text.h"

#define MAX_RESULT_BYTES (1 << 30)

static int check_result(const json_t *result, struct weir_error *err)
{
	const json_t *format = json_object_get(result, "format");
	const char *verdict = weir_result_text(result, "verdict");
	const char *why = json_string_value(json_array_get(json_object_get(result, "reasons"), 0));

	if (!json_is_number(format) || weir_result_text(result, "clock")[0] == '\0' ||
	    !json_is_object(json_object_get(result, "jobs") ?: json_object_get(result, "tests")))
		return WEIR_FAIL(err, EINVAL,
				 "this is not what --json writes of one run or of weir qualify");
	if (json_number_value(format) != WEIR_RESULT_FORMAT)
		return WEIR_FAIL(err, EINVAL, "its format is %g, and this weir reads %d",
				 json_number_value(format), WEIR_RESULT_FORMAT);
	if (strcmp(verdict, "pass") != 0 && strcmp(verdict, "fail") != 0)
		return WEIR_FAIL(err, EINVAL, "an invalid run cannot be compared%s%s",
				 why != NULL ? ": " : "", why ?: "");
	return 0;
}

/* Returns the quote that closes the JSON string that starts at `at`, or the end of the text. */
static char *find_closing_quote(char *at)
{
	for (at++; *at != '\0' && *at != '"'; at++)
		at += at[0] == '\\' && at[1] != '\0';
	return at;
}

/*
 * Empties the top-level `nodes` object in the text of a result. In a large lab it is over 99% of
 * the text, and parsing it takes far longer than the comparison. Its line breaks stay, so that an
 * error names the right line. If it is never closed, the text is left for the parser to refuse.
 */
static void empty_nodes(char *text)
{
	char *inside = NULL;
	bool follows_key = false;
	int depth = 0;

	for (char *at = text; *(at += strcspn(at, "\"{}[]")) != '\0'; at++) {
		if (*at == '"') {
			follows_key =
				depth == 1 && strncmp(at, "\"nodes\"", strlen("\"nodes\"")) == 0;
			if (*(at = find_closing_quote(at)) == '\0')
				return;
		} else if (*at == '{' || *at == '[') {
			if (++depth == 2 && follows_key)
				inside = at + 1;
		} else if (--depth == 1 && inside != NULL) {
			for (char *from = inside; (from = memchr(from, '\n', at - from)) != NULL;
			     from++)
				*inside++ = '\n';
			memmove(inside, at, strlen(at) + 1);
			return;
		}
	}
}

static int read_run(struct weir_compared_run *run, const char *path, bool needs_nodes,
		    struct weir_error *err)
{
	char *text;
	json_error_t error;
	const int rc = weir_text_read_file(path, MAX_RESULT_BYTES, &text, err);

	if (rc == 0 && !needs_nodes)
		empty_nodes(text);
	run->result = rc == 0 ? json_loads(text, JSON_REJECT_DUPLICATES, &error) : NULL;
	free(text);
	if (rc != 0)
		return rc;
	if (run->result == NULL)
		return WEIR_FAIL(err, EINVAL, "this is not JSON: line %d: %s", error.line,
				 error.text);
	if (check_result(run->result, err) < 0)
		return -EINVAL;
	run->metrics = weir_flat_metrics(run->result);
	if (run->metrics != NULL && weir_flat_add_sizes(run->metrics, run->result) < 0)
		return WEIR_NO_MEMORY(err);
	run->settings = weir_flat_settings(run->result);
	return run->metrics != NULL && run->settings != NULL ? 0 : WEIR_NO_MEMORY(err);
}

static int read_runs(struct weir_compared_run *runs, const char *const *paths, unsigned int count,
		     bool needs_nodes, struct weir_error *err)
{
	unsigned int own = count; /* the first that weir ran */

	for (unsigned int i = 0; i < count; i++) {
		const int status = read_run(&runs[i], paths[i], needs_nodes, err);

		if (status < 0) {
			weir_error_prefix(err, "%s", paths[i]);
			return status;
		}

		/* Another tool's figures may be held against a run on any clock. */
		if (json_object_get(runs[i].result, "imported") != NULL)
			continue;
		own = own < i ? own : i;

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

static int conclude(json_t *comparison, json_t *rows, struct weir_error *err)
{
	json_t *reasons = json_object_get(comparison, "reasons");
	json_t *row;
	size_t index;
	int failed = 0;

	json_array_foreach(rows, index, row) {
		json_t *reason = json_object_get(row, "reason");

		if (json_is_string(reason))
			failed |= json_array_append(reasons, reason);
	}
	failed |= json_object_set_new(comparison, "verdict",
				      json_string(json_array_size(reasons) > 0 ? "fail" : "pass"));
	return failed == 0 ? 0 : WEIR_NO_MEMORY(err);
}

/* A band with wildcards may serve several kinds of run. One without is there for its metric. */
static int check_rules(const struct weir_bands *bands, json_t *unused, struct weir_error *err)
{
	for (unsigned int i = 0; i < bands->count; i++) {
		const struct weir_band_rule *rule = &bands->rules[i];

		if (rule->used)
			continue;
		if (strpbrk(rule->pattern, "*?[") == NULL && !rule->ignore)
			return WEIR_FAIL(
				err, EINVAL, "--band %s fits no metric%s%s of the baseline",
				rule->pattern, rule->unit[0] != '\0' ? " in " : "", rule->unit);
		if (json_array_append_new(unused, weir_json_text("%s", rule->pattern)) != 0)
			return WEIR_NO_MEMORY(err);
	}
	return 0;
}

static int fill(json_t *comparison, const struct weir_compared_run *runs, const char *const *paths,
		unsigned int baselines, struct weir_bands *bands, struct weir_error *err)
{
	const struct weir_compared_run *candidate = &runs[baselines];
	json_t *body = json_object_get(comparison, "comparison");
	json_t *differences = json_object_get(body, "differences");
	json_t *rows = json_object_get(body, "metrics");
	int failed = 0;

	for (unsigned int i = 0; i < baselines; i++) {
		failed |= json_array_append_new(json_object_get(body, "baselines"),
						weir_json_text("%s", paths[i]));
		if (json_object_get(runs[i].result, "imported") != NULL)
			continue;
		failed |= weir_flat_differences(differences, "baseline", runs[i].settings,
						candidate->settings);
	}

	int status = failed == 0 ? 0 : WEIR_NO_MEMORY(err);

	status = status ?: weir_compare_metrics(runs, baselines, candidate, bands, rows, err);
	status = status ?: check_rules(bands, json_object_get(body, "unused_bands"), err);
	return status ?: conclude(comparison, rows, err);
}

int weir_compare(const char *const *paths, unsigned int count, struct weir_bands *bands,
		 json_t **comparison, struct weir_error *err)
{
	struct weir_compared_run *runs = calloc(count, sizeof(*runs));
	int status = runs != NULL
			     ? read_runs(runs, paths, count, weir_bands_may_name_nodes(bands), err)
			     : WEIR_NO_MEMORY(err);

	*comparison = NULL;
	if (status == 0) {
		*comparison = json_pack(
			"{s:i, s:s, s:s, s:n, s:[], s:{s:[], s:o, s:[], s:{}, s:[]}}", "format",
			WEIR_RESULT_FORMAT, "version", WEIR_VERSION, "clock",
			weir_result_text(runs[count - 1].result, "clock"), "verdict", "reasons",
			"comparison", "baselines", "result", weir_json_text("%s", paths[count - 1]),
			"metrics", "differences", "unused_bands");
		status = *comparison != NULL ? fill(*comparison, runs, paths, count - 1, bands, err)
					     : WEIR_NO_MEMORY(err);
	}
	for (unsigned int i = 0; runs != NULL && i < count; i++) {
		json_decref(runs[i].result);
		json_decref(runs[i].metrics);
		json_decref(runs[i].settings);
	}
	free(runs);
	if (status < 0) {
		json_decref(*comparison);
		*comparison = NULL;
	}
	return status;
}
