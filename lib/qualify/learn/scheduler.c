/* SPDX-License-Identifier: BSD-3-Clause */
/* Which classes are strict, and learn-scheduler: the weights of the others. Classes meet in pairs.
 */
#include "base/macros.h"
#include "port/sched.h"
#include "qualify/learn/figures.h"
#include "qualify/switch/qos.h"

#define MOST_WEIGHT 100
#define USUAL_WEIGHT 16
/* The lightest class has a 101st beside the heaviest, so one that has less than this is shut out.
 */
#define SHUT_OUT_SHARE 0.004
/* The steady part of a contest may begin or end in the middle of a turn. */
#define SHARE_ERROR 0.0004
/* Of a ratio, if trimmed frames share a queue with the frames that are counted. */
#define TRIMMING_ERROR 0.25
/* One such frame is a unit of weight, so a turn's length shows even the least. */
#define TURN_FRAME_BYTES (WEIR_DWRR_UNIT_BYTES - WEIR_FRAME_OVERHEAD_BYTES)

static int contest(struct weir_case *c, unsigned int first, unsigned int second,
		   uint32_t frame_bytes, struct weir_qos_contest *found)
{
	return weir_qos_contest(c, first, second, frame_bytes, found)
		       ?: c->skipped ? WEIR_LEARN_ENDED
				     : 0;
}

static int shuts_out(struct weir_case *c, unsigned int first, unsigned int second, bool *does)
{
	struct weir_qos_contest found;
	const int rc = contest(c, first, second, 0, &found);

	*does = found.share > 1 - SHUT_OUT_SHARE;
	return rc;
}

/* Finds a class that shuts out no other. */
static int find_lowest(struct weir_case *c, unsigned int priorities, unsigned int *lowest)
{
	int rc = 0;

	*lowest = (unsigned int)__builtin_ctz(priorities);
	WEIR_FOR_EACH_BIT(p, priorities & (priorities - 1)) {
		bool does = false;

		rc = rc ?: shuts_out(c, *lowest, p, &does);
		*lowest = does ? p : *lowest;
	}
	return rc;
}

int weir_learn_rank_classes(struct weir_case *c)
{
	struct weir_learner *learner = weir_learner_of(c);
	const unsigned int priorities = weir_learn_priorities(learner);
	unsigned int lowest, strict = 0;
	int rc = find_lowest(c, priorities, &lowest);

	WEIR_FOR_EACH_BIT(p, priorities & ~(1U << lowest)) {
		bool is_strict = false;

		rc = rc ?: shuts_out(c, p, lowest, &is_strict);
		if (!is_strict)
			continue;
		learner->known.lab.classes[p].strict = true;
		learner->ranks[p] = 1;
		WEIR_FOR_EACH_BIT(other, strict) {
			bool is_higher = false;

			rc = rc ?: shuts_out(c, p, other, &is_higher);
			learner->ranks[is_higher ? p : other]++;
		}
		strict |= 1U << p;
	}
	return rc;
}

struct weights {
	unsigned int priorities;
	struct weir_estimate ratios[WEIR_PRIORITIES]; /* to the weight of one of them */
	unsigned int heaviest;
	unsigned int lightest;
};

static int measure_ratios(struct weir_case *c, struct weights *w)
{
	const struct weir_learner *learner = weir_learner_of(c);
	/* Trimmed frames would count against a class that met the one that they came from. */
	const unsigned int untrimmed = w->priorities & ~(learner->trimming | learner->trimmed);
	const unsigned int first = (unsigned int)__builtin_ctz(untrimmed ?: w->priorities);
	const bool is_blurred = untrimmed == 0 && (w->priorities & learner->trimmed) != 0;

	w->ratios[first].value = 1;
	w->heaviest = w->lightest = first;
	WEIR_FOR_EACH_BIT(p, w->priorities & ~(1U << first)) {
		struct weir_qos_contest found;
		const int rc = contest(c, p, first, 0, &found);

		if (rc != 0)
			return rc;

		const double share = fmin(fmax(found.share, SHUT_OUT_SHARE), 1 - SHUT_OUT_SHARE);
		const double error = c->tester->live ? fmax(found.error, SHARE_ERROR) : SHARE_ERROR;

		w->ratios[p] = (struct weir_estimate){share / (1 - share),
						      error / ((1 - share) * (1 - share))};
		if (is_blurred)
			w->ratios[p].error += TRIMMING_ERROR * w->ratios[p].value;
		if (w->ratios[p].value >= w->ratios[w->heaviest].value)
			w->heaviest = p;
		else if (w->ratios[p].value < w->ratios[w->lightest].value)
			w->lightest = p;
	}
	return 0;
}

