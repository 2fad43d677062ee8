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

bool weir_lines_next(struct weir_lines *lines)
{
	do {
		lines->number++;
		if (lines->unread == NULL || lines->unread[0] == '\0')
			return false;
		lines->rest = strsep(&lines->unread, "\n");

		char *slashes = strstr(lines->rest, "//");

		if (slashes != NULL)
			*slashes = '\0';
		lines->rest[strcspn(lines->rest, "#")] = '\0';
	} while (lines->rest[strspn(lines->rest, SEPARATORS)] == '\0');
	return true;
}

const char *weir_lines_word(struct weir_lines *lines)
{
	return strtok_r(lines->rest, SEPARATORS, &lines->rest);
}
