/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/search.h"

#include <stdlib.h>
#include <string.h>

#include "tune/minimize.h"
#include "tune/search_state.h"

/* For each proposal: half anywhere, and half near the best trials. */
#define CANDIDATES 400
#define NEIGHBOURHOODS 4
/* How many of the most promising candidates NLopt improves. */
#define CLIMBS 2
#define CLIMB_CALLS_PER_KEY 30
/* For each proposal, how many points may be refused, and how many drawn in search of a new one. */
#define MAX_REFUSALS 200
#define MAX_DRAWS 20000
#define SUBSTITUTES 10

struct candidate {
	struct weir_tune_point point;
	double promise;
};

struct weir_search *weir_search_create(const struct weir_search_options *options)
{
	struct weir_search *search = g_new0(struct weir_search, 1);

	search->options = *options;
	search->rng = weir_rng_seed(options->seed, WEIR_RNG_TEST, 0);
	search->entries = g_new0(struct weir_search_entry, options->trials);
	search->refused = g_array_new(FALSE, FALSE, sizeof(struct weir_tune_point));
	search->gain = weir_model_create(options->keys, options->round);
	search->excess = weir_model_create(options->keys, options->round);
	return search;
}

void weir_search_destroy(struct weir_search *search)
{
	weir_model_destroy(search->gain);
	weir_model_destroy(search->excess);
	g_array_unref(search->refused);
	g_free(search->entries);
	g_free(search);
}

void weir_search_tell(struct weir_search *search, struct weir_outcome outcome)
{
	struct weir_search_entry *entry = &search->entries[search->told++];

	entry->outcome = outcome;
	if (outcome.is_error)
		g_array_append_val(search->refused, entry->point);
}

static struct weir_tune_point snap(const struct weir_search *search, const double *positions)
{
	const struct weir_tune_keys *keys = search->options.keys;
	struct weir_tune_point point = {0};

	for (unsigned int k = 0; k < keys->count; k++)
		point.at[k] = weir_tune_key_snap(&keys->at[k], positions[k]);
	return point;
}

struct weir_tune_point weir_search_random_point(struct weir_search *search)
{
	double positions[WEIR_TUNE_MAX_KEYS] = {0};

	for (unsigned int k = 0; k < search->options.keys->count; k++)
		positions[k] = weir_search_random(search);
	return snap(search, positions);
}

static double squared_distance(const struct weir_search *search, const struct weir_tune_point *a,
			       const struct weir_tune_point *b)
{
	const struct weir_tune_keys *keys = search->options.keys;
	double sum = 0;

	for (unsigned int k = 0; k < keys->count; k++) {
		const double apart = weir_tune_key_distance(&keys->at[k], a->at[k], b->at[k]);

		sum += apart * apart;
	}
	return sum;
}

static double to_nearest_trial(const struct weir_search *search,
			       const struct weir_tune_point *point)
{
	double nearest = INFINITY;

	for (unsigned int i = 0; i < search->proposed; i++)
		nearest = MIN(nearest, squared_distance(search, point, &search->entries[i].point));
	return nearest;
}

static bool has_refusal_within(const struct weir_search *search,
			       const struct weir_tune_point *point, double squared)
{
	const struct weir_tune_point *refused = (void *)search->refused->data;

	for (unsigned int i = 0; i < search->refused->len; i++) {
		if (squared_distance(search, point, &refused[i]) <= squared)
			return true;
	}
	return false;
}

bool weir_search_seems_refused(const struct weir_search *search,
			       const struct weir_tune_point *point)
{
	return search->refused->len > 0 &&
	       has_refusal_within(search, point, to_nearest_trial(search, point));
}

/* Makes the point the next trial, unless it is known already or is refused. */
static bool offer(struct weir_search *search, const struct weir_tune_point *point)
{
	const double same = 1e-24;

	if (to_nearest_trial(search, point) <= same || has_refusal_within(search, point, same))
		return false;
	if (!search->options.accepts(search->options.context, point)) {
		g_array_append_vals(search->refused, point, 1);
		return false;
	}
	search->entries[search->proposed++].point = *point;
	return true;
}

static bool offer_any(struct weir_search *search)
{
	const unsigned int most_refused = search->refused->len + MAX_REFUSALS;

	for (unsigned int i = 0; i < MAX_DRAWS && search->refused->len < most_refused; i++) {
		const struct weir_tune_point point = weir_search_random_point(search);

		if (offer(search, &point))
			return true;
	}
	return false;
}

/* Keeps the point's unordered choices if it can, since no neighbour could stand in for them. */
static bool offer_instead_of(struct weir_search *search, const struct weir_tune_point *point)
{
	const struct weir_tune_keys *keys = search->options.keys;

	for (unsigned int i = 0; i < SUBSTITUTES; i++) {
		struct weir_tune_point other = weir_search_random_point(search);

		for (unsigned int k = 0; k < keys->count; k++)
			other.at[k] = keys->at[k].is_ordered ? other.at[k] : point->at[k];
		if (offer(search, &other))
			return true;
	}
	return offer_any(search);
}

