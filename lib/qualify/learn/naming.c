/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives the classes that were found their priorities and names, and records the map. */
#include <glib.h>

#include "base/macros.h"
#include "qualify/learn/figures.h"

#define ROCE_DSCP 26
#define CNP_DSCP 48
#define ROCE_PRIORITY 3
/* Costs of a numbering, beside one for each step from a class selector's priority. */
#define MISORDERED_COST 1000
#define MOVED_DEFAULT_COST 100

struct numbering {
	const struct weir_learner *learner;
	uint8_t trying[WEIR_PRIORITIES]; /* by a class's present priority: its new one */
	uint8_t best[WEIR_PRIORITIES];
	unsigned int least_cost;
};

static bool has_code(uint64_t codes, unsigned int code)
{
	return (codes >> code & 1) != 0;
}

/* The DSCP that hosts send in a class: the one that RoCE NICs use, if the class has it. */
static unsigned int first_dscp(uint64_t codes, bool lossless)
{
	if (lossless && has_code(codes, ROCE_DSCP))
		return ROCE_DSCP;
	return has_code(codes, CNP_DSCP) && !has_code(codes, 0)
		       ? CNP_DSCP
		       : (unsigned int)__builtin_ctzll(codes);
}

/* Of two strict classes, a lab serves the higher priority first. */
static unsigned int cost_of(const struct numbering *n, unsigned int p)
{
	const struct weir_learner *learner = n->learner;
	const int selector = (int)first_dscp(learner->codes[p], false) / 8;
	unsigned int cost = (unsigned int)abs(n->trying[p] - selector);

	if (has_code(learner->codes[p], 0) && n->trying[p] != 0)
		cost += MOVED_DEFAULT_COST;
	for (unsigned int other = 0; other < p; other++) {
		if (learner->ranks[p] > 0 && learner->ranks[other] > 0 &&
		    (learner->ranks[p] > learner->ranks[other]) !=
			    (n->trying[p] > n->trying[other]))
			cost += MISORDERED_COST;
	}
	return cost;
}

/* Tries every free priority for each lossy class in `left`. */
static void try_numbers(struct numbering *n, unsigned int left, unsigned int free_mask,
			unsigned int cost)
{
	if (cost >= n->least_cost)
		return;
	if (left == 0) {
		n->least_cost = cost;
		memcpy(n->best, n->trying, sizeof(n->best));
		return;
	}

	const unsigned int p = (unsigned int)__builtin_ctz(left);

	WEIR_FOR_EACH_BIT(number, n->learner->known.lab.classes[p].lossless ? 1U << p : free_mask) {
		n->trying[p] = (uint8_t)number;
		try_numbers(n, left & (left - 1), free_mask & ~(1U << number),
			    cost + cost_of(n, p));
	}
}

static void renumber(struct weir_case *c)
{
	struct weir_learner *learner = weir_learner_of(c);
	struct weir_lab *lab = &learner->known.lab;
	const unsigned int priorities = weir_learn_priorities(learner);
	struct numbering n = {.learner = learner, .least_cost = UINT_MAX};
	struct weir_class_set old;
	uint64_t codes[WEIR_PRIORITIES];

	try_numbers(&n, priorities, (uint8_t)~weir_lab_lossless(lab), 0);
	if (n.least_cost >= MISORDERED_COST)
		weir_case_note(
			c, "the strict classes are served in an order that a lab cannot describe");
	memcpy(old.classes, lab->classes, sizeof(old.classes));
	memcpy(codes, learner->codes, sizeof(codes));
	WEIR_FOR_EACH_BIT(p, priorities) {
		lab->classes[n.best[p]] = old.classes[p];
		weir_learn_assign(learner, n.best[p], codes[p]);
		lab->classes[n.best[p]].dscp =
			(uint8_t)first_dscp(codes[p], old.classes[p].lossless);
	}
	/* A priority that was only borrowed has no class now, so nothing may be sent in it. */
	WEIR_FOR_EACH_BIT(p, priorities & ~weir_learn_priorities(learner))
		lab->classes[p].dscp = lab->classes[n.best[p]].dscp;
}

