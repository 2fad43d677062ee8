/* SPDX-License-Identifier: BSD-3-Clause */
/* --sweep: a run for each combination of values. */
#pragma once

#include "options.h"

/* How a command checks and makes one run. Each gets the options with the point's overrides. */
struct weir_sweeper {
	/*
	 * A run is self-contained if it touches nothing outside its process, so others may run too.
	 */
	int (*check)(const struct weir_options *options, const void *context,
		     bool *is_self_contained, struct weir_error *err);
	/* Sets *result to a judged result or to NULL, also when it fails. */
	int (*measure)(const struct weir_options *options, const void *context, json_t **result,
		       struct weir_error *err);
	const void *context;
};

/* Adds the path and its values, "A,B,C", to an object of arrays. */
int weir_sweep_parse(json_t *sweeps, const char *path, const char *values, struct weir_error *err);

/* Checks every point, runs each, and writes the outputs. Returns what a command does. */
int weir_sweep_run(const struct weir_options *options, const struct weir_sweeper *sweeper,
		   struct weir_error *err);
