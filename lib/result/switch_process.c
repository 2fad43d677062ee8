/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/switch_process.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "result/flat.h"
#include "result/value.h"
#include "text/escape.h"

/*
 * The groups and keys of a lab that mean nothing to a host, with all that is under them. These are
 * fnmatch()'s extended patterns: @(a|b) is either, +([^.]) is one name, and ?(.*) is any subkey.
 */
#define SWITCH_KEYS \
	"@(switches|fabric|classes.+([^.]).@(alpha|ecn|headroom|limit|reserve|xon|xon_offset)|" \
	"defaults.@(balance|buffer|cut_through|failover|mac_ageing|mac_entries|mode|watchdog))" \
	"?(.*)"
/* Those for which each process goes by its own lab alone. */
#define OWN_KEYS "@(hosts|tester|watch).*"

static bool matches(const char *pattern, const char *path)
{
	return fnmatch(pattern, path, FNM_EXTMATCH) == 0;
}

/* Gives the group `ours`, whose keys' paths begin with `prefix`, the switch keys of `theirs`. */
static int take_switch_keys(json_t *ours, json_t *theirs, const char *prefix)
{
	json_t *keys = json_copy(ours), *value;
	const char *key;
	int failed = keys == NULL || (theirs != NULL && json_object_update(keys, theirs) != 0);

	json_object_foreach(keys, key, value) {
		json_t *path = json_sprintf("%s%s.", prefix, key),
		       *other = json_object_get(theirs, key);

		if (path == NULL) {
			failed = 1;
		} else if (matches(SWITCH_KEYS, json_string_value(path))) {
			failed |= other != NULL ? json_object_set(ours, key, other)
						: json_object_del(ours, key);
		} else if (json_is_object(value)) {
			json_t *own = json_object_get(ours, key);
			json_t *group = own != NULL ? json_copy(own) : json_object();

			failed |= take_switch_keys(group, other, json_string_value(path));
			if (own != NULL || json_object_size(group) > 0)
				failed |= json_object_set(ours, key, group);
			json_decref(group);
		}
		json_decref(path);
	}
	json_decref(keys);
	return failed;
}

/* The switch's value, or null, for each path at which the two labs differ. NULL without memory. */
static json_t *list_differences(json_t *ours, json_t *theirs)
{
	json_t *flat_ours = weir_flat_lab(ours), *flat_theirs = weir_flat_lab(theirs);
	json_t *pairs = json_object(), *differences = json_object(), *pair;
	const char *path;
	int failed = flat_ours == NULL || flat_theirs == NULL ||
		     weir_flat_differences(pairs, "own", flat_ours, flat_theirs) != 0;

	json_object_foreach(pairs, path, pair) {
		if (!matches(OWN_KEYS, path))
			failed |=
				json_object_set(differences, path, json_object_get(pair, "value"));
	}
	json_decref(flat_ours);
	json_decref(flat_theirs);
	json_decref(pairs);
	if (!failed)
		return differences;
	json_decref(differences);
	return NULL;
}

int weir_switch_process_describe(json_t *result, json_t *said)
{
	json_t *ours = json_object_get(result, "lab"), *theirs = json_object_get(said, "lab");
	json_t *lab = json_copy(ours);
	json_t *description = json_copy(said);
	int failed = json_object_del(description, "lab");

	failed |= json_object_set_new(description, "settings", list_differences(ours, theirs));
	failed |= json_object_set_new(result, "switch", description);
	failed |= take_switch_keys(lab, theirs, "");
	return failed | json_object_set_new(result, "lab", lab);
}

/* Whether "PATH=VALUE" sets `path`, or a group or a list that has it. */
static bool sets(const char *override, const char *path)
{
	char pattern[256];

	override += strspn(override, " \t");
	snprintf(pattern, sizeof(pattern), "%.*s?(.*)", (int)strcspn(override, "= \t"), override);
	return matches(pattern, path);
}

int weir_switch_process_check(const json_t *result, const char *const *overrides,
			      unsigned int override_count, struct weir_error *err)
{
	json_t *differences = json_object_get(json_object_get(result, "switch"), "settings"),
	       *value;
	const char *path;

	json_object_foreach(differences, path, value) {
		for (unsigned int i = 0; matches(SWITCH_KEYS, path) && i < override_count; i++) {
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

static void write_line(const char *text, FILE *out)
{
	fputs("Switch   ", out);
	weir_put_text(text, out);
}

void weir_switch_process_write(json_t *description, FILE *out)
{
	const json_int_t changes = weir_result_count(description, "changes");
	const char *path;
	json_t *value;
	size_t index;

	json_object_foreach(json_object_get(description, "settings"), path, value) {
		char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));

		write_line(path, out);
		fputs(json_is_null(value) ? " is not set" : " = ", out);
		weir_put_text(json_is_null(value) ? "" : text ?: "", out);
		fputc('\n', out);
		free(text);
	}
	json_array_foreach(json_object_get(description, "faults"), index, value) {
		write_line("has the fault ", out);
		weir_put_text(json_string_value(value) ?: "", out);
		fputc('\n', out);
	}
	json_array_foreach(json_object_get(description, "shut_ports"), index, value) {
		write_line(json_string_value(value) ?: "", out);
		fputs(" is shut\n", out);
	}
	if (changes > 0) {
		write_line("was changed during the run", out);
		fprintf(out, ", %lld time%s\n", changes, changes == 1 ? "" : "s");
	}
}
