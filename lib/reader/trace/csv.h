/* SPDX-License-Identifier: BSD-3-Clause */
/* Lines of cells under a header, parted by commas, semicolons or tabs. */
#pragma once

#include "reader/data/lines.h"

#define WEIR_CSV_MAX_WANTED 8

struct weir_csv {
	char separator;
	unsigned int wanted;
	int columns[WEIR_CSV_MAX_WANTED]; /* of each wanted name; -1 if the header lacks it */
};

/*
 * If the present line has names[0], in either case, takes it as the header and returns true.
 * `names` ends with NULL.
 */
bool weir_csv_header(struct weir_csv *csv, const struct weir_lines *lines,
		     const char *const *names);
/* Cuts up the present line. cells[i] is under names[i], and is empty if there is no such cell. */
void weir_csv_row(const struct weir_csv *csv, struct weir_lines *lines, const char **cells);

/* Reads a whole number, also as "9e3" or "500.0". An error names the line and `what`. */
int weir_lines_number(const struct weir_lines *lines, const char *what, const char *text,
		      uint64_t min, uint64_t max, uint64_t *value);
