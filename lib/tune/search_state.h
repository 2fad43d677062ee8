/* SPDX-License-Identifier: BSD-3-Clause */
/* What the files of the search share. */
#pragma once

#include <glib.h>

#include "base/rng.h"
#include "tune/model.h"
#include "tune/search.h"

struct weir_search_entry {
	struct weir_tune_point point;
	struct weir_outcome outcome;
};

struct weir_search {
	struct weir_search_options options;
	struct weir_rng rng;
	struct weir_search_entry *entries; /* one for each trial */
	unsigned int proposed;
	unsigned int told;
	GArray *refused; /* of struct weir_tune_point: those that cannot be tried */
	/* The models are of scores, which have the order of the figures but no unit. */
	struct weir_model *gain;
	struct weir_model *excess;
	/* In the models' terms. */
	double feasible_below; /* INFINITY while no trial has been infeasible */
	double best_gain; /* of a feasible point; NAN while there is none */
	double least_excess;
};

/* Fits both models to the outcomes so far. */
void weir_search_learn(struct weir_search *search);
/* The logarithm of what trying the point is expected to bring. */
double weir_search_promise(const struct weir_search *search, const struct weir_tune_point *point);
/* Takes the models' guess at a point for its outcome, so that a round's next point goes elsewhere.
 */
void weir_search_assume(struct weir_search *search, const struct weir_tune_point *point);

/* From 0 up to 1. */
static inline double weir_search_random(struct weir_search *search)
{
	return (double)(weir_rng_next(&search->rng) >> 11) * 0x1p-53;
}

struct weir_tune_point weir_search_random_point(struct weir_search *search);
/* Whether the known point that is nearest to this one was refused. */
bool weir_search_seems_refused(const struct weir_search *search,
			       const struct weir_tune_point *point);
/* The trials that have been told, from the best. The caller frees the array. */
struct weir_search_entry *weir_search_ranking(const struct weir_search *search);
