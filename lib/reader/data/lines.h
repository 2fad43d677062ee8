/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The data files that a profile names, read as lines of words. It takes them as editors and
 * spreadsheets save them: with blank lines, comments after # or //, and commas, semicolons or
 * quotes between words. Private to lib/reader.
 */
#pragma once

#include "base/array.h"
#include "reader/profile_reader.h"

struct weir_lines {
	char *path;
	char *text;
	unsigned int number; /* of the present line */
	char *rest; /* of the present line */
	char *unread; /* the lines after it, or NULL */
	struct weir_error *err;
};

/* Opens the file that the job's `key` names, and has `read` read it. */
int weir_lines_read(const struct weir_job_reader *reader, const char *key,
		    int (*read)(struct weir_lines *lines, const struct weir_job_reader *reader));
/* The same in steps. Call weir_lines_close() even if opening fails. */
int weir_lines_open(struct weir_lines *lines, const struct weir_job_reader *reader,
		    const char *key);
void weir_lines_close(struct weir_lines *lines);

/* Goes to the next line that has a word. Returns false at the end. */
bool weir_lines_next(struct weir_lines *lines);
/* The line's next word, or NULL. */
const char *weir_lines_word(struct weir_lines *lines);

/* As WEIR_FAIL(), with the file and the line's number before the text. */
#define WEIR_REFUSE_LINE(lines, line, ...) \
	(weir_error_set((lines)->err, __VA_ARGS__), \
	 weir_error_prefix((lines)->err, "%s:%u", (lines)->path, (line)), -EINVAL)
