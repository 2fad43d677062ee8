/* SPDX-License-Identifier: BSD-3-Clause */
#include "config/value_list.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

static size_t value_length(const char *text)
{
	bool quoted = false;
	int depth = 0;
	size_t i = 0;

	for (; text[i] != '\0' && (text[i] != ',' || quoted || depth > 0); i++) {
		if (quoted && text[i] == '\\' && text[i + 1] != '\0')
			i++;
		else if (text[i] == '"')
			quoted = !quoted;
		else if (!quoted)
			depth +=
				(strchr("[({", text[i]) != NULL) - (strchr("])}", text[i]) != NULL);
	}
	return i;
}

int weir_value_list_split(const char *text, json_t *values, struct weir_error *err)
{
	for (const char *at = text;; at++) {
		const size_t length = value_length(at);
		g_autofree char *value = g_strndup(at, length);

		if (g_strstrip(value)[0] == '\0')
			return WEIR_FAIL(err, EINVAL, "\"%s\" has an empty value", text);
		if (json_array_append_new(values, json_string(value)) != 0)
			return WEIR_FAIL(err, EINVAL, "text must be UTF-8");
		at += length;
		if (*at == '\0')
			return 0;
	}
}
