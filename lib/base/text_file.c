/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/text_file.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"

bool weir_text_is_utf16(const char *bytes, size_t length)
{
	return length >= 2 &&
	       (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0);
}

/* Copies the first character of `from`, or its replacement. Returns how many bytes it read. */
static size_t normalize_character(const char *from, char **to)
{
	/* A byte order mark may be anywhere: files that were joined bring one each. */
	static const char *const replacements[][2] = {
		{"\r\n", "\n"},	 {"\r", "\n"},	  {"\ufeff", ""},  {"\u200b", ""},
		{"\u00a0", " "}, {"\u2007", " "}, {"\u2009", " "}, {"\u202f", " "},
	};

	for (size_t i = 0; i < WEIR_DIM(replacements); i++) {
		if (g_str_has_prefix(from, replacements[i][0])) {
			*to = mempcpy(*to, replacements[i][1], strlen(replacements[i][1]));
			return strlen(replacements[i][0]);
		}
	}
	*(*to)++ = *from;
	return 1;
}

void weir_text_normalize(char *text)
{
	char *to = text;

	while (*text != '\0') {
		/* Only these bytes begin a character that is replaced. */
		const size_t plain = strcspn(text, "\r\xc2\xe2\xef");

		to = (char *)memmove(to, text, plain) + plain;
		text += plain;
		if (*text != '\0')
			text += normalize_character(text, &to);
	}
	*to = '\0';
}

static int refuse_binary(struct weir_error *err)
{
	return WEIR_FAIL(err, EINVAL, "this is not a text file; if it is one, save it as UTF-8");
}

static int refuse_size(size_t max_bytes, struct weir_error *err)
{
	return WEIR_FAIL(err, EFBIG, "it is larger than %zu MiB", max_bytes >> 20);
}

static int read_stream(FILE *in, size_t max_bytes, GString *bytes, struct weir_error *err)
{
	struct stat status;
	char block[BUFSIZ];

	if (fstat(fileno(in), &status) == 0 && status.st_size > (off_t)max_bytes)
		return refuse_size(max_bytes, err);
	while (!feof(in)) {
		g_string_append_len(bytes, block, (gssize)fread(block, 1, sizeof(block), in));
		if (ferror(in))
			return WEIR_FAIL(err, EIO, "%s", strerror(errno));
		if (bytes->len > 0 && bytes->str[0] == '\0')
			return refuse_binary(err);
		if (bytes->len > max_bytes)
			return refuse_size(max_bytes, err);
	}
	return 0;
}

/* PowerShell's redirection writes UTF-16. The converter takes the byte order from the mark. */
static int convert_utf16(char **text, size_t *length, struct weir_error *err)
{
	gsize used; /* asking for this lets a log end in the middle of a character */
	char *utf8 = g_convert(*text, (gssize)*length, "UTF-8", "UTF-16", &used, length, NULL);

	free(*text);
	*text = utf8;
	return utf8 != NULL ? 0 : WEIR_FAIL(err, EINVAL, "it starts as UTF-16, but is not");
}

/* *text has a NUL after its `length` bytes. */
static int decode(char **text, size_t length, bool is_log, struct weir_error *err)
{
	if (weir_text_is_utf16(*text, length) && convert_utf16(text, &length, err) != 0)
		return -EINVAL;
	while (is_log && length > 0 && (*text)[length - 1] == '\0')
		length--;
	if (strlen(*text) < length)
		return refuse_binary(err);
	weir_text_normalize(*text);
	return 0;
}

int weir_text_read_bytes(const char *bytes, size_t length, char **text, struct weir_error *err)
{
	*text = g_string_free(g_string_new_len(bytes, (gssize)length), FALSE);
	return decode(text, length, false, err);
}

/* `digest` may be NULL. */
static int read_text(FILE *in, size_t max_bytes, bool is_log, char **text,
		     struct weir_digest *digest, struct weir_error *err)
{
	GString *bytes = g_string_new(NULL);
	const int rc = read_stream(in, max_bytes, bytes, err);
	const size_t length = bytes->len;

	*text = g_string_free(bytes, FALSE);
	if (rc == 0 && digest != NULL)
		weir_digest_bytes(*text, length, digest);
	return rc ?: decode(text, length, is_log, err);
}

int weir_text_read_log(FILE *in, size_t max_bytes, char **text, struct weir_error *err)
{
	return read_text(in, max_bytes, true, text, NULL, err);
}

int weir_text_read_file(const char *path, size_t max_bytes, char **text, struct weir_error *err)
{
	return weir_text_read_digested(path, max_bytes, text, NULL, err);
}

int weir_text_read_digested(const char *path, size_t max_bytes, char **text,
			    struct weir_digest *digest, struct weir_error *err)
{
	FILE *in = fopen(path, "re");

	*text = NULL;
	if (in == NULL)
		return WEIR_FAIL(err, EIO, "%s", strerror(errno));

	const int rc = read_text(in, max_bytes, false, text, digest, err);

	fclose(in);
	return rc;
}
