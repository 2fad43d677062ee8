/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/exact_rules.h"

#include <stdlib.h>

struct rule {
	const struct weir_exact_rule *spec;
	uint32_t index; /* in the lab */
	uint8_t *transmissions; /* so far, of each of its frames */
	uint64_t fired_frames;
};

struct rules {
	struct weir_exact_chooser chooser;
	struct weir_port *port;
	uint32_t count;
	struct rule at[];
};

static struct rules *rules_of(struct weir_exact_chooser *chooser)
{
	return WEIR_CONTAINER(chooser, struct rules, chooser);
}

static bool is_within(struct weir_exact_range range, int64_t number)
{
	return number >= range.first && number <= range.last;
}

/* Which transmission of one of the rule's frames this is; 0 if it is none of them. */
static unsigned int count_transmission(struct rule *rule, const struct weir_exact_frame *frame)
{
	const struct weir_exact_rule *spec = rule->spec;

	if (frame->qp != spec->qp || frame->kind != spec->kind ||
	    !is_within(spec->frames, frame->number))
		return 0;

	uint8_t *count = &rule->transmissions[frame->number - spec->frames.first];

	*count += *count < WEIR_LAST_TRANSMISSION;
	return *count;
}

static struct weir_exact_choice choose(struct weir_exact_chooser *chooser,
				       const struct weir_exact_frame *frame, uint64_t now_ps)
{
	struct rules *rules = rules_of(chooser);
	struct weir_exact_choice choice = {0};

	for (struct rule *rule = rules->at; rule < rules->at + rules->count; rule++) {
		const struct weir_exact_rule *spec = rule->spec;
		const unsigned int transmission = count_transmission(rule, frame);

		if (!is_within(spec->transmissions, transmission) ||
		    !weir_exact_can(rules->port, frame, spec->action))
			continue;
		rule->fired_frames++;
		choice.actions |= 1U << spec->action;
		choice.delay_ps = RTE_MAX(choice.delay_ps, spec->delay_ps);
		weir_port_log(rules->port, (struct weir_log_entry){
						   .time_ps = now_ps,
						   .kind = WEIR_LOG_exact,
						   .detail = spec->name,
						   .values = {(uint64_t)frame->number, transmission,
							      weir_bth_qpn(frame->bth),
							      weir_bth_psn(frame->bth)},
					   });
	}
	return choice;
}

static void destroy(struct weir_exact_chooser *chooser)
{
	struct rules *rules = rules_of(chooser);

	for (uint32_t i = 0; i < rules->count; i++)
		free(rules->at[i].transmissions);
	free(rules);
}

int weir_exact_rules_attach(struct weir_port *port, const struct weir_lab *lab, uint32_t index,
			    struct weir_error *err)
{
	if (lab->exact_count == 0)
		return 0;

	struct rules *rules = calloc(1, sizeof(*rules) + lab->exact_count * sizeof(struct rule));
	int rc = 0;

	if (rules == NULL)
		return WEIR_NO_MEMORY(err);
	rules->chooser = (struct weir_exact_chooser){choose, destroy};
	rules->port = port;
	for (uint32_t i = 0; rc == 0 && i < lab->exact_count; i++) {
		const struct weir_exact_rule *spec = &lab->exact_rules[i];

		if (spec->port != index)
			continue;

		uint8_t *transmissions = calloc(spec->frames.last - spec->frames.first + 1, 1);

		rules->at[rules->count++] =
			(struct rule){.spec = spec, .index = i, .transmissions = transmissions};
		rc = transmissions != NULL ? 0 : WEIR_NO_MEMORY(err);
	}
	if (rc != 0 || rules->count == 0 ||
	    (rc = weir_exact_attach(port, &rules->chooser, err)) != 0)
		destroy(&rules->chooser);
	return rc;
}

uint64_t weir_exact_rule_fired_frames(const struct weir_port *port, uint32_t rule)
{
	const struct rule *found = rules_of(weir_exact_chooser_of(port))->at;

	while (found->index != rule)
		found++;
	return found->fired_frames;
}
