/* SPDX-License-Identifier: BSD-3-Clause */
/* A sweep as a table and as CSV. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/macros.h"
#include "report/text/summary.h"
#include "result/sweep.h"
#include "result/value.h"
#include "text/json_text.h"
#include "text/table.h"

/* The table has room for two jobs. CSV and JSON have all. */
#define MAX_MATCHES 2

static const struct {
	const char *pattern;
	const char *title;
} figures[] = {
	{"jobs.+([!.]).goodput_bps", "goodput"}, {"jobs.+([!.]).latency.p99_s", "p99"},
	{"peak_queue_bytes", "peak queue"},	 {"totals.drops", "drops"},
	{"totals.pfc_rx_frames", "pauses"},	 {"totals.ecn_marked_frames", "marks"},
};

/* An object with the metrics' paths as its keys. A point that went wrong has none. */
static json_t *all_metrics(const json_t *points)
{
	json_t *all = json_object(), *point;
	size_t index;

	json_array_foreach(points, index, point) {
		if (json_object_update_missing(all, json_object_get(point, "metrics")) != 0) {
			json_decref(all);
			return NULL;
		}
	}
	return all;
}

static bool has_column(const struct weir_sweep_columns *columns, const char *path)
{
	for (unsigned int i = 0; i < columns->count; i++) {
		if (columns->paths[i] != NULL && strcmp(columns->paths[i], path) == 0)
			return true;
	}
	return false;
}

static void add_column(struct weir_sweep_columns *columns, const char *path, const char *figure)
{
	const bool of_job = strncmp(path, "jobs.", strlen("jobs.")) == 0;
	const char *job = of_job ? path + strlen("jobs.") : "";
	char *title = columns->texts[columns->count];

	snprintf(title, sizeof(columns->texts[0]), ">%.*s%s%s", (int)strcspn(job, "."), job,
		 of_job ? " " : "", figure);
	columns->titles[columns->count] = title;
	columns->paths[columns->count++] = path;
}

static void add_figure(struct weir_sweep_columns *columns, size_t figure, const json_t *points)
{
	const unsigned int limit = MIN(columns->count + MAX_MATCHES, WEIR_TABLE_MAX_COLUMNS);
	const char *path;
	json_t *point, *unused;
	size_t index;

	json_array_foreach(points, index, point) {
		json_object_foreach(json_object_get(point, "metrics"), path, unused) {
			if (columns->count < limit &&
			    fnmatch(figures[figure].pattern, path, FNM_EXTMATCH) == 0 &&
			    !has_column(columns, path))
				add_column(columns, path, figures[figure].title);
		}
	}
}

void weir_sweep_columns(const json_t *sweep, struct weir_sweep_columns *columns)
{
	const json_t *body = json_object_get(sweep, "sweep"), *path;
	size_t index;

	*columns = (struct weir_sweep_columns){0};
	json_array_foreach(json_object_get(body, "paths"), index, path)
		columns->titles[columns->count++] = json_string_value(path);
	columns->titles[columns->count++] = "verdict";
	for (size_t i = 0; i < WEIR_DIM(figures); i++)
		add_figure(columns, i, json_object_get(body, "points"));
}

static void add_point(struct weir_table *table, const struct weir_sweep_columns *columns,
		      const json_t *point)
{
	const json_t *metrics = json_object_get(point, "metrics"), *value;
	char text[WEIR_QUANTITY_BYTES];
	size_t index;

	json_array_foreach(json_object_get(point, "values"), index, value)
		weir_table_add(table, "%s", json_string_value(value));
	weir_table_add(table, "%s", weir_result_text(point, "verdict"));
	for (unsigned int i = 0; i < columns->count; i++) {
		const char *path = columns->paths[i];

		if (path != NULL)
			weir_table_add(
				table, "%s",
				weir_result_format(path, json_object_get(metrics, path), text));
	}
}

int weir_sweep_write(json_t *sweep, FILE *out, struct weir_error *err)
{
	const json_t *body = json_object_get(sweep, "sweep");
	const json_t *points = json_object_get(body, "points"), *item;
	struct weir_sweep_columns columns;
	size_t index;

	weir_sweep_columns(sweep, &columns);

	struct weir_table table = {.titles = columns.titles, .column_count = columns.count};

	json_array_foreach(points, index, item)
		add_point(&table, &columns, item);

	const int status = weir_table_finish(&table, out, err);

	if (json_is_string(json_object_get(sweep, "clock")))
		fprintf(out, "Clock    %s\n", weir_result_text(sweep, "clock"));
	weir_summary_write_verdict(sweep, out);
	return status;
}

/* A spreadsheet would run text that starts like a formula, unless an apostrophe comes first. */
static void put_csv_text(const char *text, FILE *out)
{
	char *end;

	(void)strtod(text, &end);

	const bool formula = *end != '\0' && strchr("=+-@\t\r", text[0]) != NULL;
	const bool quoted = formula || strpbrk(text, ",\"\r\n") != NULL;

	fprintf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
	for (; *text != '\0'; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputs(quoted ? "\"" : "", out);
}

static void put_csv_value(const json_t *value, FILE *out)
{
	if (json_is_string(value))
		put_csv_text(json_string_value(value), out);
	else if (value != NULL && !json_is_null(value))
		json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

static void put_csv_start(const json_t *swept, const char *verdict, FILE *out)
{
	const json_t *value;
	size_t index;

	json_array_foreach(swept, index, value) {
		put_csv_value(value, out);
		fputc(',', out);
	}
	put_csv_text(verdict, out);
}

static void put_csv(const json_t *body, json_t *metrics, FILE *out)
{
	const json_t *point;
	const char *path;
	json_t *unused;
	size_t index;

	put_csv_start(json_object_get(body, "paths"), "verdict", out);
	json_object_foreach(metrics, path, unused) {
		fputc(',', out);
		put_csv_text(path, out);
	}
	json_array_foreach(json_object_get(body, "points"), index, point) {
		fputc('\n', out);
		put_csv_start(json_object_get(point, "values"), weir_result_text(point, "verdict"),
			      out);
		json_object_foreach(metrics, path, unused) {
			fputc(',', out);
			put_csv_value(json_object_get(json_object_get(point, "metrics"), path),
				      out);
		}
	}
}

char *weir_sweep_csv(json_t *sweep)
{
	const json_t *body = json_object_get(sweep, "sweep");
	json_t *metrics = all_metrics(json_object_get(body, "points"));
	char *text = NULL;
	size_t bytes;
	FILE *out = metrics != NULL ? open_memstream(&text, &bytes) : NULL;

	if (out != NULL)
		put_csv(body, metrics, out);
	json_decref(metrics);
	return out != NULL ? weir_text_close(out, &text) : NULL;
}
