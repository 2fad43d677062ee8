/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A result as a flat object, whose keys are paths such as "jobs.incast.goodput_bps". An array's
 * items are numbered from 0. The flat object shares its values with the result.
 */
#pragma once

#include <jansson.h>

/*
 * What was measured of the network: the numbers, booleans and nulls of `totals`, `jobs` and each
 * test's `measured`, and all of `dut`. Nothing of the tester or its wall clock. The `nodes` are too
 * many to take whole, so the caller picks from them: `of_nodes` is flat already, or NULL.
 */
json_t *weir_flat_metrics(json_t *result, json_t *of_nodes);
/* Adds "jobs.NAME.sizes.BYTES.busbw_bps" for each size of a collective. */
void weir_flat_add_sizes(json_t *metrics, json_t *result);

/* What was run: `lab`, `profile`, `labels`, `version`, `seed` and so on. */
json_t *weir_flat_settings(json_t *result);
/* The object of each port in the `nodes` of a result, by "NODE.PORT". */
json_t *weir_flat_ports(const json_t *result);
/* Every value of a lab's settings, by the paths that --set takes. */
json_t *weir_flat_lab(json_t *lab_settings);

/*
 * Adds to `found` each path at which two flat objects differ, unless it is there already: the old
 * value under `old_key`, and the new under "value".
 */
void weir_flat_differences(json_t *found, const char *old_key, json_t *old, json_t *new);
