/* SPDX-License-Identifier: BSD-3-Clause */
#include "text/table.h"

#include <assert.h>
#include <glib.h>
#include <stdarg.h>

#include "text/escape.h"

#define GUTTER 2

static int text_width(const char *text)
{
	return (int)g_utf8_strlen(text, -1);
}

void weir_table_add(struct weir_table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *text = g_strdup_vprintf(format, args);
	/* Escaped now, so that columns are as wide as what is written. */
	g_autofree char *escaped = weir_text_escape(text);

	va_end(args);
	if (table->cells == NULL) {
		table->cells = g_ptr_array_new();
		table->texts = g_string_chunk_new(BUFSIZ);
	}
	g_ptr_array_add(table->cells, g_string_chunk_insert_const(table->texts, escaped));
}

static bool aligns_right(const struct weir_table *table, unsigned int column)
{
	return table->titles[column][0] == '>';
}

/* Row 0 holds the titles. */
static const char *cell(const struct weir_table *table, size_t row, unsigned int column)
{
	if (row == 0)
		return table->titles[column] + aligns_right(table, column);

	size_t index = (row - 1) * table->column_count + column;

	return index < table->cells->len ? table->cells->pdata[index] : "";
}

/* 0 for a column that has nothing but its title. */
static int column_width(const struct weir_table *table, size_t rows, unsigned int column)
{
	int title = text_width(cell(table, 0, column));
	int widest = 0;

	for (size_t row = 1; row <= rows; row++)
		widest = MAX(widest, text_width(cell(table, row, column)));
	return widest > 0 && title > widest ? title : widest;
}

static void write_row(const struct weir_table *table, size_t row, const int *widths, FILE *out)
{
	int owed = 0; /* padding is written only before text, so no line ends in it */

	for (unsigned int column = 0; column < table->column_count; column++) {
		const char *text = cell(table, row, column);
		int padding = widths[column] - text_width(text);
		int before = aligns_right(table, column) ? padding : 0;

		if (widths[column] == 0)
			continue;
		owed += before;
		if (text[0] != '\0') {
			fprintf(out, "%*s%s", owed, "", text);
			owed = 0;
		}
		owed += padding - before + GUTTER;
	}
	fputc('\n', out);
}

static void write_table(const struct weir_table *table, FILE *out)
{
	size_t rows = (table->cells->len + table->column_count - 1) / table->column_count;
	int widths[WEIR_TABLE_MAX_COLUMNS] = {0};

	for (unsigned int column = 0; column < table->column_count; column++)
		widths[column] = column_width(table, rows, column);
	for (size_t row = 0; row <= rows; row++)
		write_row(table, row, widths, out);
	fputc('\n', out);
}

void weir_table_finish(struct weir_table *table, FILE *out)
{

	assert(table->column_count > 0 && table->column_count <= WEIR_TABLE_MAX_COLUMNS);
	if (table->cells == NULL)
		return;
	write_table(table, out);
	g_ptr_array_unref(table->cells);
	g_string_chunk_free(table->texts);
	*table = (struct weir_table){.titles = table->titles, .column_count = table->column_count};
}
