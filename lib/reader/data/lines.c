/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/data/lines.h"

#include "base/text_file.h"

#define SEPARATORS " \t,;\""
#define MAX_DATA_BYTES (256 << 20)

int weir_lines_open(struct weir_lines *lines, const struct weir_job_reader *reader, const char *key)
{
	const struct weir_setting *given = weir_job_given(reader, key);

	*lines = (struct weir_lines){.err = reader->err};
	if (weir_value_path(given, reader->path, &lines->path, reader->err) < 0)
		return -EINVAL;

	const int rc = weir_text_read_digested(lines->path, MAX_DATA_BYTES, &lines->text,
					       &reader->job->data_digest, reader->err);

	lines->unread = lines->text;
	if (rc < 0) {
		weir_error_prefix(reader->err, "cannot read %.600s", lines->path);
		weir_setting_locate(given, reader->err);
	}
	return rc;
}

void weir_lines_close(struct weir_lines *lines)
{
	g_free(lines->path);
	g_free(lines->text);
}

int weir_lines_read(const struct weir_job_reader *reader, const char *key,
		    int (*read)(struct weir_lines *lines, const struct weir_job_reader *reader))
{
	struct weir_lines lines;
	const int rc = weir_lines_open(&lines, reader, key) ?: read(&lines, reader);

	weir_lines_close(&lines);
	return rc;
}

/* A spreadsheet writes these for a cell that it could not compute. To skip one would lose a row. */
static bool is_spreadsheet_error(const char *text)
{
	static const char *const errors[] = {"#N/A",  "#DIV/0!", "#NAME?", "#NULL!",
					     "#NUM!", "#REF!",	 "#VALUE!"};

	for (size_t i = 0; i < G_N_ELEMENTS(errors); i++) {
		if (g_str_has_prefix(text, errors[i]))
			return true;
	}
	return false;
}

static void cut_comment(char *line)
{
	char *slashes = strstr(line, "//");

	if (slashes != NULL)
		*slashes = '\0';
	for (char *hash = line; (hash = strchr(hash, '#')) != NULL; hash++) {
		if (!is_spreadsheet_error(hash)) {
			*hash = '\0';
			return;
		}
	}
}

bool weir_lines_next(struct weir_lines *lines)
{
	do {
		lines->number++;
		if (lines->unread == NULL || lines->unread[0] == '\0')
			return false;
		lines->rest = strsep(&lines->unread, "\n");
		cut_comment(lines->rest);
	} while (lines->rest[strspn(lines->rest, SEPARATORS)] == '\0');
	return true;
}

const char *weir_lines_word(struct weir_lines *lines)
{
	return strtok_r(lines->rest, SEPARATORS, &lines->rest);
}