/* A profile's jobs use the class `roce` unless they name another, and its CNPs the class `cnp`. */
static void name_class(struct weir_learner *learner, unsigned int p)
{
	struct weir_lab *lab = &learner->known.lab;
	struct weir_class_spec *class = &lab->classes[p];
	const unsigned int lossless = weir_lab_lossless(lab);
	const unsigned int usual = learner->by_pcp ? ROCE_PRIORITY : lab->dscp_priority[ROCE_DSCP];

	if (class->lossless &&
	    p == (has_code(lossless, usual) ? usual : (unsigned int)__builtin_ctz(lossless)))
		g_strlcpy(class->name, "roce", sizeof(class->name));
	else if (!class->lossless && has_code(learner->codes[p], 0))
		g_strlcpy(class->name, "bulk", sizeof(class->name));
	else if (!class->lossless &&
		 has_code(learner->codes[p], learner->by_pcp ? CNP_DSCP / 8 : CNP_DSCP))
		g_strlcpy(class->name, "cnp", sizeof(class->name));
	else
		snprintf(class->name, sizeof(class->name), "%s%u",
			 class->lossless ? "lossless" : "lossy", p);
}

/* The DSCP that hosts send, and then the others, in ranges. */
static json_t *list_dscps(uint64_t codes, unsigned int first)
{
	json_t *list = json_array();

	if (first != (unsigned int)__builtin_ctzll(codes)) {
		json_array_append_new(list, json_integer(first));
		codes &= ~(UINT64_C(1) << first);
	}
	for (unsigned int low = 0, high; low < WEIR_DSCPS; low = high + 1) {
		high = low;
		if (!has_code(codes, low))
			continue;
		while (high + 1 < WEIR_DSCPS && has_code(codes, high + 1))
			high++;
		json_array_append_new(list, high > low ? json_sprintf("%u-%u", low, high)
						       : json_integer(low));
	}
	return list;
}

static void record_class(struct weir_case *c)
{
	const struct weir_learner *learner = weir_learner_of(c);
	const struct weir_class_spec *class = weir_learn_class(c);
	const struct weir_learn_owner owner = weir_learn_class_owner(c);
	const uint64_t codes = learner->codes[c->priority];
	const bool is_seen = class->lossless || learner->by_pcp;

	weir_learn_record(
		c, owner,
		(struct weir_learn_figure){
			.key = "priority",
			.value = is_seen ? c->priority : NAN,
			.setting = json_integer(c->priority),
			.basis = is_seen ? WEIR_LEARN_MEASURED : WEIR_LEARN_UNSEEN,
			.remark = is_seen ? NULL : "no frame shows a lossy class's number"});
	if (!learner->by_pcp) {
		weir_learn_record(
			c, owner,
			(struct weir_learn_figure){.key = "dscp",
						   .value = NAN,
						   .setting = list_dscps(codes, class->dscp)});
		weir_learn_report(c, "dscps", __builtin_popcountll(codes), NAN);
	}
	weir_learn_record_flag(c, owner, "lossless", class->lossless, false);
	weir_learn_record_flag(c, owner, "strict", class->strict, false);
}

void weir_learn_name_classes(struct weir_case *c)
{
	struct weir_learner *learner = weir_learner_of(c);

	if (learner->by_pcp)
		weir_learn_record(c, weir_learn_switch_owner(c),
				  (struct weir_learn_figure){.key = "trust",
							     .value = NAN,
							     .setting = json_string("pcp")});
	else
		renumber(c);
	WEIR_FOR_EACH_BIT(p, weir_learn_priorities(learner)) {
		c->priority = p;
		name_class(learner, p);
		record_class(c);
	}
}
