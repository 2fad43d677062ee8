/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/impair/exact_rules.h"

#include <glib.h>
#include <stdlib.h>

/* How far a rule has come since it was given to its port. */
struct progress {
	uint32_t generation; /* the shim's at that time */
	uint32_t seen_qps;
	uint32_t qp; /* the shim's number for the rule's QP; 0 until that appears */
	int64_t earlier_frames; /* the shim's number for a frame, less the rule's number for it */
	uint64_t fired_frames;
	uint8_t *transmissions; /* so far, of each frame in the rule's range */
};

struct rule {
	const struct weir_exact_rule *spec;
	uint32_t index; /* in the lab */
	struct progress progress;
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

static size_t range_length(struct weir_exact_range range)
{
	return range.last - range.first + 1;
}

/* Counts the QPs that send a request after the rule was given, until it comes to the rule's. */
static void look_for_qp(struct rule *rule, const struct weir_exact_frame *frame)
{
	struct progress *progress = &rule->progress;
	const enum weir_exact_kind kind = rule->spec->kind;

	if (frame->qp == 0 || frame->previous_generation >= progress->generation ||
	    ++progress->seen_qps != rule->spec->qp)
		return;
	progress->qp = frame->qp;
	progress->earlier_frames = frame->numbered_before[kind];
	/* The PSNs between two requests belong to the responses of the earlier one, a READ. */
	if (kind <= WEIR_EXACT_REQUEST && frame->is_new)
		progress->earlier_frames = frame->number - 1;
}

/* Which transmission of one of the rule's frames this is; 0 if it is none of them. */
static unsigned int count_transmission(struct rule *rule, const struct weir_exact_frame *frame)
{
	const struct weir_exact_rule *spec = rule->spec;

	if (rule->progress.qp == 0)
		look_for_qp(rule, frame);

	const int64_t number = frame->number - rule->progress.earlier_frames;

	if (frame->qp == 0 || frame->qp != rule->progress.qp || frame->kind != spec->kind ||
	    !is_within(spec->frames, number))
		return 0;

	uint8_t *count = &rule->progress.transmissions[number - spec->frames.first];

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

		const int64_t number = frame->number - rule->progress.earlier_frames;

		rule->progress.fired_frames++;
		choice.actions |= 1U << spec->action;
		choice.delay_ps = RTE_MAX(choice.delay_ps, spec->delay_ps);
		weir_port_log(rules->port, (struct weir_log_entry){
						   .time_ps = now_ps,
						   .kind = WEIR_LOG_exact,
						   .detail = spec->name,
						   .values = {(uint64_t)number, transmission,
							      frame->qpn, frame->psn},
					   });
	}
	return choice;
}

static void destroy(struct weir_exact_chooser *chooser)
{
	struct rules *rules = rules_of(chooser);

	for (uint32_t i = 0; i < rules->count; i++)
		free(rules->at[i].progress.transmissions);
	free(rules);
}

int weir_exact_change_prepare(struct weir_exact_change *change, struct weir_port *port,
			      const struct weir_lab *lab, uint32_t index)
{
	uint32_t count = 0;

	*change = (struct weir_exact_change){0};
	for (uint32_t i = 0; i < lab->exact_count; i++)
		count += lab->exact_rules[i].port == index;
	if (count == 0)
		return 0;

	struct rules *rules = g_malloc0(sizeof(*rules) + count * sizeof(struct rule));

	rules->chooser = (struct weir_exact_chooser){choose, destroy, .takes_uet = true};
	rules->port = port;
	change->rules = &rules->chooser;
	for (uint32_t i = 0; i < lab->exact_count; i++) {
		const struct weir_exact_rule *spec = &lab->exact_rules[i];

		if (spec->port == index)
			rules->at[rules->count++] = (struct rule){
				.spec = spec,
				.index = i,
				.progress.transmissions = g_malloc0(range_length(spec->frames))};
	}
	if (weir_shim_find(port, WEIR_SHIM_EXACT) != NULL)
		return 0;
	change->shim = weir_exact_create(port);
	return change->shim != NULL ? 0 : -ENOMEM;
}

