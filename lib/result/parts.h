/* SPDX-License-Identifier: BSD-3-Clause */
/* The nodes that other processes of one generator have run. */
#pragma once

#include "result/collect.h"

/* This process's entry in the `parts` of another's weir_observed. NULL without memory. */
json_t *weir_result_collect_part(const struct weir_observed *observed);
