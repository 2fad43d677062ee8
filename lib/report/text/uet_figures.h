/* SPDX-License-Identifier: BSD-3-Clause */
/* A result has RoCE's keys for every job. Ultra Ethernet (UET) has no CNPs, and its CRC is no ICRC.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>

bool weir_result_has_uet(json_t *result);
/*
 * Returns a new reference to the result as it should be shown: without a count of CNPs in its UET
 * jobs, or in its totals if every job is UET. The result itself is not changed.
 */
json_t *weir_result_without_uet_cnps(json_t *result);
