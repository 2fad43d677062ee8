/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/text_file.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"

struct bytes {
	char *at; /* a NUL follows them */
	size_t length;
};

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
	const bool is_usual = *from != '\r' && (uint8_t)*from <= 0x7f;

	for (size_t i = 0; !is_usual && i < WEIR_DIM(replacements); i++) {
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

	while (*text != '\0')
		text += normalize_character(text, &to);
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

/* The buffer grows as it fills, since a pipe does not tell its size. */
static int read_stream(FILE *in, size_t max_bytes, struct bytes *bytes, struct weir_error *err)
{
	struct stat status;

	if (fstat(fileno(in), &status) == 0 && status.st_size > (off_t)max_bytes)
		return refuse_size(max_bytes, err);
	for (size_t room = BUFSIZ; !feof(in);
	     room = room < max_bytes / 2 ? 2 * room : max_bytes + 1) {
		char *grown = realloc(bytes->at, room + 1);

		if (grown == NULL)
			return WEIR_NO_MEMORY(err);
		bytes->at = grown;
		bytes->length += fread(grown + bytes->length, 1, room - bytes->length, in);
		grown[bytes->length] = '\0';
		if (ferror(in))
			return WEIR_FAIL(err, EIO, "%s", strerror(errno));
		if (bytes->length > 0 && grown[0] == '\0')
			return refuse_binary(err);
		if (bytes->length > max_bytes)
			return refuse_size(max_bytes, err);
	}
	return 0;
}

/* PowerShell's redirection writes UTF-16. The converter takes the byte order from the mark. */
static int convert_utf16(struct bytes *bytes, struct weir_error *err)
{
	gsize used; /* asking for this lets a log end in the middle of a character */
	char *utf8 = g_convert(bytes->at, (gssize)bytes->length, "UTF-8", "UTF-16", &used,
			       &bytes->length, NULL);

	free(bytes->at);
	bytes->at = utf8;
	return utf8 != NULL ? 0 : WEIR_FAIL(err, EINVAL, "it starts as UTF-16, but is not");
}

/* `digest` may be NULL. */
static int read_text(FILE *in, size_t max_bytes, bool is_log, char **text,
		     struct weir_digest *digest, struct weir_error *err)
{
	struct bytes bytes = {.at = strdup("")};
	int rc = bytes.at != NULL ? read_stream(in, max_bytes, &bytes, err) : WEIR_NO_MEMORY(err);

	if (rc == 0 && digest != NULL && weir_digest_bytes(bytes.at, bytes.length, digest) != 0)
		rc = WEIR_NO_MEMORY(err);
	if (rc == 0 && weir_text_is_utf16(bytes.at, bytes.length))
		rc = convert_utf16(&bytes, err);
	*text = bytes.at;
	if (rc != 0)
		return rc;
	while (is_log && bytes.length > 0 && bytes.at[bytes.length - 1] == '\0')
		bytes.length--;
	if (strlen(bytes.at) < bytes.length)
		return refuse_binary(err);
	weir_text_normalize(bytes.at);
	return 0;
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
