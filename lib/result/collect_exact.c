/* SPDX-License-Identifier: BSD-3-Clause */
/* The `exact` of a result. */
#include "port/exact_rules.h"
#include "result/collector.h"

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

		if (port == NULL) {
			weir_put(c, fired, rule->name, json_null());
			continue;
		}

		const uint64_t frames = weir_exact_rule_fired_frames(port, i);

		weir_put_count(c, fired, rule->name, frames);
		if (frames == 0)
			c->failed |= json_array_append_new(never, json_string(rule->name)) != 0;
	}
	weir_put(c, exact, "never_fired", never);
}