/* The weight of a class, if the heaviest has `most`. */
static struct weir_estimate weight_of(const struct weights *w, unsigned int p, unsigned int most)
{
	const struct weir_estimate *own = &w->ratios[p], *top = &w->ratios[w->heaviest];
	const double value = most * (own->value / top->value);

	return (struct weir_estimate){
		value,
		p == w->heaviest ? 0 : value * (own->error / own->value + top->error / top->value)};
}

static bool has_whole_weights(const struct weights *w, unsigned int most)
{
	WEIR_FOR_EACH_BIT(p, w->priorities) {
		const struct weir_estimate weight = weight_of(w, p, most);

		if (fabs(weight.value - fmax(round(weight.value), 1)) > weight.error)
			return false;
	}
	return true;
}

/* Of the heaviest weights that make all the others whole, the nearest to `wanted`. */
static unsigned int choose_scale(const struct weights *w, double wanted)
{
	unsigned int best = 0;

	for (unsigned int most = 1; most <= MOST_WEIGHT; most++) {
		if (has_whole_weights(w, most) &&
		    (best == 0 || fabs(most - wanted) < fabs(best - wanted)))
			best = most;
	}
	return best ?: MOST_WEIGHT;
}

int weir_learn_scheduler(struct weir_case *c)
{
	struct weir_learner *learner = weir_learner_of(c);
	struct weir_qos_contest turns = {NAN, NAN, NAN};
	struct weights w = {0};

	WEIR_FOR_EACH_BIT(p, weir_learn_priorities(learner))
		w.priorities |= (unsigned int)!learner->known.lab.classes[p].strict << p;
	if (__builtin_popcount(w.priorities) < 2) {
		weir_case_skip(c, "the switch has fewer than two weighted classes");
		return 0;
	}

	int rc = measure_ratios(c, &w);

	if (rc != 0)
		return rc;
	/* Shares give only ratios. A turn's length gives the scale, unless the tester is too slow
	 * or trimmed frames break the turns.
	 */
	if (((learner->trimming >> w.heaviest | learner->trimming >> w.lightest) & 1) == 0)
		rc = contest(c, w.heaviest, w.lightest, TURN_FRAME_BYTES, &turns);
	if (rc != 0 && rc != -EAGAIN)
		return rc;

	const unsigned int most =
		choose_scale(&w, isnan(turns.turn_bytes) ? USUAL_WEIGHT
							 : turns.turn_bytes / WEIR_DWRR_UNIT_BYTES);

	if (isnan(turns.turn_bytes))
		weir_case_note(
			c,
			"the length of a turn was not seen, so only the weights' ratios are known");
	WEIR_FOR_EACH_BIT(p, w.priorities) {
		const struct weir_estimate weight = weight_of(&w, p, most);

		c->priority = p;
		weir_learn_class(c)->weight = (uint32_t)fmax(round(weight.value), 1);
		weir_learn_record(
			c, weir_learn_class_owner(c),
			(struct weir_learn_figure){
				.key = "weight",
				.value = weight.value,
				.error = weight.error,
				.remark = isnan(turns.turn_bytes)
						  ? "only in proportion to the other weights"
						  : NULL,
				.setting = json_integer(weir_learn_class(c)->weight)});
	}
	return 0;
}
