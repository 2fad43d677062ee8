/* SPDX-License-Identifier: BSD-3-Clause */
/* The map and the plots of a stretch of time: a whole run, or the recent past on the live page. */
#pragma once

#include <jansson.h>
#include <stdio.h>

struct weir_run_plots {
	double start_s;
	double end_s;
	json_t *series; /* as in a result */
	json_t *page; /* as in report/data/page_data.h; NULL if there is only the series */
	json_t *focus; /* a list of the ports to plot first; or NULL */
	json_t *jobs; /* by name. Each may have a `latency` and `sizes`, as in a result */
	json_t *ports; /* by "NODE.PORT". Each has its `utilization` */
};

/* The place where the scripts draw. */
void weir_explorer_write_place(FILE *out);
/* That place, and the data that they draw. */
void weir_explorer_write(const struct weir_run_plots *plots, FILE *out);
/* The plots that need no script: latency, bus bandwidth and link load. */
void weir_run_plots_write(const struct weir_run_plots *plots, FILE *out);

static inline void weir_run_plots_free(const struct weir_run_plots *plots)
{
	json_decref(plots->series);
	json_decref(plots->page);
	json_decref(plots->focus);
	json_decref(plots->jobs);
	json_decref(plots->ports);
}
