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
