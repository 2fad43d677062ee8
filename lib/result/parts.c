/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/parts.h"

#include "result/collector.h"

json_t *weir_result_collect_part(const struct weir_observed *observed)
{
	struct weir_collector c = {.observed = observed, .shortfalls = json_array()};
	json_t *part = json_pack("{s:o, s:O}", "shortfalls", c.shortfalls, "log", observed->log);

	if (part == NULL)
		return NULL;
	weir_collect_nodes(&c, weir_put_object(&c, part, "nodes"));
	weir_put_counters(&c, weir_put_object(&c, part, "ports"), &weir_port_counter_list,
			  &c.ports);
	weir_put_counters(&c, weir_put_object(&c, part, "drops"), &weir_drop_list, c.drops);
	weir_collect_exact(&c, part);
	weir_put_count(&c, part, "pause_lapses", c.pause_lapses);
	weir_put(&c, part, "verifies_icrc", json_boolean(c.verifies_icrc));
	weir_put(&c, part, "may_have_overrun", json_boolean(c.may_have_overrun));
	if (!c.failed)
		return part;
	json_decref(part);
	return NULL;
}

static uint64_t count_of(const json_t *object, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(object, key));
}

static void add_counters(const struct weir_counter_list *list, void *sum, const json_t *object)
{
	for (size_t i = 0; i < list->count; i++)
		((uint64_t *)sum)[i] += count_of(object, list->info[i].name);
}

static void put_in_order(struct weir_collector *c, json_t *nodes)
{
	const struct weir_lab *lab = &c->observed->spec->lab;

	for (uint32_t i = 0; i < lab->node_count; i++) {
		json_t *node = json_incref(json_object_get(nodes, lab->nodes[i].name));

		if (node == NULL)
			continue;
		json_object_del(nodes, lab->nodes[i].name);
		weir_put(c, nodes, lab->nodes[i].name, node);
	}
}

void weir_collect_parts(struct weir_collector *c, json_t *nodes)
{
	const json_t *part;
	size_t index;

	json_array_foreach(c->observed->parts, index, part) {
		c->failed |= json_object_update(nodes, json_object_get(part, "nodes")) != 0;
		c->failed |=
			json_array_extend(c->shortfalls, json_object_get(part, "shortfalls")) != 0;
		add_counters(&weir_port_counter_list, &c->ports, json_object_get(part, "ports"));
		add_counters(&weir_drop_list, c->drops, json_object_get(part, "drops"));
		c->pause_lapses += count_of(part, "pause_lapses");
		c->verifies_icrc |= json_is_true(json_object_get(part, "verifies_icrc"));
		c->may_have_overrun |= json_is_true(json_object_get(part, "may_have_overrun"));
	}
	if (c->observed->parts != NULL)
		put_in_order(c, nodes);
}
