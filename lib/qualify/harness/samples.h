/* SPDX-License-Identifier: BSD-3-Clause */
/* Repeated measurements, put in order for their median or another quantile. */
#pragma once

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
