/* SPDX-License-Identifier: BSD-3-Clause */
/* The wall clock, for the main thread. Nodes read no clock. */
#pragma once

#include <time.h>

/* Seconds on a clock that only goes forward. */
static inline double weir_wall_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}
