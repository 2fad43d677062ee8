/* SPDX-License-Identifier: BSD-3-Clause */
/* The `exact` of a result. */
#include "result/collector.h"
#include "spec/exact.h"

void weir_collect_exact(struct weir_collector *c, json_t *result)
{
	const struct weir_lab *lab = &c->observed->spec->lab;
	const struct weir_snapshot *snapshot = c->observed->snapshot;

	if (lab->exact_count == 0)
		return;

	json_t *exact = weir_put_object(c, result, "exact");
	json_t *fired = weir_put_object(c, exact, "fired_frames"), *never = json_array();

	for (uint32_t i = 0; i < lab->exact_count; i++) {
		const struct weir_exact_rule *rule = &lab->exact_rules[i];
		const bool is_ours = snapshot->ports[rule->port].is_present;

		weir_put_count_if(c, fired, rule->name, is_ours, snapshot->fired_frames[i]);
		if (is_ours && snapshot->fired_frames[i] == 0)
			c->failed |= json_array_append_new(never, json_string(rule->name)) != 0;
	}
	weir_put(c, exact, "never_fired", never);
}
