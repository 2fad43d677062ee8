/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/changes.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "spec/credit_plan.h"

#define PATH_BYTES 320

/* Stands for a key in which nothing may change. */
static const struct weir_key fixed_key;
static const struct weir_key lab_key = {.keys = weir_lab_keys};

/*
 * Whether `other`, which may be NULL, says all that `one` does, but for changeable keys. Both are
 * the value of `key`. If they differ, `path` is extended to where they do.
 */
static bool agrees(json_t *one, json_t *other, const struct weir_key *key, char path[PATH_BYTES])
{
	const struct weir_key *const *tables = key->tables ?: WEIR_TABLES(key->keys);
	const struct weir_key member = {.tables = tables};
	const size_t length = strlen(path);
	const char *name;
	json_t *child;

	if (key->changeable)
		return true;
	if (json_is_number(one) && json_is_number(other))
		return json_number_value(one) == json_number_value(other);
	if (!json_is_object(one))
		return json_equal(one, other);
	json_object_foreach(one, name, child) {
		const struct weir_key *inner =
			key->has_members ? &member : weir_keys_find(tables, name);

		snprintf(path + length, PATH_BYTES - length, "%s%s", length > 0 ? "." : "", name);
		if (!agrees(child, json_object_get(other, name), inner ?: &fixed_key, path))
			return false;
	}
	return true;
}

const struct weir_key *weir_lab_find_process_key(const char *path)
{
	g_auto(GStrv) steps = g_strsplit(path, ".", 0);
	const struct weir_key *key = &lab_key;

	for (char **step = steps; *step != NULL && !key->switch_decides && !key->each_decides;
	     step++) {
		if (key->has_members && *++step == NULL)
			break;
		key = weir_keys_find(key->tables ?: WEIR_TABLES(key->keys), *step) ?: &fixed_key;
	}
	return key;
}

/* Comparing settings is not enough: it misses an added empty group, and a change of order. */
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

/* An "auto" credit allows for an impairment's delay, and the buffer was divided at the start. */
static int check_credits(const struct weir_lab *running, const struct weir_lab *wanted,
			 struct weir_error *err)
{
	char label[WEIR_PORT_LABEL_BYTES];

	for (uint32_t port = 0; port < running->port_count; port++) {
		WEIR_FOR_EACH_BIT(p, weir_port_credited(running, port)) {
			if (weir_credit_cells(running, port, p) !=
			    weir_credit_cells(wanted, port, p))
				return WEIR_FAIL(
					err, EINVAL,
					"that would change the \"auto\" credit of %s, which "
					"needs a restart; give classes.%s.credit a size",
					weir_port_label(running, port, label),
					running->classes[p].name);
		}
	}
	return 0;
}

int weir_lab_check_changes(const struct weir_spec *running, const struct weir_spec *wanted,
			   struct weir_error *err)
{
	char changed[PATH_BYTES] = "", removed[PATH_BYTES] = "";

	if (!agrees(wanted->lab_settings, running->lab_settings, &lab_key, changed))
		return WEIR_FAIL(err, EINVAL, "%s cannot change without a restart", changed);
	if (!agrees(running->lab_settings, wanted->lab_settings, &lab_key, removed))
		return WEIR_FAIL(err, EINVAL, "%s cannot be removed without a restart", removed);
	if (!weir_labs_have_same_ports(&running->lab, &wanted->lab))
		return WEIR_FAIL(err, EINVAL,
				 "nodes and ports cannot be added, removed or put in another "
				 "order without a restart");
	return check_credits(&running->lab, &wanted->lab, err);
}

static void copy_changeable(const struct weir_key *keys, void *to, const void *from)
{
	for (const struct weir_key *key = keys; key->name != NULL; key++) {
		void *field = (char *)to + key->offset;
		const void *value = (const char *)from + key->offset;

		if (key->changeable)
			memcpy(field, value, key->bytes);
		else if (key->type == WEIR_KEY_GROUP)
			copy_changeable(key->keys, field, value);
	}
}

static void exchange_exact_rules(struct weir_lab *a, struct weir_lab *b)
{
	struct weir_exact_rule *rules = a->exact_rules;
	const uint32_t count = a->exact_count;

	a->exact_rules = b->exact_rules;
	a->exact_count = b->exact_count;
	b->exact_rules = rules;
	b->exact_count = count;
}

void weir_lab_take_changes(struct weir_lab *running, struct weir_lab *wanted)
{
	memcpy(running->classes, wanted->classes, sizeof(running->classes));
	free(running->class_sets);
	running->class_sets = wanted->class_sets;
	running->class_set_count = wanted->class_set_count;
	wanted->class_sets = NULL;
	wanted->class_set_count = 0;
	running->watch = wanted->watch;
	exchange_exact_rules(running, wanted);
	for (uint32_t i = 0; i < running->node_count; i++) {
		if (running->nodes[i].kind == WEIR_NODE_SWITCH)
			copy_changeable(weir_switch_keys, &running->nodes[i].sw,
					&wanted->nodes[i].sw);
	}
	for (uint32_t i = 0; i < running->port_count; i++) {
		running->ports[i].class_set = wanted->ports[i].class_set;
		wanted->ports[i].class_set = 0;
		copy_changeable(weir_port_keys, &running->ports[i], &wanted->ports[i]);
		running->ports[i].watched = wanted->ports[i].watched;
		running->ports[i].dcbx = wanted->ports[i].dcbx; /* it has the classes' weights */
	}
}
