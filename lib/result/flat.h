/* SPDX-License-Identifier: BSD-3-Clause */
/* A result as a flat object, whose keys are paths such as "jobs.incast.goodput_bps". */
#pragma once

#include <jansson.h>

/*
 * Each returns a new object that shares its values with the result, or NULL without memory. An
 * array's items are numbered from 0.
 */

/*
 * What was measured of the network: the numbers, booleans and nulls of `totals`, `jobs`, `nodes`
 * and each test's `measured`, and all of `dut`. Nothing of the tester or its wall clock.
 */
json_t *weir_flat_metrics(json_t *result);

/* What was run: `lab`, `profile`, `labels`, `version`, `seed` and `slowdown`. */
json_t *weir_flat_settings(json_t *result);

/* Adds "jobs.NAME.sizes.BYTES.busbw_bps" for each size of a collective. Negative without memory. */
int weir_flat_add_sizes(json_t *metrics, json_t *result);

/* Every value of a lab's settings, by the paths that --set takes. */
json_t *weir_flat_lab(json_t *lab_settings);

/*
 * Adds to `found` each path at which two flat objects differ, unless it is there already: the old
 * value under `old_key`, and the new under "value". Returns nonzero without memory.
 */
int weir_flat_differences(json_t *found, const char *old_key, json_t *old, json_t *new);
