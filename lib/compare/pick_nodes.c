/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * In a large lab, `nodes` is over 99% of a result, and jansson would take seconds and gigabytes to
 * parse it. A comparison needs only the few values there that a band names. So these are picked out
 * of the text, and the rest is cut from it before it is parsed.
 */
#include <glib.h>
#include <string.h>

#include "compare/compare_runs.h"

#define SPACE " \t\n"

struct scan {
	const struct weir_bands *bands;
	json_t *picked;
	GString *path; /* of the key that was last seen */
	GArray *starts; /* for each object that is open: where its keys begin in that path */
	unsigned int arrays; /* how many are open. Nothing in an array is a metric */
};

/* Returns the quote that closes the JSON string that starts at `at`, or the end of the text. */
static char *find_closing_quote(char *at)
{
	for (at++; *(at += strcspn(at, "\"\\")) == '\\'; at += at[1] != '\0' ? 2 : 1)
		continue;
	return at;
}

/* Notes the string between two quotes if it is a key. Returns false if a picked value is bad JSON.
 */
static bool read_string(struct scan *scan, const char *open, const char *close)
{
	const char *value = close + 1 + strspn(close + 1, SPACE);

	if (*value != ':' || scan->arrays > 0 || scan->starts->len == 0)
		return true;
	g_string_truncate(scan->path, g_array_index(scan->starts, gsize, scan->starts->len - 1));
	g_string_append_len(scan->path, open + 1, close - open - 1);
	value += 1 + strspn(value + 1, SPACE);
	if (*value == '{' || *value == '[' || *value == '"' ||
	    !g_str_has_prefix(scan->path->str, "nodes.") ||
	    !weir_bands_name(scan->bands, scan->path->str))
		return true;
	return json_object_set_new(
		       scan->picked, scan->path->str,
		       json_loadb(value, strcspn(value, ",}"), JSON_DECODE_ANY, NULL)) == 0;
}

/* Cuts out all but the line breaks, so that the parser's errors still name the right line. */
static void cut(char *from, const char *to)
{
	for (const char *at = from; (at = memchr(at, '\n', to - at)) != NULL; at++)
		*from++ = '\n';
	memmove(from, to, strlen(to) + 1);
}

json_t *weir_pick_nodes(char *text, const struct weir_bands *bands)
{
	g_autoptr(GString) path = g_string_new("");
	g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(gsize));
	struct scan scan = {bands, json_object(), path, starts, 0};
	char *nodes = NULL;

	/* Text that is not JSON is left whole, for the parser to refuse. */
	for (char *at = text; *(at += strcspn(at, "\"{}[]")) != '\0'; at++) {
		if (*at == '"') {
			const char *open = at;

			if (*(at = find_closing_quote(at)) == '\0' || !read_string(&scan, open, at))
				break;
		} else if (*at == '[' || *at == ']') {
			scan.arrays += *at == '[' ? 1 : -1;
		} else if (*at == '{' && scan.arrays == 0) {
			if (starts->len == 1 && strcmp(path->str, "nodes") == 0)
				nodes = at + 1;
			g_string_append(path, starts->len > 0 ? "." : "");
			g_array_append_val(starts, path->len);
		} else if (scan.arrays == 0 && starts->len > 0) {
			if (g_array_set_size(starts, starts->len - 1)->len == 1 && nodes != NULL) {
				cut(nodes, at);
				break;
			}
		}
	}
	return scan.picked;
}
