/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Prints weir's tables of keys and of fields as JSON, for scripts/update-reference.py and for the
 * tests of frozen names.
 */
#include <jansson.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"
#include "config/value.h"
#include "control/exposition.h"
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "reader/profile_reader.h"

/* The groups whose first key decides which others they have. */
static const struct {
	const char *path;
	const struct weir_key *const *(*tables_of)(unsigned int choice);
} varying_groups[] = {
	{"fabric", weir_topology_tables},
	{"hosts.NAME.peer", weir_peer_tables},
	{"jobs.NAME", weir_pattern_tables},
	{"events.NAME", weir_event_tables},
};

struct group {
	const char *path; /* empty at the top level */
	const char *variant; /* the topology, pattern or the like that has these keys; or NULL */
	bool is_changeable;
};

/* The row that has the type and limits of `key`, which is nearly always its own. */
static const struct weir_key *typed_row(const struct weir_key *key, struct group group)
{
	const struct weir_key *table = NULL;

	if (strcmp(group.path, "jobs.NAME") != 0)
		return key;
	if (g_strcmp0(group.variant, "training") == 0)
		table = weir_training_step_keys;
	else if (g_strcmp0(group.variant, "trace") == 0)
		table = weir_trace_setting_keys;
	return weir_keys_find(WEIR_TABLES(table), key->name) ?: key;
}

static json_t *key_json(const struct weir_key *key, struct group at)
{
	g_autoptr(GString) accepts = g_string_new(NULL);
	json_t *words = json_array();

	if (key->type != WEIR_KEY_OTHER && key->type != WEIR_KEY_GROUP)
		weir_value_describe(key, accepts);
	for (const char *const *choice = key->choices; choice != NULL && *choice != NULL; choice++)
		json_array_append_new(words, json_string(*choice));
	if (key->word != NULL)
		json_array_append_new(words, json_string(key->word));
	/* `row` is the same wherever several groups share a table. */
	return json_pack("{s:s, s:s?, s:I, s:s, s:o, s:s?, s:b, s:b}", "path", at.path, "variant",
			 at.variant, "row", (json_int_t)(uintptr_t)key, "accepts", accepts->str,
			 "words", words, "default", key->preset, "required", key->required,
			 "changeable", at.is_changeable);
}

static void add_group(json_t *keys, const struct weir_key *const *tables, struct group group);

static void add_variants(json_t *keys, struct group group)
{
	for (size_t i = 0; i < WEIR_DIM(varying_groups); i++) {
		if (strcmp(varying_groups[i].path, group.path) != 0)
			continue;

		const char *const *choices = varying_groups[i].tables_of(0)[0]->choices;

		for (unsigned int choice = 0; choices[choice] != NULL; choice++) {
			group.variant = choices[choice];
			add_group(keys, varying_groups[i].tables_of(choice), group);
		}
	}
}

static void add_key(json_t *keys, const struct weir_key *key, struct group group)
{
	g_autofree char *path =
		g_strconcat(group.path, group.path[0] != '\0' ? "." : "", key->name, NULL);
	g_autofree char *inner_path = g_strconcat(path, key->has_members ? ".NAME" : "", NULL);
	struct group at = {path, group.variant, group.is_changeable || key->changeable};

	json_array_append_new(keys, key_json(key, at));
	at.path = inner_path;
	add_group(keys, key->tables ?: WEIR_TABLES(key->keys), at);
	add_variants(keys, at);
}

static void add_group(json_t *keys, const struct weir_key *const *tables, struct group group)
{
	for (; *tables != NULL; tables++) {
		for (const struct weir_key *key = *tables; key->name != NULL; key++)
			add_key(keys, typed_row(key, group), group);
	}
}

/* `prefix` is that of their metrics, or NULL if they are not families of their own. */
static json_t *fields_json(enum weir_field_owner owner, const char *prefix, FILE *sink)
{
	json_t *fields = json_array();

	WEIR_FOR_EACH_FIELD(field, owner) {
		struct weir_exposition family = {.out = sink};

		if (prefix != NULL && (field->flags & WEIR_IN_METRICS) != 0)
			weir_expose_field_family(&family, prefix, field);
		json_array_append_new(
			fields, json_pack("{s:s, s:s, s:s, s:b, s:b}", "name", field->name, "help",
					  field->help, "metric", family.name, "in_result",
					  (field->flags & WEIR_IN_RESULT) != 0, "switches_only",
					  (field->flags & WEIR_SWITCHES_ONLY) != 0));
	}
	return fields;
}

int main(void)
{
	FILE *sink = fopen("/dev/null", "w");
	json_t *keys = json_array();

	if (sink == NULL)
		return 1;
	add_group(keys, WEIR_TABLES(weir_lab_keys, weir_profile_keys), (struct group){.path = ""});

	json_auto_t *tables =
		json_pack("{s:o, s:{s:o, s:o, s:o, s:o, s:o}}", "keys", keys, "fields", "port",
			  fields_json(WEIR_OF_PORT, "weir_port", sink), "drops",
			  fields_json(WEIR_OF_DROP_REASONS, NULL, sink), "priority",
			  fields_json(WEIR_OF_PRIORITY, "weir_priority", sink), "buffer",
			  fields_json(WEIR_OF_BUFFER, "weir_buffer", sink), "job",
			  fields_json(WEIR_OF_JOB, "weir_job", sink));

	fclose(sink);
	return json_dumpf(tables, stdout, JSON_INDENT(1)) != 0;
}
