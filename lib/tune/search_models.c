/* SPDX-License-Identifier: BSD-3-Clause */
/* What the search learns from its trials, and what it then expects of an untried point. */
#include "tune/search_state.h"

/* How many pairs of points each key's importance is estimated from. */
#define IMPORTANCE_PAIRS 500

int weir_outcome_compare(const struct weir_outcome *a, const struct weir_outcome *b)
{
	const double a_miss = isnan(a->excess) ? INFINITY : fmax(a->excess, 0);
	const double b_miss = isnan(b->excess) ? INFINITY : fmax(b->excess, 0);
	const double a_gain = isnan(a->gain) ? -INFINITY : a->gain;
	const double b_gain = isnan(b->gain) ? -INFINITY : b->gain;

	return (a_miss > b_miss) - (a_miss < b_miss) ?: (a_gain < b_gain) - (a_gain > b_gain);
}

static gint by_outcome(gconstpointer a, gconstpointer b, gpointer unused)
{
	(void)unused;
	return weir_outcome_compare(&((const struct weir_search_entry *)a)->outcome,
				    &((const struct weir_search_entry *)b)->outcome);
}

struct weir_search_entry *weir_search_ranking(const struct weir_search *search)
{
	GArray *ranking = g_array_new(FALSE, FALSE, sizeof(*search->entries));

	g_array_append_vals(ranking, search->entries, search->told);
	g_array_sort_with_data(ranking, by_outcome, NULL);
	return (void *)g_array_free(ranking, FALSE);
}

/* Keeps the best half of what a model can hold, and an even sample of the rest. */
static unsigned int thin(struct weir_search_entry *ranking, unsigned int count)
{
	const unsigned int half = WEIR_MODEL_MAX_SAMPLES / 2;

	if (count <= WEIR_MODEL_MAX_SAMPLES)
		return count;
	for (unsigned int i = 0; i < half; i++)
		ranking[half + i] = ranking[half + i * (count - half) / half];
	return WEIR_MODEL_MAX_SAMPLES;
}

/* The share of the samples that are below the value, with half of those that equal it. */
static double share_below(double value, const struct weir_sample *samples, unsigned int count)
{
	double below = 0;

	for (unsigned int i = 0; i < count; i++)
		below += samples[i].value < value ? 1 : samples[i].value == value ? 0.5 : 0;
	return below / count;
}

/* Tukey's lambda distribution, which at 0.14 is very nearly the normal one. */
static double normal_quantile(double share)
{
	return 4.91 * (pow(share, 0.14) - pow(1 - share, 0.14));
}

/* The trials that show one of the two figures, with that figure and with its score. */
struct figures {
	unsigned int count;
	struct weir_sample measured[WEIR_MODEL_MAX_SAMPLES];
	struct weir_sample scored[WEIR_MODEL_MAX_SAMPLES];
};

static void add_figure(struct figures *figures, const struct weir_tune_point *point, double value)
{
	if (!isnan(value))
		figures->measured[figures->count++] = (struct weir_sample){*point, value};
}

static double median_of(const struct figures *figures)
{
	double median = INFINITY;

	for (unsigned int i = 0; i < figures->count; i++) {
		const double value = figures->measured[i].value;

		if (share_below(value, figures->measured, figures->count) >= 0.5)
			median = fmin(median, value);
	}
	return median;
}

/*
 * The better half keeps its proportions, so that the model can find the top. The worse half is
 * scored by rank, so that no cliff or disaster can mislead it.
 * `better` is 1 if more is better, and otherwise -1.
 */
static void score(struct figures *figures, double better)
{
	const double median = median_of(figures);
	double squares = 0, sum = 0;
	unsigned int ahead = 0;

	for (unsigned int i = 0; i < figures->count; i++) {
		const double lead = fmax(better * (figures->measured[i].value - median), 0);

		squares += lead * lead;
		ahead += lead > 0;
	}
	for (unsigned int i = 0; i < figures->count; i++) {
		const double value = figures->measured[i].value;
		struct weir_sample *scored = &figures->scored[i];

		*scored = (struct weir_sample){figures->measured[i].point, 0};
		if (better * (value - median) > 0)
			scored->value = (value - median) / sqrt(squares / ahead);
		else if (value != median)
			scored->value = normal_quantile(
				share_below(value, figures->measured, figures->count));
		sum += scored->value;
	}
	for (unsigned int i = 0; i < figures->count; i++)
		figures->scored[i].value -= sum / figures->count;
}

/* The limit of feasibility lies between the worst trial that kept it and the best that did not. */
static void find_limit(struct weir_search *search, const struct figures *excesses)
{
	double kept = -INFINITY, missed = INFINITY;

	for (unsigned int i = 0; i < excesses->count; i++) {
		if (excesses->measured[i].value <= 0)
			kept = fmax(kept, excesses->scored[i].value);
		else
			missed = fmin(missed, excesses->scored[i].value);
	}
	search->feasible_below = isinf(kept) ? -INFINITY : (kept + missed) / 2;
	search->least_excess = isinf(missed) ? 0 : missed;
}

