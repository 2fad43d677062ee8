/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pass over the text before libconfig sees it. Left alone, libconfig 1.5 wraps integers at 32
 * bits, reads "." as zero, joins two strings that lack a comma, drops all after an open comment,
 * and exits when asked to include a directory. It also refuses what the manual allows: a last
 * comma, and a list that mixes types.
 *
 * libconfig also compares each key of a group with all before it, which takes most of a minute for
 * a large lab's hosts. So each group is divided into parts, which syntax.c joins again.
 */
#include <ctype.h>
#include <glib.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config/syntax.h"

#define MAX_VALUES (1 << 20) /* in a file; each takes some 200 bytes once it is read */
#define MAX_KEYS 65536 /* in a group */
#define PART_KEYS 128

struct scanner {
	const char *at;
	GString *out;
	unsigned int line;
	char last; /* the first character of the last token */
	bool comma_held; /* written only once it is known not to end a list */
	char closers[WEIR_MAX_SETTING_DEPTH]; /* of the brackets that are open */
	unsigned int opened_at[WEIR_MAX_SETTING_DEPTH];
	unsigned int keys[WEIR_MAX_SETTING_DEPTH + 1]; /* so far, by depth */
	unsigned int depth;
	unsigned int values;
	struct weir_error *err;
};

static bool starts(const struct scanner *s, const char *prefix)
{
	return strncmp(s->at, prefix, strlen(prefix)) == 0;
}

static void copy(struct scanner *s, size_t length)
{
	g_string_append_len(s->out, s->at, (gssize)length);
	s->at += length;
}

/* Replaces white space or a comment by spaces, and keeps its line ends. */
static int scan_gap(struct scanner *s)
{
	const char *end = isspace((unsigned char)*s->at) ? s->at + 1 : strchrnul(s->at, '\n');

	if (starts(s, "/*")) {
		end = strstr(s->at + 2, "*/");
		if (end == NULL)
			return WEIR_FAIL(s->err, EINVAL, "this comment has no closing */");
		end += 2;
	}
	for (; s->at < end; s->at++) {
		g_string_append_c(s->out, *s->at == '\n' ? '\n' : ' ');
		s->line += *s->at == '\n';
	}
	return 0;
}

static bool in_list(const struct scanner *s)
{
	return s->depth > 0 && s->closers[s->depth - 1] != '}';
}

static int scan_string(struct scanner *s)
{
	const char *end = s->at + 1;

	if (strchr(in_list(s) ? "[(," : "=:", s->last) == NULL)
		return WEIR_FAIL(s->err, EINVAL, "%s is missing before this string",
				 in_list(s) ? "a comma" : "a key or its =");
	for (; *end != '"'; end++) {
		if (*end == '\0' || *end == '\n')
			return WEIR_FAIL(s->err, EINVAL, "a string has no closing quote");
		if (strncasecmp(end, "\\x00", 4) == 0)
			return WEIR_FAIL(s->err, EINVAL, "a string may not hold \\x00");
		end += *end == '\\' && (end[1] == '"' || end[1] == '\\');
	}
	copy(s, end + 1 - s->at);
	return 0;
}

static int scan_number(struct scanner *s)
{
	int length = (int)strspn(s->at, WEIR_NAME_CHARACTERS ".+%");
	bool hex = starts(s, "0x") || starts(s, "0X");
	char *end;

	errno = 0;

	long long integer = strtoll(s->at, &end, hex ? 16 : 10);

	if (end > s->at && end + strspn(end, "L") == s->at + length) {
		if (errno != 0)
			return WEIR_FAIL(s->err, EINVAL, "%.*s is too large", length, s->at);
		g_string_append_printf(s->out, "%lldL ", integer);
		s->at += length;
		return 0;
	}
	if (!isfinite(strtod(s->at, &end)) || end != s->at + length || hex)
		return WEIR_FAIL(s->err, EINVAL,
				 "%.*s is not a number; a value with a unit goes in double quotes",
				 length < 80 ? length : 80, s->at);
	copy(s, length);
	return 0;
}

static void close_part(struct scanner *s)
{
	if (s->keys[s->depth] > 0)
		g_string_append_c(s->out, '}');
}

