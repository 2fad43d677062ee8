/* SPDX-License-Identifier: BSD-3-Clause */
/* A lab's `exact`. */
#include "reader/key_tables.h"
#include "reader/lab_reader.h"
#include "reader/names.h"
#include "spec/exact.h"

#define KEY(key, kind, field) WEIR_KEY(key, kind, struct weir_exact_rule, field)
const struct weir_key weir_exact_keys[] = {
	{.name = "port", .required = true},
	{KEY("qp", INTEGER, qp), .preset = "1", .min = 1, .max = WEIR_MAX_EXACT_QPS},
	{KEY("kind", CHOICE, kind), .preset = "data",
	 .choices = WEIR_CHOICES("data", "request", "ack", "nak")},
	{.name = "frame", .required = true},
	{.name = "transmission"},
	{KEY("action", CHOICE, action), .choices = WEIR_CHOICES("drop", "mark", "corrupt", "delay"),
	 .required = true},
	{KEY("delay", TIME, delay_ps), .min = WEIR_NS, .max = 10 * WEIR_S},
	{0},
};

static int read_range(const struct weir_setting *setting, uint32_t most,
		      struct weir_exact_range *range, struct weir_error *err)
{
	*range = (struct weir_exact_range){1, 1};
	if (setting == NULL)
		return 0;
	if (setting->text == NULL ||
	    !weir_value_range(setting->text, &range->first, &range->last) || range->first == 0 ||
	    range->last > most)
		return weir_setting_reject(
			setting, err, "a number from 1 to %u, or a range such as \"5-8\"", most);
	if (range->last - range->first >= WEIR_MAX_EXACT_RANGE)
		return weir_setting_reject(setting, err, "a range of at most %d",
					   WEIR_MAX_EXACT_RANGE);
	return 0;
}

static int read_rule(const struct weir_lab *lab, const struct weir_setting *group,
		     struct weir_exact_rule *rule, struct weir_error *err)
{
	const struct weir_setting *delay = weir_setting_find(group, "delay");
	int rc = weir_keys_load(group, weir_exact_keys, rule, err);

	g_strlcpy(rule->name, group->name, WEIR_NAME_BYTES);
	rc = rc
		     ?: weir_read_port_name(lab, weir_setting_find(group, "port"),
					    "NODE.PORT, or a host", &rule->port, err);
	rc = rc ?: read_range(weir_setting_find(group, "frame"), 999999999, &rule->frames, err);
	rc = rc
		     ?: read_range(weir_setting_find(group, "transmission"), WEIR_LAST_TRANSMISSION,
				   &rule->transmissions, err);
	if (rc == 0 && rule->action == WEIR_EXACT_DELAY && delay == NULL)
		return WEIR_REFUSE(group, err, "it needs a delay, such as delay = \"50us\"");
	if (rc == 0 && rule->action != WEIR_EXACT_DELAY && delay != NULL)
		return WEIR_REFUSE(delay, err, "this is only for action = \"delay\"");
	return rc;
}

int weir_read_exact(const struct weir_lab_reader *reader)
{
	const struct weir_setting *rules = weir_setting_find(reader->root, "exact");
	struct weir_lab *lab = reader->lab;
	int rc = weir_members_check(rules, "rule", WEIR_MAX_EXACT_RULES, reader->err);

	lab->exact_rules = g_new0(struct weir_exact_rule, weir_setting_count(rules));
	WEIR_FOR_EACH_SETTING(group, rules)
		rc = rc
			     ?: read_rule(lab, group, &lab->exact_rules[lab->exact_count++],
					  reader->err);
	return rc;
}

bool weir_exact_does(const struct weir_lab *lab, uint32_t port, enum weir_exact_action action)
{
	for (uint32_t i = 0; i < lab->exact_count; i++) {
		if (lab->exact_rules[i].port == port && lab->exact_rules[i].action == action)
			return true;
	}
	return false;
}

uint64_t weir_exact_longest_delay_ps(const struct weir_lab *lab)
{
	uint64_t longest_ps = 0;

	for (uint32_t i = 0; i < lab->exact_count; i++) {
		if (lab->exact_rules[i].delay_ps > longest_ps)
			longest_ps = lab->exact_rules[i].delay_ps;
	}
	return longest_ps;
}
