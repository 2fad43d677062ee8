/* SPDX-License-Identifier: BSD-3-Clause */
/* The points of a sweep: which values each has, and running one. */
#pragma once

#include "options.h"

/* How a command checks and makes one run. Each gets the options with the point's overrides. */
struct weir_sweeper {
	/* A self-contained run touches nothing outside its process, so others may run beside it. */
	int (*check)(const struct weir_options *options, const void *context,
		     bool *is_self_contained, struct weir_error *err);
	/* Sets *result to a judged result or to NULL, also when it fails. */
	int (*measure)(const struct weir_options *options, const void *context, json_t **result,
		       struct weir_error *err);
	const void *context;
};

/* Adds the path and its values, "A,B,C", to an object of arrays. */
int weir_sweep_parse(json_t *sweeps, const char *path, const char *values, struct weir_error *err);
size_t weir_sweep_point_count(json_t *sweeps);

/* Points count from 0, and the last path changes fastest. Returns a new array: a value a path. */
json_t *weir_sweep_point_values(json_t *sweeps, unsigned int index);

/* Calls the sweeper's `check` with the point's options. */
int weir_sweep_point_check(const struct weir_options *options, const struct weir_sweeper *sweeper,
			   unsigned int index, bool *is_self_contained, struct weir_error *err);

/* Runs the point, in a process that has no other work, and gives what the sweep keeps of it. */
int weir_sweep_point_measure(const struct weir_options *options, const struct weir_sweeper *sweeper,
			     unsigned int index, json_t **summary, struct weir_error *err);
