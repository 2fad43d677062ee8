/* SPDX-License-Identifier: BSD-3-Clause */
/* The readable rendering of a comparison. */
#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "compare/compare_runs.h"
#include "report/text/compare_tables.h"
#include "result/value.h"
#include "result/verdict.h"
#include "text/escape.h"

const struct weir_column weir_metric_columns[] = {
	{"metric", "path"},  {">baseline", "baseline"}, {">result", "value"},
	{">moved", "moved"}, {"band", "band"},		{"change", "change"},
};
const struct weir_column weir_setting_columns[] = {{"baseline", "baseline"}, {"result", "value"}};

/* A member of a metric's entry in the metric's unit. The text lasts until the end of the block. */
#define SHOW(metric, key) \
	weir_compare_format(weir_result_text(metric, "path"), json_object_get(metric, key), \
			    (char[WEIR_QUANTITY_BYTES]){0})

static json_t *band_text(const json_t *metric)
{
	const bool has_low = json_is_number(json_object_get(metric, "low"));
	const bool has_high = json_is_number(json_object_get(metric, "high"));

	if (has_low && has_high)
		return json_sprintf("%s to %s", SHOW(metric, "low"), SHOW(metric, "high"));
	if (has_low)
		return json_sprintf(">= %s", SHOW(metric, "low"));
	return has_high ? json_sprintf("<= %s", SHOW(metric, "high")) : NULL;
}

/* A learned setting, or a figure with a band on both sides, has no better or worse way. */
static const char *change_of(const json_t *metric)
{
	const char *change = weir_result_text(metric, "change");
	const bool has_both_sides = json_is_number(json_object_get(metric, "low")) &&
				    json_is_number(json_object_get(metric, "high"));
	const bool is_setting =
		fnmatch("tests.learn-*.measured.*", weir_result_text(metric, "path"), 0) == 0;

	return strcmp(change, "worse") == 0 && (has_both_sides || is_setting) ? "changed" : change;
}

json_t *weir_metric_row(const json_t *metric)
{
	const double old = weir_result_real(metric, "baseline");
	const json_t *value = json_object_get(metric, "value");
	json_t *moved = old != 0 && json_is_number(value)
				? json_sprintf("%+.1f%%",
					       100 * (json_number_value(value) - old) / fabs(old))
				: NULL;

	return json_pack("{ss ss ss so* so* ss}", "path", weir_result_text(metric, "path"),
			 "baseline", SHOW(metric, "baseline"), "value", SHOW(metric, "value"),
			 "moved", moved, "band", band_text(metric), "change", change_of(metric));
}

json_t *weir_setting_rows(const json_t *body)
{
	json_t *rows = json_deep_copy(json_object_get(body, "differences")), *sides, *value;
	const char *path, *side;

	/* Settings are shown as a file would give them, and not as measurements. */
	json_object_foreach(rows, path, sides) {
		json_object_foreach(sides, side, value) {
			if (json_is_null(value) || json_is_boolean(value))
				json_object_set_new(sides, side,
						    json_string(json_is_null(value)
									? "not set"
									: WEIR_SHOW(sides, side)));
		}
	}
	return rows;
}

bool weir_metric_has_moved(const json_t *metric)
{
	return strcmp(weir_result_text(metric, "change"), "same") != 0;
}

void weir_comparison_write(json_t *comparison, FILE *out)
{
	const json_t *body = json_object_get(comparison, "comparison");
	const json_t *metrics = json_object_get(body, "metrics"), *item;
	const size_t baselines = json_array_size(json_object_get(body, "baselines"));
	json_auto_t *moved = json_array(), *settings = weir_setting_rows(body);
	size_t failed = 0, changed = 0, index;

	json_array_foreach(metrics, index, item) {
		if (weir_metric_has_moved(item))
			json_array_append_new(moved, weir_metric_row(item));
		failed += weir_verdict_of(item) == WEIR_VERDICT_FAIL;
		changed += strcmp(change_of(item), "changed") == 0;
	}
	weir_columns_write(settings, "setting", weir_setting_columns, 2, out);
	weir_columns_write(moved, NULL, weir_metric_columns, WEIR_METRIC_COLUMNS, out);
	json_array_foreach(json_object_get(body, "unused_bands"), index, item) {
		fputs("Note     --band ", out);
		weir_put_text(json_string_value(item), out);
		fputs(" matches no metric\n", out);
	}
	fprintf(out, "Metrics  %zu compared with %zu baseline%s: %zu worse or missing, %zu better",
		json_array_size(metrics), baselines, baselines == 1 ? "" : "s", failed - changed,
		json_array_size(moved) - failed);
	if (changed > 0)
		fprintf(out, ", %zu changed", changed);
	fputc('\n', out);
	fprintf(out, "Verdict  %s\n", weir_result_text(comparison, "verdict"));
}
