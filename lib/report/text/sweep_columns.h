/* SPDX-License-Identifier: BSD-3-Clause */
/* The columns of a sweep's table, for a terminal or a page. Its rows are the sweep's points. */
#pragma once

#include <glib.h>

#include "report/text/columns.h"

/* Each swept path, the verdict, and the chief metrics, whose keys are "metrics.PATH". */
struct weir_sweep_columns {
	unsigned int count;
	unsigned int first_metric;
	struct weir_column at[WEIR_TABLE_MAX_COLUMNS];
	GStringChunk *texts; /* their titles and keys, for the caller to free */
};

struct weir_sweep_columns weir_sweep_columns(const json_t *sweep);

/* Takes over both texts. */
typedef void weir_sweep_figure_fn(void *context, char *title, char *key);
/*
 * Gives `take` a column for each of the chief metrics, of the first `most_jobs` jobs that have it.
 * Returns whether any job was left out.
 */
bool weir_sweep_figures(const json_t *sweep, unsigned int most_jobs, weir_sweep_figure_fn *take,
			void *context);

/*
 * If the table has no room for all jobs: new rows, one for each job at each point, and their
 * columns in `of_jobs`, whose texts are those of `swept`. Otherwise NULL.
 */
json_t *weir_sweep_job_rows(const json_t *sweep, const struct weir_sweep_columns *swept,
			    struct weir_sweep_columns *of_jobs);
