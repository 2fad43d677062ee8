/* SPDX-License-Identifier: BSD-3-Clause */
/* From measurements to a verdict. docs/reference/commands.md gives the rules. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "result/verdict.h"
#include "spec/profile.h"

/* Before a run, on its empty result: fails unless each expectation names a value that it will have.
 */
int weir_result_check_paths(const json_t *result, const struct weir_profile *profile,
			    struct weir_error *err);

/*
 * Sets `verdict`, `expectations` and `reasons` in the result, and returns the verdict. If an
 * expectation cannot be tested, it sets them all the same, with the verdict "invalid", and returns
 * a negative errno.
 */
int weir_result_judge(json_t *result, const struct weir_profile *profile, struct weir_error *err);

/*
 * How far an entry of a result's `expectations` is beyond its bound: as a share of the smaller of
 * the two, or in its own unit if the bound is 0. It is negative by the share of the bound that is
 * left, -INFINITY if it holds and has no such room, as with ==, and NAN without a value.
 */
double weir_expectation_excess(const struct weir_expectation *expectation, const json_t *entry);

/* What became of one of a result's `jobs`: whether it finished, and delivered the right data. */
enum weir_verdict weir_job_verdict(const json_t *result, const json_t *job);
