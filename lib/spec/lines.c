/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/lines.h"

#include <stdlib.h>

#define SEPARATORS " \t,;\""
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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
	lines.file = fopen(lines.path, "re");
	if (lines.file == NULL)
		return WEIR_REFUSE(given, reader->err, "cannot open %.600s: %s", lines.path,
				   strerror(errno));

	int rc = read(&lines, reader->job);

	fclose(lines.file);
	return rc;
}

/* Reads a line into `text`, without its comment. Returns as weir_lines_next() does. */
static int read_line(struct weir_lines *lines)
{
	bool in_comment = false;
	size_t length = 0;
	int c;

	lines->number++;
	while ((c = getc(lines->file)) != EOF && c != '\n' && c != '\r') {
		if (c == '\0')
			return WEIR_REFUSE_LINE(lines, lines->number,
						"this is not plain text; save it as UTF-8");
		if (!in_comment && c == '/' && length > 0 && lines->text[length - 1] == '/') {
			in_comment = true;
			length--;
		}
		in_comment |= c == '#';
		if (in_comment)
			continue;
		if (length == WEIR_LINE_BYTES - 1)
			return WEIR_REFUSE_LINE(lines, lines->number,
						"a line has at most %d characters",
						WEIR_LINE_BYTES - 1);
		lines->text[length++] = (char)c;
	}
	lines->text[length] = '\0';
	if (ferror(lines->file))
		return WEIR_FAIL(lines->err, EINVAL, "cannot read %.600s: %s", lines->path,
				 strerror(errno));
	if (c == '\r') {
		const int next = getc(lines->file);

		if (next != '\n')
			ungetc(next, lines->file);
	}
	return c != EOF || length > 0;
}

int weir_lines_next(struct weir_lines *lines)
{
	int rc;

	while ((rc = read_line(lines)) > 0) {
		lines->rest = lines->text;
		if (strncmp(lines->rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
			lines->rest += strlen(BYTE_ORDER_MARK);
		if (lines->rest[strspn(lines->rest, SEPARATORS)] != '\0')
			break;
	}
	return rc;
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
