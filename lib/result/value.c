/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/value.h"

#include <fnmatch.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

#include "base/nearest.h"

/* jansson iterates only over objects that it may change, though iterating changes nothing. */
static const char *nearest_key(const json_t *object, const char *word)
{
	union {
		const json_t *given;
		json_t *iterable;
	} view = {.given = object};
	struct weir_nearest nearest = {.word = word};

	for (void *at = json_object_iter(view.iterable); at != NULL;
	     at = json_object_iter_next(view.iterable, at))
		weir_nearest_offer(&nearest, json_object_iter_key(at));
	return nearest.best;
}

/* `key` is the step of `path` that starts at `offset`, and `parent` lacks it. */
static int refuse_key(const json_t *parent, const char *path, int offset, const char *key,
		      struct weir_error *err)
{
	const char *nearest = nearest_key(parent, key);

	if (nearest == NULL)
		return WEIR_FAIL(err, ENOENT, "the result has no %.*s%s", offset, path, key);
	return WEIR_FAIL(err, ENOENT, "the result has no %.*s%s; the nearest key is %.*s%s", offset,
			 path, key, offset, path, nearest);
}

int weir_result_find(const json_t *result, const char *path, const json_t **value,
		     struct weir_error *err)
{
	g_autofree char *steps = g_strdup(path);

	*value = result;
	for (char *rest = steps; rest != NULL && !json_is_null(*value);) {
		const char *key = strsep(&rest, ".");
		const json_t *child = json_object_get(*value, key);

		if (child == NULL)
			return refuse_key(*value, path, (int)(key - steps), key, err);
		*value = child;
	}
	if (json_is_number(*value) || json_is_boolean(*value) || json_is_null(*value))
		return 0;
	if (json_object_size(*value) > 0)
		return WEIR_FAIL(err, EINVAL,
				 "%s is not a number, but a group of keys such as %s.%s", path,
				 path, nearest_key(*value, ""));
	return WEIR_FAIL(err, EINVAL, "%s is not a number", path);
}

double weir_result_number(const json_t *value)
{
	return json_is_true(value) ? 1 : json_number_value(value);
}

const char *weir_result_format(const char *key, const json_t *value, char text[WEIR_QUANTITY_BYTES])
{
	double number = json_number_value(value);

	if (value == NULL)
		return "";
	if (json_is_boolean(value))
		return json_is_true(value) ? "true" : "false";
	if (!json_is_number(value))
		return "-";
	if (g_str_has_suffix(key, "_s"))
		return weir_format_time(number, text);
	if (g_str_has_suffix(key, "_bps"))
		return weir_format_rate(number, text);
	/* A buffer or a collective is known by the size that it was given, which may be binary. */
	if (strcmp(key, "size_bytes") == 0)
		return weir_format_size(number, text);
	/* An MTU or a frame size is known by its number of bytes. */
	if (g_str_has_suffix(key, "_bytes") && strcmp(key, "mtu_bytes") != 0 &&
	    strcmp(key, "frame_bytes") != 0)
		return weir_format_decimal_size(number, text);
	if (json_is_integer(value))
		snprintf(text, WEIR_QUANTITY_BYTES, "%" JSON_INTEGER_FORMAT,
			 json_integer_value(value));
	else
		snprintf(text, WEIR_QUANTITY_BYTES, "%.4g", number);
	return text;
}

const char *weir_result_format_exact(const char *key, const json_t *value,
				     char text[WEIR_QUANTITY_BYTES])
{
	return weir_result_format(
		json_is_integer(value) && g_str_has_suffix(key, "_bytes") ? "" : key, value, text);
}

const char *weir_result_format_compared(const char *path, const json_t *value,
					const char *other_path, const json_t *other,
					char text[WEIR_COMPARED_BYTES])
{
	char left[WEIR_QUANTITY_BYTES], right[WEIR_QUANTITY_BYTES];

	snprintf(text, WEIR_COMPARED_BYTES, "%s%s%s", weir_result_format_exact(path, value, left),
		 other != NULL ? " against " : "",
		 other != NULL ? weir_result_format_exact(other_path, other, right) : "");
	return text;
}

const char *weir_result_format_expectation(const json_t *entry, char text[WEIR_COMPARED_BYTES])
{
	return weir_result_format_compared(
		weir_result_text(entry, "path"), json_object_get(entry, "value"),
		weir_result_text(entry, "other_path"), json_object_get(entry, "other_value"), text);
}

enum weir_meaning weir_result_meaning(const char *path)
{
	/* The first that fits decides. In FNM_EXTMATCH, @(a|b) is either, and +([!.]) is one name.
	 */
	static const struct {
		const char *pattern;
		enum weir_meaning meaning;
	} keys[] = {
		{"*.@(drops|lossless_drops|unplanned_drops|trimmed_drops|lost_frames)",
		 WEIR_MEANS_LOSS},
		{"*.drop_reasons.*", WEIR_MEANS_LOSS},
		{"*.?(i)crc_errors", WEIR_MEANS_CORRUPTION},
		{"*.peak_+([!.])_bytes", WEIR_MEANS_PEAK_DEPTH},
		{"*.@(ecn_marked|trimmed?(_?x)|pfc_?x|xoff_?x|cnp_?x)_frames",
		 WEIR_MEANS_CONGESTION},
		{"*.@(p9+([!.])|max|recovery|longest_gap)_s", WEIR_MEANS_WORST_TIME},
		{"*@(_s|completion_ratio)", WEIR_MEANS_TIME},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (fnmatch(keys[i].pattern, path, FNM_EXTMATCH) == 0)
			return keys[i].meaning;
	}
	return WEIR_MEANS_AMOUNT;
}

const char *weir_result_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text != NULL ? text : "";
}

double weir_result_real(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

json_int_t weir_result_count(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}
