/* SPDX-License-Identifier: BSD-3-Clause */
/* --sweep: a run for each combination of values, on several cores or MPI processes. */
#pragma once

#include "sweep_point.h"

/* Checks every point, runs each, and writes the outputs. Returns what a command does. */
int weir_sweep_run(const struct weir_options *options, const struct weir_sweeper *sweeper,
		   struct weir_error *err);
