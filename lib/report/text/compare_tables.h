/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of a comparison. The terminal and the page show the same rows and columns. */
#pragma once

#include "report/text/columns.h"

#define WEIR_METRIC_COLUMNS 6

extern const struct weir_column weir_metric_columns[WEIR_METRIC_COLUMNS], weir_setting_columns[2];

/* A new row for those columns, from an entry of a comparison's `metrics`. */
json_t *weir_metric_row(const json_t *metric);
bool weir_metric_has_moved(const json_t *metric);
/* A new object with a row for each of a comparison's `differences`. */
json_t *weir_setting_rows(const json_t *body);
