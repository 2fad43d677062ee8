/* SPDX-License-Identifier: BSD-3-Clause */
#include "stats/log.h"

#include "base/time.h"

#define COUNT_KEY(name, ...) #name,

json_t *weir_log_json_new(void)
{
	static const char *const names[] = {WEIR_LOG_KINDS(COUNT_KEY)};
	json_t *counts = json_object();

	for (size_t i = 0; i < RTE_DIM(names); i++)
		json_object_set_new(counts, names[i], json_integer(0));
	return json_pack("{s:o, s:i, s:[]}", "counts", counts, "lost", 0, "entries");
}

static json_t *value_json(const char *key, uint64_t value)
{
	const char *unit = strrchr(key, '_');
	char mac[WEIR_MAC_TEXT_BYTES];

	if (strcmp(key, "mac") == 0)
		return json_string(weir_mac_format(value, mac));
	return unit != NULL && strcmp(unit, "_s") == 0 ? json_real(weir_seconds(value))
						       : json_integer((json_int_t)value);
}

json_t *weir_log_entry_json(const struct weir_lab *lab, const struct weir_log_entry *entry)
{
	const struct weir_log_kind_info *kind = &weir_log_kinds[entry->kind];
	const struct weir_node_spec *node = &lab->nodes[entry->port->node];
	json_t *ports = entry->port_count > 0 ? json_array() : NULL;

	for (unsigned int i = 0; i < entry->port_count; i++)
		json_array_append_new(
			ports, json_string(lab->ports[node->first_port + entry->ports[i]].name));

	json_t *object = json_pack("{s:f, s:s, s:s, s:s, s:o*, s:s*, s:o*}", "time_s",
				   weir_seconds(entry->time_ps), "kind", kind->name, "node",
				   node->name, "port", entry->port->name, "priority",
				   entry->has_priority ? json_integer(entry->priority) : NULL,
				   "detail", entry->detail, "ports", ports);

	for (unsigned int i = 0; i < WEIR_LOG_VALUES && kind->keys[i] != NULL; i++)
		json_object_set_new(object, kind->keys[i],
				    value_json(kind->keys[i], entry->values[i]));
	return object;
}

void weir_log_json_add(json_t *log, json_t *entry, unsigned int kept_changes)
{
	const char *kind = json_string_value(json_object_get(entry, "kind"));
	const bool is_change = strcmp(kind, weir_log_kinds[WEIR_LOG_lab_changed].name) == 0;
	json_t *count = json_object_get(json_object_get(log, "counts"), kind);

	if (json_integer_value(count) < (is_change ? kept_changes : WEIR_LOG_KEPT))
		json_array_append(json_object_get(log, "entries"), entry);
	json_integer_set(count, json_integer_value(count) + 1);
}

void weir_log_json_set_lost(json_t *log, uint64_t lost)
{
	json_integer_set(json_object_get(log, "lost"), (json_int_t)lost);
}

static void add_count(json_t *sum, json_int_t count)
{
	json_integer_set(sum, json_integer_value(sum) + count);
}

static double time_of(const json_t *entry)
{
	return json_number_value(json_object_get(entry, "time_s"));
}

void weir_log_json_merge(json_t *log, const json_t *other)
{
	json_t *counts = json_object_get(log, "counts"), *entries = json_object_get(log, "entries");
	const char *kind;
	json_t *value;
	size_t index, at = 0;

	json_array_foreach(json_object_get(other, "entries"), index, value) {
		while (at < json_array_size(entries) &&
		       time_of(json_array_get(entries, at)) <= time_of(value))
			at++;
		json_array_insert(entries, at, value);
	}
	json_object_foreach(json_object_get(other, "counts"), kind, value)
		add_count(json_object_get(counts, kind), json_integer_value(value));
	add_count(json_object_get(log, "lost"), json_integer_value(json_object_get(other, "lost")));
}
