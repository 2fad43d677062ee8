/* SPDX-License-Identifier: BSD-3-Clause */
/* What `weir tune` is asked to do. docs/reference/tune.md describes it. */
#pragma once

#include "reader/loader.h"
#include "tune/key.h"

#define WEIR_TUNE_MAX_PROFILES 64
#define WEIR_TUNE_MAX_TRIALS 1000

struct weir_tune_goal {
	const char *path; /* in a run's result */
	bool is_maximum;
	bool takes_mean; /* of several profiles or jobs. Otherwise the worst counts */
};

struct weir_tune_plan {
	struct weir_spec_source source; /* the lab and the command line's overrides */
	const char *const *profiles;
	unsigned int profile_count;
	const struct weir_tune_keys *keys;
	struct weir_tune_goal goal;
	unsigned int trials;
	unsigned int round; /* how many trials are chosen together, and so may run together */
	unsigned int fresh_seeds; /* on which the winner is confirmed */
	uint64_t seed;
	bool has_baseline; /* the files are also run as they are */
	bool is_live; /* weir runs only the hosts */
	bool changes_device; /* a hook applies each trial's settings */
};

/* The command line's overrides and then those of the array `set`, as pointers into both. */
const char **weir_tune_overrides(const struct weir_tune_plan *plan, const json_t *set,
				 unsigned int *count);

/* Loads the lab and one profile, with the array of overrides `set`. */
int weir_tune_load(const struct weir_tune_plan *plan, unsigned int profile, const json_t *set,
		   struct weir_spec *spec, struct weir_error *err);
/* Fails unless the lab and every profile load with the point's values. */
int weir_tune_point_check(const struct weir_tune_plan *plan, const struct weir_tune_point *point,
			  struct weir_error *err);

/*
 * Finds a point that loads. Fails if it finds none, or if a choice that is no number loads nowhere,
 * since that is a misspelling. Also fails if a key is a real device's, and no hook applies it.
 */
int weir_tune_plan_check(const struct weir_tune_plan *plan, struct weir_tune_point *valid,
			 struct weir_error *err);
