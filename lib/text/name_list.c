/* SPDX-License-Identifier: BSD-3-Clause */
#include "text/name_list.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "text/json_text.h"

static const char *name_at(const json_t *names, size_t index)
{
	return json_string_value(json_array_get(names, index)) ?: "";
}

/* The length of a name without the digits at its end. */
static size_t stem_bytes(const char *name)
{
	size_t bytes = strlen(name);

	while (bytes > 0 && isdigit((unsigned char)name[bytes - 1]))
		bytes--;
	return bytes;
}

static bool follows(const char *name, const char *next)
{
	const size_t stem = stem_bytes(name);

	return name[stem] != '\0' && stem_bytes(next) == stem && strncmp(name, next, stem) == 0 &&
	       strtoull(next + stem, NULL, 10) == strtoull(name + stem, NULL, 10) + 1;
}

void weir_names_write(const json_t *names, void (*put)(const char *text, FILE *out), FILE *out)
{
	for (size_t first = 0; first < json_array_size(names); first++) {
		size_t last = first;

		while (follows(name_at(names, last), name_at(names, last + 1)))
			last++;
		fputs(first > 0 ? ", " : "", out);
		put(name_at(names, first), out);
		if (last - first >= 2) {
			fputc('-', out);
			put(name_at(names, last), out);
			first = last;
		}
	}
}

static void put_plain(const char *text, FILE *out)
{
	fputs(text, out);
}

char *weir_names_text(const json_t *names)
{
	char *text = NULL;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);

	if (out == NULL)
		return NULL;
	weir_names_write(names, put_plain, out);
	return weir_text_close(out, &text);
}
