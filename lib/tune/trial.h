/* SPDX-License-Identifier: BSD-3-Clause */
/* A trial: one run of each profile, with one point's values and one seed. */
#pragma once

#include "result/verdict.h"
#include "tune/plan.h"
#include "tune/search.h"

struct weir_trial {
	unsigned int number; /* from 1; 0 for the baseline, which has no point */
	struct weir_tune_point point;
	uint64_t seed;
	/* Once it is judged. */
	enum weir_verdict verdict; /* a pass is feasible */
	double objective; /* NAN if a run did not give it */
	struct weir_outcome outcome;
	json_t *json; /* as the result lists it */
};

/* In a run's own process: the little that its trial needs of a judged result, which may be NULL. */
json_t *weir_tune_summarize(json_t *result, const struct weir_tune_goal *goal, bool is_first);

/*
 * `replies` has a batch's reply for each profile, and `profiles` their expectations. Fails if every
 * run has a result, and none has the goal's path.
 */
int weir_trial_judge(struct weir_trial *trial, const struct weir_tune_plan *plan,
		     const struct weir_profile *profiles, const json_t *replies,
		     struct weir_error *err);

/* The first reason why the trial did not pass, or "". */
const char *weir_trial_reason(const struct weir_trial *trial);
