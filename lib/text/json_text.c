/* SPDX-License-Identifier: BSD-3-Clause */
#include "text/json_text.h"

#include <glib.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

char *weir_text_close(FILE *stream, char **text)
{
	const bool failed = ferror(stream) != 0;

	if (fclose(stream) == 0 && !failed)
		return *text;
	free(*text);
	return NULL;
}

char *weir_text_render(weir_text_writer *write, json_t *json)
{
	char *text = NULL;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);

	if (out == NULL)
		return NULL;
	write(json, out);
	return weir_text_close(out, &text);
}

json_t *weir_json_text(const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *text = g_strdup_vprintf(format, args);
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	va_end(args);
	return json_string(valid);
}
