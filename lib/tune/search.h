/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Chooses which points to try, when each try is costly. It first spreads some over the whole space.
 * Then it keeps two models, of the gain and of the constraints, and proposes the points whose
 * expected improvement, times their chance of being feasible, is highest (Gardner et al., "Bayesian
 * Optimization with Inequality Constraints", ICML 2014). It knows nothing of networks, and its
 * choices depend only on its options and on what it has been told.
 */
#pragma once

#include <stdint.h>

#include "tune/key.h"

struct weir_search_options {
	const struct weir_tune_keys *keys;
	unsigned int trials;
	unsigned int round; /* how many points it proposes before it must know their outcomes */
	uint64_t seed;
	/* Whether the point can be tried at all. One that cannot costs no trial. */
	bool (*accepts)(void *context, const struct weir_tune_point *point);
	void *context;
	struct weir_tune_point accepted; /* one that can, in case the search comes upon no other */
};

/* Either is NAN if the trial did not show it. */
struct weir_outcome {
	double gain; /* the more, the better */
	double excess; /* how far the constraints are missed. At 0 or less, the point is feasible */
	bool is_error; /* the point could not be tried after all, so its neighbours are avoided */
};

/* Orders outcomes from the best: feasible ones by their gain, and then the others by excess. */
int weir_outcome_compare(const struct weir_outcome *a, const struct weir_outcome *b);

struct weir_search;

struct weir_search *weir_search_create(const struct weir_search_options *options);
void weir_search_destroy(struct weir_search *search);

/*
 * Fills `points`, which has room for all the trials, with the next round, and returns its length.
 * That is 0 when the trials are used up, or no untried point can be found.
 */
unsigned int weir_search_propose(struct weir_search *search, struct weir_tune_point *points);
/* Gives the outcome of the earliest proposed point that has none yet. */
void weir_search_tell(struct weir_search *search, struct weir_outcome outcome);

/* Each key's share of the change in the gain, and in the excess. NAN if it cannot be told. */
struct weir_importance {
	double of_gain[WEIR_TUNE_MAX_KEYS];
	double of_excess[WEIR_TUNE_MAX_KEYS];
};

struct weir_importance weir_search_importance(struct weir_search *search);
