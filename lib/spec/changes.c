/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/changes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

#define PATH_BYTES 320

/* Each stands for all that is under it, and "*" for any one name. */
static const char *const changeable[] = {
	"defaults.buffer.alpha",
	"defaults.impair",
	"defaults.obey_pfc",
	"defaults.watchdog",
	"hosts.*.impair",
	"hosts.*.obey_pfc",
	"switches.*.buffer.alpha",
	"switches.*.impair",
	"switches.*.obey_pfc",
	"switches.*.ports.*.impair",
	"switches.*.ports.*.obey_pfc",
	"switches.*.watchdog",
};

/* Where a class can be described, and which of its keys can change there. */
static const char *const class_paths[] = {
	"classes.*.",
	"hosts.*.classes.*.",
	"switches.*.classes.*.",
	"switches.*.ports.*.classes.*.",
};
static const char *const changeable_class_keys[] = {
	"alpha", "ecn", "limit", "strict", "weight", "xon", "xon_offset",
};

/* Whether `path` is what `pattern` matches, followed by `rest`. */
static bool matches(const char *pattern, const char *rest, const char *path)
{
	for (; *pattern != '\0'; pattern++) {
		if (*pattern == '*')
			path += strcspn(path, ".");
		else if (*pattern != *path++)
			return false;
	}
	return strcmp(path, rest) == 0;
}

static bool is_changeable(const char *path)
{
	for (size_t i = 0; i < WEIR_DIM(changeable); i++) {
		if (matches(changeable[i], "", path))
			return true;
	}
	for (size_t i = 0; i < WEIR_DIM(class_paths); i++) {
		for (size_t key = 0; key < WEIR_DIM(changeable_class_keys); key++) {
			if (matches(class_paths[i], changeable_class_keys[key], path))
				return true;
		}
	}
	return false;
}

/* Whether `other`, which may be NULL, says all that `one` does. If not, `path` is where. */
static bool agrees(json_t *one, json_t *other, char path[PATH_BYTES])
{
	const size_t length = strlen(path);
	const char *key;
	json_t *child;

	if (is_changeable(path))
		return true;
	if (json_is_number(one) && json_is_number(other))
		return json_number_value(one) == json_number_value(other);
	if (!json_is_object(one))
		return json_equal(one, other);
	json_object_foreach(one, key, child) {
		snprintf(path + length, PATH_BYTES - length, "%s%s", length > 0 ? "." : "", key);
		if (!agrees(child, json_object_get(other, key), path))
			return false;
	}
	return true;
}

/* An empty group has no key that could differ, and the order of groups is not in the keys. */
bool weir_labs_have_same_ports(const struct weir_lab *a, const struct weir_lab *b)
{
	if (a->node_count != b->node_count || a->port_count != b->port_count)
		return false;
	for (uint32_t i = 0; i < a->port_count; i++) {
		const uint32_t node = a->ports[i].node;

		if (node != b->ports[i].node || strcmp(a->ports[i].name, b->ports[i].name) != 0 ||
		    strcmp(a->nodes[node].name, b->nodes[node].name) != 0)
			return false;
	}
	return true;
}

static bool has_same_watchers(const struct weir_lab *a, const struct weir_lab *b)
{
	for (uint32_t i = 0; i < a->port_count; i++) {
		if (a->ports[i].watched != b->ports[i].watched)
			return false;
	}
	return true;
}

int weir_lab_check_changes(const struct weir_spec *running, const struct weir_spec *wanted,
			   struct weir_error *err)
{
	char changed[PATH_BYTES] = "", removed[PATH_BYTES] = "";

	if (!agrees(wanted->lab_settings, running->lab_settings, changed))
		return WEIR_FAIL(err, EINVAL, "%s cannot change without a restart", changed);
	if (!agrees(running->lab_settings, wanted->lab_settings, removed))
		return WEIR_FAIL(err, EINVAL, "%s cannot be removed without a restart", removed);
	if (!weir_labs_have_same_ports(&running->lab, &wanted->lab))
		return WEIR_FAIL(err, EINVAL,
				 "nodes and ports cannot be added, removed or put in another "
				 "order without a restart");
	if (!has_same_watchers(&running->lab, &wanted->lab))
		return WEIR_FAIL(err, EINVAL, "watch cannot change without a restart");
	return 0;
}

void weir_lab_take_changes(struct weir_lab *running, struct weir_lab *wanted)
{
	memcpy(running->classes, wanted->classes, sizeof(running->classes));
	free(running->class_sets);
	running->class_sets = wanted->class_sets;
	running->class_set_count = wanted->class_set_count;
	wanted->class_sets = NULL;
	wanted->class_set_count = 0;
	for (uint32_t i = 0; i < running->node_count; i++) {
		if (running->nodes[i].kind != WEIR_NODE_SWITCH)
			continue;
		running->nodes[i].sw.buffer.alpha = wanted->nodes[i].sw.buffer.alpha;
		running->nodes[i].sw.watchdog = wanted->nodes[i].sw.watchdog;
	}
	for (uint32_t i = 0; i < running->port_count; i++) {
		running->ports[i].class_set = wanted->ports[i].class_set;
		wanted->ports[i].class_set = 0;
		running->ports[i].impair = wanted->ports[i].impair;
		running->ports[i].obey_pfc = wanted->ports[i].obey_pfc;
		running->ports[i].dcbx = wanted->ports[i].dcbx; /* it has the classes' weights */
	}
}
