/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/lines.h"

#include <stdlib.h>

#include "base/text_file.h"

#define SEPARATORS " \t,;\""
#define MAX_DATA_BYTES (256 << 20)

int weir_job_file_path(const struct weir_job_reader *reader, const char *key, char path[PATH_MAX])
{
	const struct weir_setting *given = weir_job_given(reader, key);
	const char *slash = strrchr(reader->path, '/');

	if (given->text == NULL || given->text[0] == '\0')
		return weir_setting_reject(given, reader->err, "the path of a file");

	const int folder_bytes =
		slash != NULL && given->text[0] != '/' ? (int)(slash + 1 - reader->path) : 0;

	if (snprintf(path, PATH_MAX, "%.*s%s", folder_bytes, reader->path, given->text) >= PATH_MAX)
		return WEIR_REFUSE(given, reader->err, "the path is too long");
	return 0;
}

int weir_lines_read(const struct weir_job_reader *reader, const char *key,
		    int (*read)(struct weir_lines *lines, struct weir_job_spec *job))
{
	const struct weir_setting *given = weir_job_given(reader, key);
	struct weir_lines lines = {.err = reader->err};

	if (weir_job_file_path(reader, key, lines.path) < 0)
		return -EINVAL;

	char *text;
	int rc = weir_text_read_digested(lines.path, MAX_DATA_BYTES, &text,
					 &reader->job->data_digest, reader->err);

	if (rc == 0) {
		lines.unread = text;
		rc = read(&lines, reader->job);
	} else {
		weir_error_prefix(reader->err, "cannot read %.600s", lines.path);
		weir_setting_locate(given, reader->err);
	}
	free(text);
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

void *weir_array_extend(void *array, uint32_t count, size_t item_bytes)
{
	/* It doubles, so it is full when the count is a power of two. */
	return (count & (count - 1)) != 0 ? array
					  : reallocarray(array, 2 * (size_t)count + 1, item_bytes);
}
