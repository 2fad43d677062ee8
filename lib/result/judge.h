/* SPDX-License-Identifier: BSD-3-Clause */
/* From measurements to a verdict. docs/reference/commands.md gives the rules. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "spec/profile.h"

enum weir_verdict {
	WEIR_VERDICT_PASS,
	WEIR_VERDICT_FAIL,
	WEIR_VERDICT_INVALID, /* weir itself fell short, or was interrupted */
};

/* Fails unless each expectation's path leads to a number, a boolean or null. For a preview. */
int weir_result_check_paths(const json_t *result, const struct weir_profile *profile,
			    struct weir_error *err);

/*
 * Sets `verdict`, `expectations` and `reasons` in the result, and returns the verdict. If an
 * expectation cannot be tested, it sets them all the same, with the verdict "invalid", and returns
 * a negative errno.
 */
int weir_result_judge(json_t *result, const struct weir_profile *profile, struct weir_error *err);
