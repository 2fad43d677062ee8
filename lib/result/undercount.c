/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/undercount.h"

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "result/value.h"

void weir_undercount_add(json_t *result, const char *path, const char *const *keys,
			 const char *format, ...)
{
	json_t *names = keys != NULL ? json_array() : json_null();
	va_list args;

	for (; keys != NULL && *keys != NULL; keys++)
		json_array_append_new(names, json_string(*keys));
	va_start(args, format);
	json_array_append_new(json_object_get(result, "undercounts"),
			      json_pack("{s:s, s:o, s:o}", "path", path, "keys", names, "text",
					json_vsprintf(format, args)));
	va_end(args);
}

static bool lists(const json_t *keys, const char *key)
{
	const json_t *name;
	size_t index;

	json_array_foreach(keys, index, name) {
		if (strcmp(json_string_value(name) ?: "", key) == 0)
			return true;
	}
	return !json_is_array(keys);
}

const char *weir_undercount_cause(const json_t *result, const char *path)
{
	const json_t *undercounts = json_object_get(result, "undercounts"), *entry;
	size_t index;

	json_array_foreach(undercounts, index, entry) {
		const char *object = weir_result_text(entry, "path");
		const size_t length = strlen(object);

		if (strncmp(path, object, length) == 0 && path[length] == '.' &&
		    lists(json_object_get(entry, "keys"), path + length + 1))
			return weir_result_text(entry, "text");
	}
	return NULL;
}
