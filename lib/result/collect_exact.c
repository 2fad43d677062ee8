/* SPDX-License-Identifier: BSD-3-Clause */
/* The `exact` of a result. */
#include "port/impair/exact_rules.h"
#include "result/collector.h"

/* What another process counted, if one ran the rule's port. */
static json_t *fired_elsewhere(const struct weir_observed *observed, const char *name)
{
	const json_t *part;
	size_t index;

	json_array_foreach(observed->parts, index, part) {
		json_t *frames = json_object_get(
			json_object_get(json_object_get(part, "exact"), "fired_frames"), name);

		if (json_is_integer(frames))
			return frames;
	}
	return NULL;
}

void weir_collect_exact(struct weir_collector *c, json_t *result)
{
	const struct weir_lab *lab = &c->observed->spec->lab;

	if (lab->exact_count == 0)
		return;

	json_t *exact = weir_put_object(c, result, "exact");
	json_t *fired = weir_put_object(c, exact, "fired_frames"), *never = json_array();

	for (uint32_t i = 0; i < lab->exact_count; i++) {
		const struct weir_exact_rule *rule = &lab->exact_rules[i];
		const struct weir_port *port = c->observed->ports[rule->port];
		const json_t *elsewhere = fired_elsewhere(c->observed, rule->name);

		if (port == NULL && elsewhere == NULL) {
			weir_put(c, fired, rule->name, json_null());
			continue;
		}

		const uint64_t frames = port != NULL ? weir_exact_rule_fired_frames(port, i)
						     : (uint64_t)json_integer_value(elsewhere);

		weir_put_count(c, fired, rule->name, frames);
		if (frames == 0)
			c->failed |= json_array_append_new(never, json_string(rule->name)) != 0;
	}
	weir_put(c, exact, "never_fired", never);
}