static int scan_word(struct scanner *s)
{
	int length = (int)strspn(s->at, WEIR_NAME_CHARACTERS);
	bool is_value = in_list(s) || s->last == '=' || s->last == ':';
	bool is_bool = (length == 4 && strncasecmp(s->at, "true", 4) == 0) ||
		       (length == 5 && strncasecmp(s->at, "false", 5) == 0);

	if (is_value && !is_bool)
		return WEIR_FAIL(s->err, EINVAL,
				 "found %.*s where a value belongs; text goes in double quotes",
				 length < 80 ? length : 80, s->at);
	if (!is_value && s->keys[s->depth] % PART_KEYS == 0) {
		close_part(s);
		g_string_append_printf(s->out, " p%u={", s->keys[s->depth]);
	}
	if (!is_value && ++s->keys[s->depth] > MAX_KEYS)
		return WEIR_FAIL(s->err, EINVAL, "a group has at most %d keys", MAX_KEYS);
	copy(s, length);
	return 0;
}

/* An array becomes a list, whose items may differ in type. */
static int scan_opener(struct scanner *s)
{
	static const char openers[] = "{[(", closers[] = "}])";

	if (s->depth == WEIR_MAX_SETTING_DEPTH)
		return WEIR_FAIL(s->err, EINVAL, "brackets are nested too deeply: the limit is %d",
				 WEIR_MAX_SETTING_DEPTH);
	s->closers[s->depth] = closers[strchr(openers, *s->at) - openers];
	s->opened_at[s->depth++] = s->line;
	s->keys[s->depth] = 0;
	g_string_append_c(s->out, *s->at == '{' ? '{' : '(');
	s->at++;
	return 0;
}

static int scan_closer(struct scanner *s)
{
	if (s->depth == 0)
		return WEIR_FAIL(s->err, EINVAL, "this %c closes nothing", *s->at);
	close_part(s);
	s->depth--;
	if (*s->at != s->closers[s->depth])
		return WEIR_FAIL(s->err, EINVAL, "found %c, but what line %u opened needs %c",
				 *s->at, s->opened_at[s->depth], s->closers[s->depth]);
	g_string_append_c(s->out, *s->at == '}' ? '}' : ')');
	s->at++;
	return 0;
}

static int scan_token(struct scanner *s)
{
	unsigned char first = *s->at;

	if (s->comma_held && first != ']' && first != ')')
		g_string_append_c(s->out, ',');
	s->comma_held = first == ',';
	s->values += in_list(s) ? strchr(",])", first) == NULL : first == '=' || first == ':';
	if (s->values > MAX_VALUES)
		return WEIR_FAIL(s->err, EINVAL, "a file has at most %d values", MAX_VALUES);
	if (first == '"')
		return scan_string(s);
	if (isdigit(first) || strchr("+-.", first) != NULL)
		return scan_number(s);
	if (isalpha(first) || first == '*')
		return scan_word(s);
	if (strchr("{[(", first) != NULL)
		return scan_opener(s);
	if (strchr("}])", first) != NULL)
		return scan_closer(s);
	if (starts(s, "@include"))
		return WEIR_FAIL(s->err, EINVAL,
				 "@include is not supported; use --set to vary a file");
	if (first == '\'' || starts(s, "\u201c") || starts(s, "\u201d") || starts(s, "\u201e"))
		return WEIR_FAIL(s->err, EINVAL, "text goes in straight double quotes");
	if (strchr("=:;,", first) == NULL)
		return WEIR_FAIL(s->err, EINVAL,
				 isprint(first) ? "unexpected %c" : "unexpected byte 0x%02x",
				 first);
	if (!s->comma_held)
		g_string_append_c(s->out, (char)first);
	s->at++;
	return 0;
}

static int scan_all(struct scanner *s)
{
	while (*s->at != '\0') {
		const char first = *s->at;
		const bool is_gap = isspace((unsigned char)first) || first == '#' ||
				    starts(s, "//") || starts(s, "/*");

		if ((is_gap ? scan_gap(s) : scan_token(s)) < 0)
			return -EINVAL;
		if (!is_gap)
			s->last = first;
	}
	close_part(s);
	if (s->depth == 0)
		return 0;
	s->line = s->opened_at[s->depth - 1];
	return WEIR_FAIL(s->err, EINVAL, "what opens here has no closing %c",
			 s->closers[s->depth - 1]);
}

char *weir_scan(const char *text, unsigned int *line, struct weir_error *err)
{
	struct scanner s = {
		.at = text, .out = g_string_new(NULL), .line = 1, .last = ';', .err = err};
	const bool failed = scan_all(&s) < 0;

	if (failed)
		*line = s.line;
	return g_string_free(s.out, failed);
}
