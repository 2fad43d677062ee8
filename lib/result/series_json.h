/* SPDX-License-Identifier: BSD-3-Clause */
/* The `series` of a result: the whole lab over time, and only its busiest ports and jobs. */
#pragma once

#include <jansson.h>

#include "stats/series.h"

/* The parts must have the same intervals. The last of those ends at `end_ps`. */
json_t *weir_series_json(const struct weir_series *series, const struct weir_profile *profile,
			 uint64_t end_ps);
