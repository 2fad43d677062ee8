/* SPDX-License-Identifier: BSD-3-Clause */
#include "text/json_text.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* RFC 3629: no overlong form, no surrogate, and nothing past U+10FFFF. */
size_t weir_utf8_decode(const char *text, uint32_t *character)
{
	static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
	const unsigned char *bytes = (const unsigned char *)text;

	*character = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;

	const size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);

	*character &= 0x7fU >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (bytes[i] & 0x3f);
	}
	if (*character < least[length] || *character > 0x10ffff ||
	    (*character >= 0xd800 && *character <= 0xdfff))
		return 0;
	return length;
}

char *weir_text_close(FILE *stream, char **text)
{
	const bool failed = ferror(stream) != 0;

	if (fclose(stream) == 0 && !failed)
		return *text;
	free(*text);
	return NULL;
}

static json_t *mend(const char *text)
{
	char *mended = calloc(strlen(text) + 1, strlen(WEIR_REPLACEMENT_CHARACTER));
	char *end = mended;

	if (mended == NULL)
		return NULL;
	while (*text != '\0') {
		uint32_t character;
		const size_t length = weir_utf8_decode(text, &character);

		end = length > 0 ? mempcpy(end, text, length)
				 : stpcpy(end, WEIR_REPLACEMENT_CHARACTER);
		text += length ?: 1;
	}

	json_t *string = json_string(mended);

	free(mended);
	return string;
}

json_t *weir_json_text(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);

	const int length = vasprintf(&text, format, args);

	va_end(args);
	if (length < 0)
		return NULL;

	json_t *string = mend(text);

	free(text);
	return string;
}

/* XML 1.0 has no way to write most control characters. */
void weir_put_markup_text(const char *text, FILE *out)
{
	while (*text != '\0') {
		uint32_t code;
		const size_t length = weir_utf8_decode(text, &code);

		if (length == 0 || code == 0xfffe || code == 0xffff)
			fputs(WEIR_REPLACEMENT_CHARACTER, out);
		else if (length == 1 && strchr("<>&\"\t\n\r", (int)code) != NULL)
			fprintf(out, "&#%u;", code);
		else if (code < ' ' || (code >= 0x7f && code <= 0x9f))
			fprintf(out, "\\x%02x", code);
		else
			fwrite(text, 1, length, out);
		text += length ?: 1;
	}
}
