/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/trace/csv.h"

#include <inttypes.h>
#include <math.h>

/* Takes a cell off the front of a line, without its quotes and spaces. NULL after the last. */
static char *take_cell(char **rest, char separator)
{
	char *cell = *rest, *to = cell, *from = cell;
	bool is_quoted = false;

	if (cell == NULL)
		return NULL;
	for (; *from != '\0' && (is_quoted || *from != separator); from++) {
		if (*from == '"')
			is_quoted = !is_quoted;
		else
			*to++ = *from;
	}
	*rest = *from != '\0' ? from + 1 : NULL;
	*to = '\0';
	return g_strstrip(cell);
}

bool weir_csv_header(struct weir_csv *csv, const struct weir_lines *lines, const char *const *names)
{
	if (strcasestr(lines->rest, names[0]) == NULL)
		return false;

	g_autofree char *copy = g_strdup(lines->rest);
	struct weir_csv found = {.separator = copy[strcspn(copy, ",;\t")]};
	char *rest = copy, *cell;

	while (names[found.wanted] != NULL)
		found.columns[found.wanted++] = -1;
	for (int column = 0; (cell = take_cell(&rest, found.separator)) != NULL; column++) {
		for (unsigned int i = 0; i < found.wanted; i++) {
			if (strcasecmp(cell, names[i]) == 0)
				found.columns[i] = column;
		}
	}
	if (found.columns[0] >= 0)
		*csv = found;
	return found.columns[0] >= 0;
}

void weir_csv_row(const struct weir_csv *csv, struct weir_lines *lines, const char **cells)
{
	const char *cell;

	for (unsigned int i = 0; i < csv->wanted; i++)
		cells[i] = "";
	for (int column = 0; (cell = take_cell(&lines->rest, csv->separator)) != NULL; column++) {
		for (unsigned int i = 0; i < csv->wanted; i++) {
			if (csv->columns[i] == column)
				cells[i] = cell;
		}
	}
}

/* Much of the world writes seventeen thousand as 17.000. */
static bool has_thousands_point(const char *text)
{
	const char *point = strchr(text, '.');

	return point != NULL && point - text <= 3 && strcmp(point, ".000") == 0;
}

int weir_lines_number(const struct weir_lines *lines, const char *what, const char *text,
		      uint64_t min, uint64_t max, uint64_t *value)
{
	double real;
	const char *rest = text != NULL ? weir_value_number(text, &real) : NULL;

	*value = min;
	if (rest == NULL || *rest != '\0' || real < (double)min || real > (double)max ||
	    real != rint(real) || has_thousands_point(text))
		return WEIR_REFUSE_LINE(lines, lines->number,
					"%s needs a whole number from %" PRIu64 " to %" PRIu64
					", not \"%.40s\"",
					what, min, max, text ?: "");
	*value = (uint64_t)real;
	return 0;
}
