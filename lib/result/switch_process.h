/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the result of `weir gen` says of the `weir switch` that it ran against, which has read a lab
 * and --set options of its own.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"

/*
 * Takes what the switch said of itself: its `lab`, its `faults` and its number of `changes`. Adds
 * `switch` to the result, and gives the result's `lab` the switch's values for the keys that only
 * switches use.
 */
void weir_switch_process_describe(json_t *result, json_t *said);

/* Fails if one of the generator's overrides is for switches, and the switch has another value. */
int weir_switch_process_check(const json_t *result, const char *const *overrides,
			      unsigned int override_count, struct weir_error *err);
