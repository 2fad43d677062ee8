/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/error.h"

#include <glib.h>
#include <stdarg.h>
#include <stdio.h>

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
	g_strlcat(err->text, ": ", sizeof(err->text));
	g_strlcat(err->text, cause.text, sizeof(err->text));
}
