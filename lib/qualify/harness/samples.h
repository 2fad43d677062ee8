/* SPDX-License-Identifier: BSD-3-Clause */
/* Repeated measurements, put in order for their median or another quantile. */
#pragma once

#include <math.h>
#include <stdlib.h>

static inline int weir_compare_samples(const void *left, const void *right)
{
	const double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static inline void weir_sort_samples(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), weir_compare_samples);
}

/* Sorts the values, of which there must be at least one. `share` is from 0 to 1. */
static inline double weir_quantile(double *values, size_t count, double share)
{
	weir_sort_samples(values, count);
	return values[lround(share * (double)(count - 1))];
}
