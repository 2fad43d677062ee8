/* SPDX-License-Identifier: BSD-3-Clause */
/* Text for terminals: tables with aligned columns, in which users' text stays text. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#define WEIR_TABLE_MAX_COLUMNS 24

/* The caller sets the first two fields, and the rest start as zeros. */
struct weir_table {
	const char *const *titles; /* a column is aligned right if its title starts with '>' */
	unsigned int column_count;
	GPtrArray *cells; /* row by row; NULL until there is one */
	GStringChunk *texts; /* what they point to. Equal cells share one copy */
};

/* An empty table with the titles in an array. */
#define WEIR_TABLE(array) \
	((struct weir_table){.titles = (array), .column_count = sizeof(array) / sizeof((array)[0])})

/* Adds the next cell, row by row. */
void weir_table_add(struct weir_table *table, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/*
 * Writes the table and a blank line, and frees the cells. A column in which every cell is empty is
 * left out, and a table without rows writes nothing.
 */
void weir_table_finish(struct weir_table *table, FILE *out);
