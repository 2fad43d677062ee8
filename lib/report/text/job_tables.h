/* SPDX-License-Identifier: BSD-3-Clause */
/* The jobs of a result, for a terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "report/text/columns.h"

#define WEIR_JOB_TABLES 4

/* The same tables, for other renderings. */
extern const struct weir_job_table {
	const char *title;
	const struct weir_column *columns;
	size_t count;
	const char *needed_key; /* only jobs with this key have a row; NULL for all jobs */
} weir_job_tables[WEIR_JOB_TABLES];

/* A new object of the jobs that have a row in the table. NULL without memory. */
json_t *weir_job_table_rows(const struct weir_job_table *table, json_t *jobs);

/* Writes their tables, and each sweep in the columns of nccl-tests. */
int weir_job_tables_write(json_t *jobs, FILE *out, struct weir_error *err);
