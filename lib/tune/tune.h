/* SPDX-License-Identifier: BSD-3-Clause */
/* A whole tuning: the search, the confirmation of its winner, and the result. */
#pragma once

#include <stdio.h>

#include "batch/batch.h"
#include "tune/plan.h"

/*
 * Each task that a tuning gives its batch is one run, whose summary is weir_tune_summarize()'s:
 *
 *   {"profile": INDEX, "seed": N, "set": ["PATH=VALUE", ...], "values": ["VALUE", ...],
 *    "is_first": whether the result is to record this run's lab and profile}
 *
 * `valid` is a point that loads. A line for each trial goes to `progress`, unless that is NULL.
 * Sets *result to a judged result, also if it fails.
 */
int weir_tune(const struct weir_tune_plan *plan, const struct weir_tune_point *valid,
	      struct weir_batch *batch, FILE *progress, json_t **result, struct weir_error *err);

/* The readable rendering of that result. */
void weir_tuning_write(json_t *result, FILE *out);
/* Its best settings for SONiC, or an empty object. No last newline is written. */
void weir_tuning_sonic(json_t *result, FILE *out);
