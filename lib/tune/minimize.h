/* SPDX-License-Identifier: BSD-3-Clause */
/* NLopt, for functions that are quick to compute and have no derivative. */
#pragma once

#include <nlopt.h>

struct weir_minimization {
	nlopt_algorithm algorithm;
	double (*function)(const double *x, void *context);
	void *context;
	unsigned int dimensions;
	const double *least, *most;
	double first_step;
	double last_step;
	int most_calls;
};

/* Moves `x`, which is within the bounds, to the lowest point that it finds, and gives that value.
 */
double weir_minimize(const struct weir_minimization *problem, double *x);
