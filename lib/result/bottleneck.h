/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a run was held up. */
#pragma once

#include "result/collector.h"

/* Adds `bottleneck` and `totals.max_over_mean`, from the `nodes` that the result already has. */
void weir_collect_bottleneck(struct weir_collector *collector, json_t *result);
