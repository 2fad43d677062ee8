/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/note.h"

#include <glib.h>

#include "text/json_text.h"

void weir_tune_note(json_t *notes, const char *format, ...)
{
	const json_t *earlier;
	size_t index;
	va_list args;

	va_start(args, format);

	g_autofree char *text = g_strdup_vprintf(format, args);

	va_end(args);

	json_auto_t *note = weir_json_text("%s", text);

	json_array_foreach(notes, index, earlier) {
		if (json_equal(earlier, note))
			return;
	}
	json_array_append(notes, note);
}
