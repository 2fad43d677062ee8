/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of a run's result. The terminal and the page show the same rows and columns. */
#pragma once

#include "report/text/columns.h"

struct weir_rows {
	json_t *rows; /* a new reference, to what weir_columns_write() takes; or NULL */
	size_t left_out; /* rows that had less to tell */
};

struct weir_run_table {
	const char *title;
	struct weir_rows (*rows)(json_t *result);
	const char *name_title; /* of the first column, if the rows are an object's members */
	struct weir_column columns[WEIR_TABLE_MAX_COLUMNS]; /* one of zeros ends them */
};

/* One without a title ends each of these two lists. */
extern const struct weir_run_table weir_job_tables[];
extern const struct weir_run_table weir_port_tables[];
extern const struct weir_run_table weir_expectation_table;

static inline unsigned int weir_run_table_width(const struct weir_run_table *table)
{
	unsigned int count = 0;

	while (table->columns[count].key != NULL)
		count++;
	return count;
}

/* The watched queue pairs with most to tell: flows of weir_flows_json(), each with its `port`. */
struct weir_rows weir_watched_flows(json_t *result);

/* lldp_print.c: each port's neighbours, and each DCBX feature on which they disagree. */
struct weir_rows weir_lldp_neighbour_rows(json_t *result);
struct weir_rows weir_dcbx_mismatch_rows(json_t *result);

/* nccl_table.c: each collective that was run at several sizes, as nccl-tests would print it. */
void weir_nccl_tables_write(json_t *jobs, FILE *out);
