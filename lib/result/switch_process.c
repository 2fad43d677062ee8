/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/switch_process.h"

#include <glib.h>
#include <string.h>

#include "reader/changes.h"
#include "result/flat.h"
#include "result/put.h"

/* Gives the group `ours`, whose keys' paths begin with `prefix`, the switch keys of `theirs`. */
static void take_switch_keys(json_t *ours, json_t *theirs, const char *prefix)
{
	json_auto_t *keys = json_copy(ours);
	const char *key;
	json_t *value;

	json_object_update(keys, theirs);
	json_object_foreach(keys, key, value) {
		g_autofree char *path = g_strconcat(prefix, key, ".", NULL);
		const bool switch_decides = weir_lab_find_process_key(path)->switch_decides;
		json_t *own = json_object_get(ours, key), *other = json_object_get(theirs, key);

		if (switch_decides && other != NULL) {
			json_object_set(ours, key, other);
		} else if (switch_decides) {
			json_object_del(ours, key);
		} else if (json_is_object(value)) {
			json_auto_t *group = own != NULL ? json_copy(own) : json_object();

			take_switch_keys(group, other, path);
			if (own != NULL || json_object_size(group) > 0)
				json_object_set(ours, key, group);
		}
	}
}

/* Adds the switch's value, or null, for each path at which the two labs differ. */
static void put_differences(json_t *differences, json_t *ours, json_t *theirs)
{
	json_auto_t *flat_ours = weir_flat_lab(ours), *flat_theirs = weir_flat_lab(theirs);
	json_auto_t *pairs = json_object();
	const char *path;
	json_t *pair;

	weir_flat_differences(pairs, "own", flat_ours, flat_theirs);
	json_object_foreach(pairs, path, pair) {
		if (!weir_lab_find_process_key(path)->each_decides)
			json_object_set(differences, path, json_object_get(pair, "value"));
	}
}

void weir_switch_process_describe(json_t *result, json_t *said)
{
	json_t *ours = json_object_get(result, "lab"), *theirs = json_object_get(said, "lab");
	json_t *description = weir_put(result, "switch", json_copy(said));

	json_object_del(description, "lab");
	put_differences(weir_put_object(description, "settings"), ours, theirs);
	take_switch_keys(weir_put(result, "lab", json_copy(ours)), theirs, "");
}

/* Whether "PATH=VALUE" sets `path`, or a group or a list that has it. */
static bool sets(const char *override, const char *path)
{
	override += strspn(override, " \t");

	const size_t length = strcspn(override, "= \t");

	return strncmp(path, override, length) == 0 &&
	       (path[length] == '\0' || path[length] == '.');
}

int weir_switch_process_check(const json_t *result, const char *const *overrides,
			      unsigned int override_count, struct weir_error *err)
{
	json_t *differences = json_object_get(json_object_get(result, "switch"), "settings"),
	       *value;
	const char *path;

	json_object_foreach(differences, path, value) {
		if (!weir_lab_find_process_key(path)->switch_decides)
			continue;
		for (unsigned int i = 0; i < override_count; i++) {
			if (sets(overrides[i], path))
				return WEIR_FAIL(
					err, EINVAL,
					"%s is a setting of the switch, which runs with %s "
					"value; give it to weir switch or weir ctl set, or use "
					"weir run",
					path, json_is_null(value) ? "no such" : "another");
		}
	}
	return 0;
}
