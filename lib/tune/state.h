/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of a tuning share. */
#pragma once

#include "tune/trial.h"
#include "tune/tune.h"

struct weir_tuning {
	const struct weir_tune_plan *plan;
	struct weir_batch *batch;
	FILE *progress;
	struct weir_profile *profiles; /* each as it loaded at one point, for its expectations */
	json_t *result;
	struct weir_trial baseline; /* its `json` is NULL if it was not run */
	struct weir_trial *trials;
	unsigned int trial_count;
	const struct weir_trial *best; /* NULL until a trial has passed or failed */
	unsigned int errors_in_a_row;
	unsigned int last_applied; /* the number of the trial that ran last; 0 if that is unknown */
	bool was_cut_short;
	unsigned int refused; /* points that did not load */
	struct weir_error first_refusal;
	struct weir_importance importance;
	json_t *confirmations;
	enum weir_verdict confirmed; /* WEIR_VERDICT_SKIP unless a confirmation has ended */
};

/* Hands the batch a run of each profile for each trial. */
void weir_tuning_submit(struct weir_tuning *tuning, const struct weir_trial *trials,
			unsigned int count);
/* Waits for the next trial's runs and judges it. Its `json` stays NULL if they were cut short. */
int weir_tuning_collect(struct weir_tuning *tuning, struct weir_trial *trial,
			struct weir_error *err);
/* Tells the user of a trial's outcome. */
void weir_tuning_announce(const struct weir_tuning *tuning, const struct weir_trial *trial,
			  const char *title, const char *remark);

/* Runs the best trial on fresh seeds. If it does not hold, the next best may take its place. */
int weir_tuning_confirm(struct weir_tuning *tuning, struct weir_error *err);

/* Completes the result, with its verdict. */
void weir_tuning_conclude(struct weir_tuning *tuning, bool had_error);
