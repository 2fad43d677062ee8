/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/job_tables.h"

#include <string.h>

#include "base/macros.h"
#include "report/text/columns.h"
#include "result/value.h"
#include "spec/profile.h"
#include "text/escape.h"

#define FLOAT_BYTES 4
#define BPS_PER_GB_S 8e9

/* Several tables, so that each fits a terminal. */
static const struct weir_column job_speed[] = {
	{"pattern", "pattern"},
	{">delivered", "delivered_bytes"},
	{">time", "completion_s"},
	{">sent", "sent_bps"},
	{">goodput", "goodput_bps"},
	{">algbw", "algbw_bps"},
	{">busbw", "busbw_bps"},
	{">fairness", "fairness"},
	{">storm frames", "storm_frames"},
};
static const struct weir_column job_trouble[] = {
	{">latency p50", "latency.p50_s"},
	{">p99", "latency.p99_s"},
	{">max", "latency.max_s"},
	{">lost", "lost_frames"},
	{">resent", "retransmitted_frames"},
	{">reordered", "reordered_frames"},
	{">marked", "ecn_marked_frames"},
	{">CNPs", "cnp_rx_frames"},
	{">paused", "paused_s"},
	{">checked", "checked_bytes"},
	{">data errors", "data_errors"},
	{">late by", "lateness.max_s"},
};
static const struct weir_column job_bounds[] = {
	{">ceiling", "ceiling_bps"},	  {">wire share", "wire_share"},
	{">ideal time", "ideal_s"},	  {">time/ideal", "completion_ratio"},
	{">GPU idle", "gpu_idle_share"},  {">ranks to one", "ranks_ratio"},
	{">ports to one", "ports_ratio"}, {">RPCs/s", "calls_per_second"},
};
static const struct weir_column job_warmup[] = {
	{">warm-up", "warmup_s"},
	{">steady goodput", "steady_goodput_bps"},
};

const struct weir_job_table weir_job_tables[] = {
	{"Jobs", job_speed, WEIR_DIM(job_speed), NULL},
	{"Jobs after their warm-up", job_warmup, WEIR_DIM(job_warmup), "warmup_s"},
	{"Jobs beside their bounds", job_bounds, WEIR_DIM(job_bounds), "ceiling_bps"},
	{"Latency, loss and congestion", job_trouble, WEIR_DIM(job_trouble), NULL},
};

json_t *weir_job_table_rows(const struct weir_job_table *table, json_t *jobs)
{
	json_t *rows = json_object(), *job;
	const char *name;
	int status = 0;

	json_object_foreach(jobs, name, job) {
		if (table->needed_key == NULL || json_object_get(job, table->needed_key) != NULL)
			status |= json_object_set(rows, name, job);
	}
	if (status == 0)
		return rows;
	json_decref(rows);
	return NULL;
}

static int write_table(const struct weir_job_table *table, json_t *jobs, FILE *out,
		       struct weir_error *err)
{
	json_t *rows = weir_job_table_rows(table, jobs);

	if (rows == NULL)
		return WEIR_NO_MEMORY(err);

	const int status = weir_columns_write(rows, "job", table->columns, table->count, out, err);

	json_decref(rows);
	return status;
}

static bool is_pattern(const json_t *job, enum weir_pattern pattern)
{
	return strcmp(weir_result_text(job, "pattern"), weir_pattern_name(pattern)) == 0;
}

static void write_size(const json_t *job, const json_t *row, FILE *out)
{
	const bool scatters = is_pattern(job, WEIR_PATTERN_REDUCE_SCATTER);
	/* These count the elements of one rank's piece. */
	const bool in_pieces = scatters || is_pattern(job, WEIR_PATTERN_ALL_GATHER) ||
			       is_pattern(job, WEIR_PATTERN_ALL_TO_ALL);
	const json_int_t ranks = json_integer_value(json_object_get(job, "ranks"));
	const json_int_t bytes = json_integer_value(json_object_get(row, "size_bytes"));

	fprintf(out,
		"%12" JSON_INTEGER_FORMAT "  %12" JSON_INTEGER_FORMAT
		"  %8s  %6s  %6.0f  %9.2f  %6.2f  %6.2f\n",
		bytes, bytes / FLOAT_BYTES / (in_pieces && ranks > 0 ? ranks : 1), "float",
		scatters || is_pattern(job, WEIR_PATTERN_ALLREDUCE) ? "sum" : "none",
		is_pattern(job, WEIR_PATTERN_BROADCAST) ? weir_result_real(job, "root") : -1,
		weir_result_real(row, "time_s") * 1e6,
		weir_result_real(row, "algbw_bps") / BPS_PER_GB_S,
		weir_result_real(row, "busbw_bps") / BPS_PER_GB_S);
}

static void write_sweep(const char *name, const json_t *job, FILE *out)
{
	const json_t *sweep = json_object_get(job, "sizes"), *row;
	double sum_bps = 0;
	size_t index;

	if (json_array_size(sweep) == 0)
		return;
	fputs("# ", out);
	weir_put_text(name, out);
	fprintf(out, ": %.0f ranks\n", weir_result_real(job, "ranks"));
	fputs("#       size         count      type   redop    root       time   algbw   busbw\n"
	      "#        (B)    (elements)                                 (us)  (GB/s)  (GB/s)\n",
	      out);
	json_array_foreach(sweep, index, row) {
		write_size(job, row, out);
		sum_bps += weir_result_real(row, "busbw_bps");
	}
	fprintf(out, "# Avg bus bandwidth    : %g\n\n",
		sum_bps / (double)json_array_size(sweep) / BPS_PER_GB_S);
}

int weir_job_tables_write(json_t *jobs, FILE *out, struct weir_error *err)
{
	const char *name;
	json_t *job;
	int status = 0;

	for (size_t i = 0; status == 0 && i < WEIR_JOB_TABLES; i++)
		status = write_table(&weir_job_tables[i], jobs, out, err);
	json_object_foreach(jobs, name, job)
		write_sweep(name, job, out);
	return status;
}
