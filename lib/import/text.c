/* SPDX-License-Identifier: BSD-3-Clause */
#include "import/text.h"

#include <glib.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/text_file.h"
#include "text/escape.h"

/* The debug output of thousands of ranks fits. */
#define MAX_FILE_BYTES (256 << 20)

int weir_import_read(struct weir_import_file *file, const char *path, struct weir_error *err)
{
	const bool piped = strcmp(path, "-") == 0;
	FILE *in = piped ? stdin : fopen(path, "re");

	*file = (struct weir_import_file){.path = piped ? "standard input" : path};
	if (in == NULL)
		return WEIR_FAIL(err, EIO, "%s: %s", path, strerror(errno));

	const int rc = weir_text_read_log(in, MAX_FILE_BYTES, &file->text, err);

	if (!piped)
		fclose(in);
	if (rc < 0)
		weir_error_prefix(err, "%s", file->path);
	return rc;
}

void weir_import_free(struct weir_import *import)
{
	g_free(import->text);
	json_decref(import->baseline);
	json_decref(import->notes);
}

__attribute__((format(printf, 1, 0))) static char *format_escaped(const char *format, va_list args)
{
	g_autofree char *text = g_strdup_vprintf(format, args);

	return weir_text_escape(text);
}

void weir_import_note(struct weir_import *import, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *text = format_escaped(format, args);

	va_end(args);
	json_object_set_new(import->notes, text, json_null());
}

void weir_import_put_comment(FILE *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	g_autofree char *text = format_escaped(format, args);

	va_end(args);
	fprintf(out, "# %s\n", text);
}

static void put_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text != '\0'; text++) {
		if ((unsigned char)*text < ' ')
			fprintf(out, "\\x%02x", *text);
		else
			fprintf(out, "%s%c", *text == '"' || *text == '\\' ? "\\" : "", *text);
	}
	fputc('"', out);
}

void weir_import_put_value(FILE *out, json_t *value)
{
	const char *key;
	json_t *child;
	size_t index;

	if (json_is_string(value)) {
		put_string(out, json_string_value(value));
	} else if (json_is_object(value)) {
		fputc('{', out);
		json_object_foreach(value, key, child) {
			fprintf(out, " %s = ", key);
			weir_import_put_value(out, child);
			fputc(';', out);
		}
		fputs(" }", out);
	} else if (json_is_array(value)) {
		const bool groups = json_is_object(json_array_get(value, 0));

		fputc(groups ? '(' : '[', out);
		json_array_foreach(value, index, child) {
			fputs(index > 0 ? ", " : "", out);
			weir_import_put_value(out, child);
		}
		fputc(groups ? ')' : ']', out);
	} else {
		json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
	}
}

bool weir_import_number(const char *word, double *value)
{
	char *end;

	if (word == NULL || word[strspn(word, "+-.0123456789eE")] != '\0')
		return false;
	*value = strtod(word, &end);
	return end != word && *end == '\0' && isfinite(*value);
}

unsigned int weir_import_split(char *line, const char *separators, char **words, unsigned int room)
{
	unsigned int count = 0;
	char *rest;

	for (char *word = strtok_r(line, separators, &rest); word != NULL && count < room;
	     word = strtok_r(NULL, separators, &rest))
		words[count++] = word;
	return count;
}
