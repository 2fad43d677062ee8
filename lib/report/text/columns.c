/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/columns.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "result/value.h"

json_t *weir_column_value(const json_t *row, const char *key)
{
	const char *dot = strchr(key, '.');

	if (dot == NULL)
		return json_object_get(row, key);

	const json_t *group = json_object_getn(row, key, dot - key);

	return json_is_array(group) ? json_array_get(group, strtoul(dot + 1, NULL, 10))
				    : json_object_get(group, dot + 1);
}

static void add_cell(struct weir_table *table, const json_t *row, const char *key)
{
	const json_t *value = weir_column_value(row, key);
	char text[WEIR_QUANTITY_BYTES];

	if (json_is_boolean(value))
		weir_table_add(table, "%s", json_is_true(value) ? "yes" : "no");
	else if (json_is_string(value))
		weir_table_add(table, "%s", json_string_value(value));
	else
		weir_table_add(table, "%s", weir_result_format(key, value, text));
}

void weir_columns_write_up_to(size_t most, json_t *rows, const char *title,
			      const struct weir_column *columns, unsigned int column_count,
			      FILE *out)
{
	const char *titles[WEIR_TABLE_MAX_COLUMNS] = {title};
	struct weir_table table = {.titles = titles, .column_count = title != NULL};
	const char *name;
	json_t *row;
	size_t shown = 0, index;

	assert(table.column_count + column_count <= WEIR_TABLE_MAX_COLUMNS);
	for (unsigned int i = 0; i < column_count; i++)
		titles[table.column_count++] = columns[i].title;
	json_object_foreach(title != NULL ? rows : NULL, name, row) {
		if (shown == most)
			break;
		shown++;
		weir_table_add(&table, "%s", name);
		for (unsigned int i = 0; i < column_count; i++)
			add_cell(&table, row, columns[i].key);
	}
	json_array_foreach(title == NULL ? rows : NULL, index, row) {
		for (unsigned int i = 0; i < column_count; i++)
			add_cell(&table, row, columns[i].key);
	}
	weir_table_finish(&table, out);
	weir_write_left_out(json_object_size(rows) - shown, "Rows", out);
}

void weir_columns_write(json_t *rows, const char *title, const struct weir_column *columns,
			unsigned int column_count, FILE *out)
{
	weir_columns_write_up_to(WEIR_MAX_ROWS, rows, title, columns, column_count, out);
}

void weir_write_left_out(size_t count, const char *what, FILE *out)
{
	if (count > 0)
		fprintf(out, "%s not shown: %zu. --json has them all.\n\n", what, count);
}
