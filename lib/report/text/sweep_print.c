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
	{"totals.pfc_rx_frames", "PFC frames"},	 {"totals.ecn_marked_frames", "marks"},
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

static void add_column(void *context, char *title, char *key)
{
	struct weir_sweep_columns *columns = context;

	if (columns->count < WEIR_TABLE_MAX_COLUMNS)
		columns->at[columns->count++] =
			(struct weir_column){g_string_chunk_insert(columns->texts, title),
					     g_string_chunk_insert(columns->texts, key)};
	g_free(title);
	g_free(key);
}

bool weir_sweep_figures(const json_t *sweep, unsigned int most_jobs, weir_sweep_figure_fn *take,
			void *context)
{
	json_auto_t *metrics = all_metrics(json_object_get(sweep, "sweep"));
	bool has_more = false;
	const char *path;
	json_t *unused;

	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
		unsigned int matches = 0;

		json_object_foreach(metrics, path, unused) {
			const char *job =
				g_str_has_prefix(path, "jobs.") ? path + strlen("jobs.") : "";

			if (fnmatch(figures[i].pattern, path, FNM_EXTMATCH) == 0 &&
			    matches++ < most_jobs)
				take(context,
				     g_strdup_printf(">%.*s%s%s", (int)strcspn(job, "."), job,
						     *job != '\0' ? " " : "", figures[i].title),
				     g_strconcat("metrics.", path, NULL));
		}
		has_more |= matches > most_jobs;
	}
	return has_more;
}

struct weir_sweep_columns weir_sweep_columns(const json_t *sweep)
{
	const json_t *body = json_object_get(sweep, "sweep"), *path;
	struct weir_sweep_columns columns = {.texts = g_string_chunk_new(BUFSIZ)};
	size_t index;

	json_array_foreach(json_object_get(body, "paths"), index, path)
		add_column(&columns, g_strdup(json_string_value(path) ?: ""),
			   g_strdup_printf("values.%zu", index));
	add_column(&columns, g_strdup("verdict"), g_strdup("verdict"));
	columns.first_metric = columns.count;
	weir_sweep_figures(sweep, MAX_MATCHES, add_column, &columns);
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

json_t *weir_sweep_job_rows(const json_t *sweep, const struct weir_sweep_columns *swept,
			    struct weir_sweep_columns *of_jobs)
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
	json_auto_t *rows = json_array();
	bool has_many = false;
	json_t *point;
	size_t index;

	json_array_foreach(weir_column_value(sweep, "sweep.points"), index, point) {
		const size_t before = json_array_size(rows);

		add_job_rows(rows, point);
		has_many |= json_array_size(rows) - before > MAX_MATCHES;
	}
	*of_jobs = (struct weir_sweep_columns){.count = paths + G_N_ELEMENTS(own)};
	memcpy(of_jobs->at, swept->at, paths * sizeof(*swept->at));
	memcpy(of_jobs->at + paths, own, sizeof(own));
	return has_many ? json_incref(rows) : NULL;
}

void weir_sweep_write(json_t *sweep, FILE *out)
{
	const struct weir_sweep_columns columns = weir_sweep_columns(sweep);
	struct weir_sweep_columns of_jobs;
	json_auto_t *job_rows = weir_sweep_job_rows(sweep, &columns, &of_jobs);

	weir_columns_write(weir_column_value(sweep, "sweep.points"), NULL, columns.at,
			   columns.count, out);
	if (job_rows != NULL)
		weir_columns_write(job_rows, NULL, of_jobs.at, of_jobs.count, out);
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
