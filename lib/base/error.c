/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void weir_error_set(struct weir_error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
}

void weir_error_prefix(struct weir_error *err, const char *format, ...)
{
	const struct weir_error cause = *err;
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);

	size_t used = strlen(err->text);
	int room = (int)(sizeof(err->text) - used) - (int)sizeof(": ");

	if (room > 0)
		snprintf(err->text + used, sizeof(err->text) - used, ": %.*s", room, cause.text);
}
