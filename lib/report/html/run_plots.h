/* SPDX-License-Identifier: BSD-3-Clause */
/* The plots of a stretch of time: a whole run in its report, or the recent past on the live page.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

struct weir_run_plots {
	double start_s;
	double end_s;
	json_t *series; /* as in a result */
	json_t *jobs; /* by name. Each may have a `latency` and `sizes`, as in a result */
	json_t *ports; /* by "NODE.PORT". Each has its `utilization` */
};

void weir_run_plots_write(const struct weir_run_plots *plots, FILE *out);

static inline void weir_run_plots_free(const struct weir_run_plots *plots)
{
	json_decref(plots->series);
	json_decref(plots->jobs);
	json_decref(plots->ports);
}
