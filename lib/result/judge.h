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

/* What became of one of a result's `jobs`: whether it finished, and delivered the right data. */
enum weir_verdict weir_job_verdict(const json_t *result, const json_t *job);
