/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/text_file.h"

#include <iconv.h>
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

static bool is_utf16(const char *text, size_t length)
{
	return length >= 2 &&
	       (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
}

static size_t narrow_ascii(char *text, size_t length)
{
	const size_t low = text[0] == '\xfe', count = length / 2 - 1;
	const char *units = text + 2;

	for (size_t i = 0; i < count; i++) {
		if (units[2 * i + !low] != '\0' || (uint8_t)units[2 * i + low] > 0x7f)
			return length;
	}
	for (size_t i = 0; i < count; i++)
		text[i] = units[2 * i + low];
	return count;
}

/* Copies one character, or its plain form, and returns how many bytes it had. */
static size_t tidy_one(const char *from, size_t left, char **to)
{
	/* Files that were joined have a byte order mark each. */
	static const char *const forms[][2] = {
		{"\r\n", "\n"},	 {"\r", "\n"},	  {"\ufeff", ""},  {"\u200b", ""},
		{"\u00a0", " "}, {"\u2007", " "}, {"\u2009", " "}, {"\u202f", " "},
	};
	const bool is_usual = *from != '\r' && (uint8_t)*from <= 0x7f;

	for (size_t i = 0; !is_usual && i < WEIR_DIM(forms); i++) {
		const size_t bytes = strlen(forms[i][0]);

		if (bytes <= left && memcmp(from, forms[i][0], bytes) == 0) {
			*to = mempcpy(*to, forms[i][1], strlen(forms[i][1]));
			return bytes;
		}
	}
	*(*to)++ = *from;
	return 1;
}

size_t weir_text_tidy(char *text, size_t length)
{
	char *to = text;

	if (is_utf16(text, length) && length % 2 == 0)
		length = narrow_ascii(text, length);
	for (size_t at = 0; at < length;)
		at += tidy_one(text + at, length - at, &to);
	return (size_t)(to - text);
}

static int refuse_binary(struct weir_error *err)
{
	return WEIR_FAIL(err, EINVAL, "this is not a text file; if it is one, save it as UTF-8");
}

static int refuse_size(size_t max_bytes, struct weir_error *err)
{
	return WEIR_FAIL(err, EFBIG, "it is larger than %zu MiB", max_bytes >> 20);
}

/* A pipe does not tell its size. */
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

/* What PowerShell's redirection writes. */
static int decode_utf16(struct bytes *bytes, struct weir_error *err)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = 2 * bytes->length;

	if ((intptr_t)converter == -1)
		return WEIR_FAIL(err, EINVAL, "it is UTF-16; save it as UTF-8");

	char *decoded = calloc(room + 1, 1), *from = bytes->at, *to = decoded;
	const bool bad = decoded != NULL &&
			 iconv(converter, &from, &bytes->length, &to, &room) == SIZE_MAX &&
			 errno == EILSEQ;

	iconv_close(converter);
	free(bytes->at);
	bytes->at = decoded;
	if (decoded == NULL)
		return WEIR_NO_MEMORY(err);
	bytes->length = (size_t)(to - decoded);
	return bad ? WEIR_FAIL(err, EINVAL, "it starts as UTF-16, but is not") : 0;
}

/* `digest` may be NULL. */
static int read_text(FILE *in, size_t max_bytes, bool is_log, char **text,
		     struct weir_digest *digest, struct weir_error *err)
{
	struct bytes bytes = {.at = strdup("")};
	int rc = bytes.at != NULL ? read_stream(in, max_bytes, &bytes, err) : WEIR_NO_MEMORY(err);

	if (rc == 0 && digest != NULL && weir_digest_bytes(bytes.at, bytes.length, digest) != 0)
		rc = WEIR_NO_MEMORY(err);
	if (rc == 0 && is_utf16(bytes.at, bytes.length))
		rc = decode_utf16(&bytes, err);
	*text = bytes.at;
	if (rc != 0)
		return rc;
	while (is_log && bytes.length > 0 && bytes.at[bytes.length - 1] == '\0')
		bytes.length--;
	if (strlen(bytes.at) < bytes.length)
		return refuse_binary(err);
	bytes.at[weir_text_tidy(bytes.at, bytes.length)] = '\0';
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
