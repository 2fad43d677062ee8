/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/minimize.h"

#include <math.h>

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is NLopt's. */
static double call(unsigned int dimensions, const double *x, double *gradient, void *context)
{
	const struct weir_minimization *problem = context;

	(void)dimensions;
	(void)gradient;
	return problem->function(x, problem->context);
}

double weir_minimize(const struct weir_minimization *problem, double *x)
{
	nlopt_opt optimizer = nlopt_create(problem->algorithm, problem->dimensions);
	struct weir_minimization context = *problem;
	double lowest = HUGE_VAL;

	nlopt_set_min_objective(optimizer, call, &context);
	nlopt_set_lower_bounds(optimizer, problem->least);
	nlopt_set_upper_bounds(optimizer, problem->most);
	nlopt_set_initial_step1(optimizer, problem->first_step);
	nlopt_set_xtol_abs1(optimizer, problem->last_step);
	nlopt_set_maxeval(optimizer, problem->most_calls);
	/* However it ends, as when rounding stops its progress, `x` is the best point so far. */
	nlopt_optimize(optimizer, x, &lowest);
	nlopt_destroy(optimizer);
	return lowest;
}
