/* SPDX-License-Identifier: BSD-3-Clause */
/* Tables whose rows are JSON objects, and whose columns are keys of them. */
#pragma once

#include <jansson.h>

#include "text/table.h"

#define WEIR_MAX_ROWS 24

struct weir_column {
	const char *title; /* as in struct weir_table */
	const char *key; /* "KEY", "GROUP.KEY" or "ARRAY.INDEX" */
};

/* What a column's key names in a row, or NULL. */
json_t *weir_column_value(const json_t *row, const char *key);

/*
 * Writes a table of values in their keys' units, without the columns that no row has. If `rows` is
 * an object, its first WEIR_MAX_ROWS members are shown, with their names under `title`. If it is an
 * array, all its items are, and `title` is NULL.
 */
void weir_columns_write(json_t *rows, const char *title, const struct weir_column *columns,
			unsigned int column_count, FILE *out);
/* The same, with another limit on an object's members. */
void weir_columns_write_up_to(size_t most, json_t *rows, const char *title,
			      const struct weir_column *columns, unsigned int column_count,
			      FILE *out);

/* Says, if any were, how many of `what` a table left out. */
void weir_write_left_out(size_t count, const char *what, FILE *out);
