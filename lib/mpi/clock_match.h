/* SPDX-License-Identifier: BSD-3-Clause */
/* Making another machine's TSC tell the time of our clock, after Cristian's method. */
#pragma once

#include "ethdev/clock.h"

/* Their TSC read `their_cycles` within half of `trip_cycles` of when ours read `our_cycles`. */
struct weir_clock_reading {
	uint64_t our_cycles;
	uint64_t their_cycles;
	uint64_t trip_cycles;
};

/* Our clock for their TSC. It agrees with the second reading, and takes its rate from both. */
struct weir_clock weir_clock_match(const struct weir_clock *ours,
				   const struct weir_clock_reading readings[2]);

/*
 * The most that the two clocks can have differed between the second of those readings and a later
 * one, if both TSCs kept a steady rate.
 */
uint64_t weir_clock_uncertainty_ps(const struct weir_clock *ours,
				   const struct weir_clock_reading readings[2],
				   const struct weir_clock_reading *later);
