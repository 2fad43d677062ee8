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

json_t *weir_json_text(const char *format, ...)
{
	va_list args;

	va_start(args, format);

	char *text = g_strdup_vprintf(format, args);

	va_end(args);

	char *valid = g_utf8_make_valid(text, -1);
	json_t *string = json_string(valid);

	free(valid);
	free(text);
	return string;
}