static bool is_same_range(struct weir_exact_range a, struct weir_exact_range b)
{
	return a.first == b.first && a.last == b.last;
}

static bool is_same_rule(const struct weir_exact_rule *a, const struct weir_exact_rule *b)
{
	return a->qp == b->qp && a->kind == b->kind && is_same_range(a->frames, b->frames) &&
	       is_same_range(a->transmissions, b->transmissions) && a->action == b->action &&
	       a->delay_ps == b->delay_ps && strcmp(a->name, b->name) == 0;
}

/* If the same rule is among `old`, which may be NULL, the two exchange their progress. */
static bool inherit_progress(struct rule *rule, struct weir_exact_chooser *old)
{
	for (uint32_t i = 0; old != NULL && i < rules_of(old)->count; i++) {
		struct rule *earlier = &rules_of(old)->at[i];

		if (!is_same_rule(rule->spec, earlier->spec))
			continue;

		const struct progress fresh = rule->progress;

		rule->progress = earlier->progress;
		earlier->progress = fresh;
		return true;
	}
	return false;
}

/* Returns the longest delay of the rules. */
static uint64_t start_rules(struct rules *rules, struct weir_exact_chooser *old)
{
	const uint32_t generation = weir_exact_next_generation(rules->port);
	uint64_t longest_ps = 0;
	bool any_goes_on = false;

	for (struct rule *rule = rules->at; rule < rules->at + rules->count; rule++) {
		rule->progress.generation = generation;
		any_goes_on |= inherit_progress(rule, old);
		longest_ps = RTE_MAX(longest_ps, rule->spec->delay_ps);
	}
	/* This makes room for new QPs, since the shim follows only so many. */
	if (!any_goes_on)
		weir_exact_forget(rules->port);
	return longest_ps;
}

void weir_exact_change_apply(struct weir_exact_change *change, struct weir_port *port,
			     uint64_t now_ps)
{
	if (change->shim != NULL)
		weir_shim_insert(change->shim, change->shim->ops, port);

	struct weir_shim *shim = weir_shim_find(port, WEIR_SHIM_EXACT);
	struct weir_exact_chooser *old = weir_exact_chooser_of(port), *new = change->rules;

	if (shim == NULL)
		return;
	weir_exact_set_chooser(port, new);
	weir_exact_hasten(port, now_ps + (new != NULL ? start_rules(rules_of(new), old) : 0));
	*change = (struct weir_exact_change){.rules = old};
	/* A shim without rules that still has frames to pass on stays until a later change. */
	if (new == NULL && shim->held_frames == 0) {
		weir_shim_remove(shim);
		change->shim = shim;
	}
}

void weir_exact_change_free(struct weir_exact_change *change)
{
	if (change->rules != NULL)
		destroy(change->rules);
	if (change->shim != NULL)
		change->shim->ops->destroy(change->shim);
}

int weir_exact_rules_attach(struct weir_port *port, const struct weir_lab *lab, uint32_t index,
			    struct weir_error *err)
{
	struct weir_exact_change change;
	const int rc = weir_exact_change_prepare(&change, port, lab, index);

	if (rc == 0)
		weir_exact_change_apply(&change, port, 0);
	weir_exact_change_free(&change);
	return rc == 0 ? 0 : WEIR_NO_MEMORY(err);
}

void weir_exact_rules_restart(struct weir_port *port)
{
	struct weir_exact_chooser *chooser = weir_exact_chooser_of(port);

	if (chooser == NULL)
		return;

	struct rules *rules = rules_of(chooser);

	for (struct rule *rule = rules->at; rule < rules->at + rules->count; rule++)
		rule->progress = (struct progress){
			.transmissions = memset(rule->progress.transmissions, 0,
						range_length(rule->spec->frames))};
	start_rules(rules, NULL);
}

uint64_t weir_exact_rule_fired_frames(const struct weir_port *port, uint32_t rule)
{
	const struct rule *found = rules_of(weir_exact_chooser_of(port))->at;

	while (found->index != rule)
		found++;
	return found->progress.fired_frames;
}
