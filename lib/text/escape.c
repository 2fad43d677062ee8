/* SPDX-License-Identifier: BSD-3-Clause */
#include "text/escape.h"

#include <glib.h>
#include <string.h>

/* Not g_markup_escape_text(): it writes controls as references, which XML 1.0 forbids. */
static char *escape(const char *text, bool for_markup)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *escaped = g_string_new(NULL);

	for (const char *at = valid; *at != '\0'; at += g_utf8_skip[(guchar)*at]) {
		const gunichar character = g_utf8_get_char(at);

		if (for_markup && strchr("<>&\"\t\n\r", *at) != NULL)
			g_string_append_printf(escaped, "&#%u;", character);
		else if (for_markup && (character == 0xfffe || character == 0xffff))
			g_string_append(escaped, "\ufffd"); /* XML forbids these two as well */
		else if (g_unichar_iscntrl(character))
			g_string_append_printf(escaped, "\\x%02x", character);
		else
			g_string_append_unichar(escaped, character);
	}

	return g_string_free(escaped, FALSE);
}

char *weir_text_escape(const char *text)
{
	return escape(text, false);
}

void weir_text_escape_in_place(char *text, size_t size)
{
	g_autofree char *escaped = weir_text_escape(text);
	const char *end;

	/* This finds the end of the last whole character that fits. */
	g_utf8_validate_len(escaped, strnlen(escaped, size - 1), &end);
	g_strlcpy(text, escaped, (size_t)(end - escaped) + 1);
}

static void put_escaped(const char *text, bool for_markup, FILE *out)
{
	g_autofree char *escaped = escape(text, for_markup);

	fputs(escaped, out);
}

void weir_put_text(const char *text, FILE *out)
{
	put_escaped(text, false, out);
}

void weir_put_markup_text(const char *text, FILE *out)
{
	put_escaped(text, true, out);
}

bool weir_text_is_plain(const char *text)
{
	for (const char *at = text; *at != '\0'; at++) {
		if (g_ascii_iscntrl(*at) && *at != '\t')
			return false;
	}
	return g_utf8_validate(text, -1, NULL);
}