void weir_search_learn(struct weir_search *search)
{
	struct weir_search_entry *ranking = weir_search_ranking(search);
	const unsigned int count = thin(ranking, search->told);
	struct figures *gains = g_new0(struct figures, 1), *excesses = g_new0(struct figures, 1);

	for (unsigned int i = 0; i < count; i++) {
		add_figure(gains, &ranking[i].point, ranking[i].outcome.gain);
		add_figure(excesses, &ranking[i].point, ranking[i].outcome.excess);
	}
	score(gains, 1);
	score(excesses, -1);
	weir_model_fit(search->gain, gains->scored, gains->count);
	weir_model_fit(search->excess, excesses->scored, excesses->count);
	find_limit(search, excesses);
	search->best_gain = NAN;
	/* The model's own figure for a trial has less noise than the trial had. */
	for (unsigned int i = 0; i < count && ranking[i].outcome.excess <= 0; i++)
		search->best_gain = fmax(search->best_gain,
					 weir_model_guess(search->gain, &ranking[i].point).mean);
	g_free(gains);
	g_free(excesses);
	g_free(ranking);
}

/* Further out than this many deviations, the tails below are too small to compute directly. */
#define FAR_TAIL (-6)

static double log_density(double z)
{
	return -z * z / 2 - log(2 * M_PI) / 2;
}

/* Of the chance that a normal variable is below z. */
static double log_chance(double z)
{
	return z < FAR_TAIL ? log_density(z) - log(-z) : log(erfc(-z / M_SQRT2) / 2);
}

/* Of the expected improvement, where the guess is `ahead` of the best so far. */
static double log_improvement(double ahead, double deviation)
{
	const double z = ahead / deviation;

	return log(deviation) + (z < FAR_TAIL ? log_density(z) - 2 * log(-z)
					      : log(exp(log_density(z)) + z * exp(log_chance(z))));
}

double weir_search_promise(const struct weir_search *search, const struct weir_tune_point *point)
{
	double log_feasible = 0;

	if (search->feasible_below < INFINITY) {
		const struct weir_guess excess = weir_model_guess(search->excess, point);

		/* Until some trial is feasible, the aim is to come closer to that. */
		if (isnan(search->best_gain))
			return log_improvement(search->least_excess - excess.mean,
					       excess.deviation);
		log_feasible =
			log_chance((search->feasible_below - excess.mean) / excess.deviation);
	}

	const struct weir_guess gain = weir_model_guess(search->gain, point);

	return log_feasible + log_improvement(gain.mean - search->best_gain, gain.deviation);
}

void weir_search_assume(struct weir_search *search, const struct weir_tune_point *point)
{
	const struct weir_sample gain = {*point, weir_model_guess(search->gain, point).mean};
	const struct weir_sample excess = {*point, weir_model_guess(search->excess, point).mean};

	weir_model_add(search->gain, &gain);
	weir_model_add(search->excess, &excess);
	search->least_excess = fmin(search->least_excess, excess.value);
	if (excess.value < search->feasible_below)
		search->best_gain = fmax(search->best_gain, gain.value);
}

/*
 * Sobol's total effects, by Jansen's estimate: the mean square of the change in the model's guess
 * when one key alone is drawn anew. They are scaled to add up to 1.
 */
static void share_out(struct weir_search *search, const struct weir_model *model, double *shares)
{
	const unsigned int count = search->options.keys->count;
	double total = 0;

	for (unsigned int pair = 0; pair < IMPORTANCE_PAIRS; pair++) {
		const struct weir_tune_point from = weir_search_random_point(search);
		const struct weir_tune_point other = weir_search_random_point(search);
		const double guess = weir_model_guess(model, &from).mean;

		if (weir_search_seems_refused(search, &from))
			continue;
		for (unsigned int k = 0; k < count; k++) {
			struct weir_tune_point to = from;

			to.at[k] = other.at[k];
			if (!weir_search_seems_refused(search, &to))
				shares[k] += pow(weir_model_guess(model, &to).mean - guess, 2);
		}
	}
	for (unsigned int k = 0; k < count; k++)
		total += shares[k];
	/* With no more trials than keys, any share would be a guess. */
	for (unsigned int k = 0; k < count; k++)
		shares[k] = total > 0 && search->told > count ? shares[k] / total : NAN;
}

struct weir_importance weir_search_importance(struct weir_search *search)
{
	struct weir_importance importance = {0};

	weir_search_learn(search);
	share_out(search, search->gain, importance.of_gain);
	share_out(search, search->excess, importance.of_excess);
	return importance;
}
