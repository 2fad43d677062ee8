/* SPDX-License-Identifier: BSD-3-Clause */
/* The readable rendering of a comparison. */
#include <math.h>
#include <string.h>

#include "compare/compare_runs.h"
#include "report/text/columns.h"
#include "result/value.h"
#include "text/escape.h"
#include "text/table.h"

static void add_value(struct weir_table *table, const char *path, const json_t *value)
{
	char text[WEIR_QUANTITY_BYTES];

	weir_table_add(table, "%s", weir_compare_format(path, value, text));
}

static int write_differences(json_t *differences, FILE *out, struct weir_error *err)
{
	static const char *const titles[] = {"setting", "baseline", "result"};
	struct weir_table table = WEIR_TABLE(titles);
	size_t count = 0;
	const char *path;
	json_t *sides;

	json_object_foreach(differences, path, sides) {
		if (++count > WEIR_MAX_ROWS)
			continue;
		weir_table_add(&table, "%s", path);
		add_value(&table, "", json_object_get(sides, "baseline"));
		add_value(&table, "", json_object_get(sides, "value"));
	}

	const int status = weir_table_finish(&table, out, err);

	weir_write_left_out(count > WEIR_MAX_ROWS ? count - WEIR_MAX_ROWS : 0, "settings", out);
	return status;
}

static void add_band(struct weir_table *table, const char *path, const json_t *row)
{
	const json_t *low = json_object_get(row, "low"), *high = json_object_get(row, "high");
	char low_text[WEIR_QUANTITY_BYTES], high_text[WEIR_QUANTITY_BYTES];
	const char *least = weir_compare_format(path, low, low_text);
	const char *most = weir_compare_format(path, high, high_text);

	if (json_is_number(low) && json_is_number(high))
		weir_table_add(table, "%s to %s", least, most);
	else if (json_is_number(low))
		weir_table_add(table, ">= %s", least);
	else if (json_is_number(high))
		weir_table_add(table, "<= %s", most);
	else
		weir_table_add(table, "%s", "");
}

static void add_metric(struct weir_table *table, const json_t *row)
{
	const char *path = weir_result_text(row, "path");
	const json_t *baseline = json_object_get(row, "baseline");
	const json_t *value = json_object_get(row, "value");
	const double old = json_number_value(baseline);

	weir_table_add(table, "%s", path);
	add_value(table, path, baseline);
	add_value(table, path, value);
	if (old != 0 && json_is_number(value))
		weir_table_add(table, "%+.1f%%",
			       100 * (json_number_value(value) - old) / fabs(old));
	else
		weir_table_add(table, "%s", "");
	add_band(table, path, row);
	weir_table_add(table, "%s", weir_result_text(row, "change"));
}

static void write_unused(const json_t *patterns, FILE *out)
{
	const json_t *pattern;
	size_t index;

	json_array_foreach(patterns, index, pattern) {
		fputs("Note     --band ", out);
		weir_put_text(json_string_value(pattern), out);
		fputs(" fits no metric\n", out);
	}
}

int weir_comparison_write(json_t *comparison, FILE *out, struct weir_error *err)
{
	static const char *const titles[] = {"metric", ">baseline", ">result",
					     ">moved", "band",	    "change"};
	json_t *body = json_object_get(comparison, "comparison");
	const json_t *rows = json_object_get(body, "metrics");
	const size_t baselines = json_array_size(json_object_get(body, "baselines"));
	struct weir_table table = WEIR_TABLE(titles);
	size_t moved = 0, worse = 0, index;
	const json_t *row;
	int status = write_differences(json_object_get(body, "differences"), out, err);

	json_array_foreach(rows, index, row) {
		if (strcmp(weir_result_text(row, "change"), "same") == 0)
			continue;
		add_metric(&table, row);
		moved++;
		worse += strcmp(weir_result_text(row, "verdict"), "fail") == 0;
	}
	status = weir_table_finish(&table, out, err) ?: status;
	write_unused(json_object_get(body, "unused_bands"), out);
	fprintf(out, "Metrics  %zu held to %zu baseline%s: %zu worse or missing, %zu better\n",
		json_array_size(rows), baselines, baselines == 1 ? "" : "s", worse, moved - worse);
	fprintf(out, "Verdict  %s\n", weir_result_text(comparison, "verdict"));
	return status;
}