/* A Latin hypercube: each key's range is cut into `count` parts, and each part gets one point. */
static void spread(struct weir_search *search, unsigned int count)
{
	struct weir_tune_point *design = g_new0(struct weir_tune_point, count);

	for (unsigned int k = 0; k < search->options.keys->count; k++) {
		for (unsigned int i = 0; i < count; i++) {
			const uint64_t other = weir_rng_below(&search->rng, i + 1);

			design[i].at[k] = design[other].at[k];
			design[other].at[k] = (i + weir_search_random(search)) / count;
		}
	}
	for (unsigned int i = 0; i < count; i++) {
		const struct weir_tune_point point = snap(search, design[i].at);

		if (!offer(search, &point) && !offer_instead_of(search, &point))
			break;
	}
	g_free(design);
	if (search->proposed == 0) {
		const struct weir_tune_point point = snap(search, search->options.accepted.at);

		offer(search, &point);
	}
}

/* Moves some keys, by an amount between a hundredth and a half of their range. */
static struct weir_tune_point near(struct weir_search *search, const struct weir_tune_point *centre)
{
	const struct weir_tune_keys *keys = search->options.keys;
	const double reach = 0.01 * pow(50, weir_search_random(search));
	struct weir_tune_point moved = *centre;

	for (unsigned int k = 0; k < keys->count; k++) {
		const double draw = weir_search_random(search);

		if (keys->at[k].choices != NULL && weir_search_random(search) < reach)
			moved.at[k] = draw;
		else if (keys->at[k].choices == NULL && weir_search_random(search) < 0.7)
			moved.at[k] += reach * (2 * draw - 1);
	}
	return snap(search, moved.at);
}

static double promise_of(const struct weir_search *search, const struct weir_tune_point *point)
{
	const double hopeless = -1e30;

	return weir_search_seems_refused(search, point) ? hopeless
							: weir_search_promise(search, point);
}

static double lack_of_promise(const double *positions, void *context)
{
	const struct weir_tune_point point = snap(context, positions);

	return -promise_of(context, &point);
}

static struct candidate climb(struct weir_search *search, struct weir_tune_point point)
{
	const unsigned int count = search->options.keys->count;
	double least[WEIR_TUNE_MAX_KEYS] = {0}, most[WEIR_TUNE_MAX_KEYS];
	const struct weir_minimization problem = {
		.algorithm = NLOPT_LN_SBPLX,
		.function = lack_of_promise,
		.context = search,
		.dimensions = count,
		.least = least,
		.most = most,
		.first_step = 0.1,
		.last_step = 0.002,
		.most_calls = CLIMB_CALLS_PER_KEY * (int)count,
	};

	for (unsigned int k = 0; k < count; k++) {
		most[k] = 1;
		point.at[k] = CLAMP(point.at[k], 0, 1);
	}

	const double promise = -weir_minimize(&problem, point.at);

	return (struct candidate){snap(search, point.at), promise};
}

static gint by_promise(gconstpointer a, gconstpointer b)
{
	const struct candidate *first = a, *second = b;

	return (first->promise < second->promise) - (first->promise > second->promise);
}

static bool offer_most_promising(struct weir_search *search,
				 const struct weir_search_entry *ranking)
{
	g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
	const unsigned int most_refused = search->refused->len + MAX_REFUSALS;

	for (unsigned int i = 0; i < CANDIDATES; i++) {
		const unsigned int centre = i / 2 % MIN(NEIGHBOURHOODS, search->told);
		struct candidate candidate = {
			.point = i % 2 == 0 ? weir_search_random_point(search)
					    : near(search, &ranking[centre].point)};

		candidate.promise = promise_of(search, &candidate.point);
		g_array_append_val(candidates, candidate);
	}
	/* GLib's sort is stable, so equal candidates have the same order everywhere. */
	g_array_sort(candidates, by_promise);
	for (unsigned int i = 0; i < CLIMBS; i++) {
		const struct candidate top =
			climb(search, g_array_index(candidates, struct candidate, i).point);

		g_array_append_val(candidates, top);
	}
	g_array_sort(candidates, by_promise);
	for (unsigned int i = 0; i < candidates->len && search->refused->len < most_refused; i++) {
		if (offer(search, &g_array_index(candidates, struct candidate, i).point))
			return true;
	}
	return false;
}

static void follow_models(struct weir_search *search, unsigned int count)
{
	struct weir_search_entry *ranking = weir_search_ranking(search);

	weir_search_learn(search);
	for (unsigned int i = 0; i < count; i++) {
		if (!offer_most_promising(search, ranking) && !offer_any(search))
			break;
		weir_search_assume(search, &search->entries[search->proposed - 1].point);
	}
	g_free(ranking);
}

/* Enough to see each key's effect, or a whole round, but at most half of the trials. */
static unsigned int first_round(const struct weir_search_options *options)
{
	const unsigned int wanted = MAX(2 * options->keys->count + 2, options->trials / 5);

	return MIN(MAX(MIN(wanted, (options->trials + 1) / 2), options->round), options->trials);
}

unsigned int weir_search_propose(struct weir_search *search, struct weir_tune_point *points)
{
	const unsigned int first = search->proposed, left = search->options.trials - first;

	if (first == 0)
		spread(search, first_round(&search->options));
	else if (left > 0)
		follow_models(search, MIN(left, search->options.round));
	for (unsigned int i = first; i < search->proposed; i++)
		points[i - first] = search->entries[i].point;
	return search->proposed - first;
}
