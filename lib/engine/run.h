/* SPDX-License-Identifier: BSD-3-Clause */
/* One run of a profile on a network: its jobs, and what is recorded while they run. */
#pragma once

#include <jansson.h>

#include "stats/series.h"

struct weir_run {
	struct weir_workload *workload; /* NULL without hosts */
	struct weir_series series; /* for the runner to sample */
	json_t *log;
};
