/* SPDX-License-Identifier: BSD-3-Clause */
/* A sweep as a table and as CSV. */
#include <fnmatch.h>
#include <string.h>

#include "report/text/summary.h"
#include "report/text/sweep_columns.h"
#include "result/sweep.h"
#include "result/value.h"

/* The table has room for two jobs. More get a table of their own. */
#define MAX_MATCHES 2

static const struct {
	const char *pattern;
	const char *title;
} figures[] = {
	{"jobs.+([!.]).step_s", "step"},	 {"jobs.+([!.]).exposed_s", "exposed"},
	{"jobs.+([!.]).ttft.p99_s", "TTFT p99"}, {"jobs.+([!.]).itl.p99_s", "ITL p99"},
	{"jobs.+([!.]).goodput_bps", "goodput"}, {"jobs.+([!.]).latency.p99_s", "p99"},
	{"peak_queue_bytes", "peak queue"},	 {"totals.drops", "drops"},
	{"totals.pfc_rx_frames", "pauses"},	 {"totals.ecn_marked_frames", "marks"},
};

/* A new object whose keys are the paths of the metrics that any point has. */
static json_t *all_metrics(const json_t *body)
{
	json_t *all = json_object(), *point;
	size_t index;

	json_array_foreach(json_object_get(body, "points"), index, point)
		json_object_update_missing(all, json_object_get(point, "metrics"));
	return all;
}

/* Takes over both texts. */
static void add_column(struct weir_sweep_columns *columns, char *title, char *key)
{
	if (columns->count < WEIR_TABLE_MAX_COLUMNS)
		columns->at[columns->count++] =
			(struct weir_column){g_string_chunk_insert(columns->texts, title),
					     g_string_chunk_insert(columns->texts, key)};
	g_free(title);
	g_free(key);
}

static void add_figure(struct weir_sweep_columns *columns, size_t figure, json_t *metrics)
{
	unsigned int matches = 0;
	const char *path;
	json_t *unused;

	json_object_foreach(metrics, path, unused) {
		const char *job = g_str_has_prefix(path, "jobs.") ? path + strlen("jobs.") : "";

		if (fnmatch(figures[figure].pattern, path, FNM_EXTMATCH) == 0 &&
		    matches++ < MAX_MATCHES)
			add_column(columns,
				   g_strdup_printf(">%.*s%s%s", (int)strcspn(job, "."), job,
						   *job != '\0' ? " " : "", figures[figure].title),
				   g_strconcat("metrics.", path, NULL));
	}
}

struct weir_sweep_columns weir_sweep_columns(const json_t *sweep)
{
	const json_t *body = json_object_get(sweep, "sweep"), *path;
	struct weir_sweep_columns columns = {.texts = g_string_chunk_new(BUFSIZ)};
	json_auto_t *metrics = all_metrics(body);
	size_t index;

	json_array_foreach(json_object_get(body, "paths"), index, path)
		add_column(&columns, g_strdup(json_string_value(path) ?: ""),
			   g_strdup_printf("values.%zu", index));
	add_column(&columns, g_strdup("verdict"), g_strdup("verdict"));
	columns.first_metric = columns.count;
	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++)
		add_figure(&columns, i, metrics);
	return columns;
}

/* Adds a row for each job of a point, which begins with the point's values. */
static void add_job_rows(json_t *rows, const json_t *point)
{
	const char *path;
	json_t *value, *row = NULL;

	json_object_foreach(json_object_get(point, "metrics"), path, value) {
		g_auto(GStrv) keys = g_strsplit(path, ".", 3);

		if (g_strv_length(keys) < 3 || strcmp(keys[0], "jobs") != 0)
			continue;
		if (strcmp(weir_result_text(row, "job"), keys[1]) != 0) {
			row = json_pack("{s:O?, s:s}", "values", json_object_get(point, "values"),
					"job", keys[1]);
			json_array_append_new(rows, row);
		}
		json_object_set(row, g_strdelimit(keys[2], ".", '_'), value);
	}
}

static void write_many_jobs(json_t *points, const struct weir_sweep_columns *swept, FILE *out)
{
	static const struct weir_column own[] = {
		{"job", "job"},
		{">time", "completion_s"},
		{">step", "step_s"},
		{">goodput", "goodput_bps"},
		{">busbw", "busbw_bps"},
		{">TTFT p99", "ttft_p99_s"},
		{">ITL p99", "itl_p99_s"},
		{">p99", "latency_p99_s"},
	};
	const unsigned int paths =
		MIN(swept->first_metric - 1, WEIR_TABLE_MAX_COLUMNS - G_N_ELEMENTS(own));
	struct weir_column columns[WEIR_TABLE_MAX_COLUMNS];
	json_auto_t *rows = json_array();
	bool has_many = false;
	json_t *point;
	size_t index;

	json_array_foreach(points, index, point) {
		const size_t before = json_array_size(rows);

		add_job_rows(rows, point);
		has_many |= json_array_size(rows) - before > MAX_MATCHES;
	}
	memcpy(columns, swept->at, paths * sizeof(*columns));
	memcpy(columns + paths, own, sizeof(own));
	if (has_many)
		weir_columns_write(rows, NULL, columns, paths + G_N_ELEMENTS(own), out);
}

void weir_sweep_write(json_t *sweep, FILE *out)
{
	const struct weir_sweep_columns columns = weir_sweep_columns(sweep);

	weir_columns_write(weir_column_value(sweep, "sweep.points"), NULL, columns.at,
			   columns.count, out);
	write_many_jobs(weir_column_value(sweep, "sweep.points"), &columns, out);
	g_string_chunk_free(columns.texts);
	if (json_is_string(json_object_get(sweep, "clock")))
		fprintf(out, "Clock    %s\n", weir_result_text(sweep, "clock"));
	weir_summary_write_verdict(sweep, out);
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

void weir_sweep_csv(json_t *sweep, FILE *out)
{
	const json_t *body = json_object_get(sweep, "sweep"), *point;
	json_auto_t *metrics = all_metrics(body);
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
