/* SPDX-License-Identifier: BSD-3-Clause */
/* The runs of `weir tune`: each is one profile with one trial's overrides, as a sweep's point is.
 */
#pragma once

#include "driver.h"
#include "tune/plan.h"

struct weir_tune_runner {
	const struct weir_options *options;
	const struct weir_tune_plan *plan;
	struct weir_run_mode mode;
};

/* Checks each profile's run at a point that loads. Sets *is_serial if they must run one by one. */
int weir_tune_runs_check(const struct weir_tune_runner *runner, const struct weir_tune_point *point,
			 bool *is_serial, struct weir_error *err);

/* A batch's `work`, for the tasks of tune/tune.h. Its context is a runner. */
int weir_tune_run(const json_t *task, bool is_alone, const void *context, json_t **summary,
		  struct weir_error *err);
