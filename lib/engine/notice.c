/* SPDX-License-Identifier: BSD-3-Clause */
#include "engine/notice.h"

#include <stdarg.h>
#include <stdio.h>

void weir_notice(const struct weir_run_observer *observer, const char *format, ...)
{
	struct weir_error line;
	va_list args;

	va_start(args, format);
	vsnprintf(line.text, sizeof(line.text), format, args);
	va_end(args);
	if (observer->notice != NULL)
		observer->notice(observer->context, line.text);
}
