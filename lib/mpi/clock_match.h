/* SPDX-License-Identifier: BSD-3-Clause */
/* Cristian's algorithm: estimates the offset and rate of another machine's TSC against ours. */
#pragma once

#include "ethdev/clock.h"

/* One ping: both TSCs at about one instant. The error is at most half of the round trip. */
struct weir_clock_reading {
	uint64_t our_cycles;
	uint64_t their_cycles;
	uint64_t trip_cycles;
};

/* A clock that gives our time from their TSC: rate from both readings, offset from the second. */
struct weir_clock weir_clock_match(const struct weir_clock *ours,
				   const struct weir_clock_reading readings[2]);

/*
 * The most that the two clocks can have differed between the second of those readings and a later
 * one, if both TSCs kept a steady rate.
 */
uint64_t weir_clock_uncertainty_ps(const struct weir_clock *ours,
				   const struct weir_clock_reading readings[2],
				   const struct weir_clock_reading *later);
