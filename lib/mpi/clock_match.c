/* SPDX-License-Identifier: BSD-3-Clause */
#include "mpi/clock_match.h"

#include <math.h>

static double since(uint64_t cycles, uint64_t origin_cycles)
{
	return (double)(int64_t)(cycles - origin_cycles);
}

static double ratio(const struct weir_clock_reading readings[2])
{
	return since(readings[1].their_cycles, readings[0].their_cycles) /
	       since(readings[1].our_cycles, readings[0].our_cycles);
}

static uint64_t predict(const struct weir_clock_reading readings[2], uint64_t our_cycles)
{
	return readings[1].their_cycles +
	       (uint64_t)llround(since(our_cycles, readings[1].our_cycles) * ratio(readings));
}

struct weir_clock weir_clock_match(const struct weir_clock *ours,
				   const struct weir_clock_reading readings[2])
{
	return (struct weir_clock){
		.start_cycles = predict(readings, ours->start_cycles),
		.ps_per_cycle = (uint64_t)llround((double)ours->ps_per_cycle / ratio(readings)),
		.start_ns = ours->start_ns,
		.hz = ours->hz * ratio(readings),
	};
}

/* The error changes linearly with time, so it is greatest at one of the two readings. */
uint64_t weir_clock_uncertainty_ps(const struct weir_clock *ours,
				   const struct weir_clock_reading readings[2],
				   const struct weir_clock_reading *later)
{
	const double drift_cycles =
		fabs(since(later->their_cycles, predict(readings, later->our_cycles))) /
		ratio(readings);
	const double cycles = fmax((double)readings[1].trip_cycles / 2,
				   drift_cycles + (double)later->trip_cycles / 2);

	return weir_clock_ps(ours, ours->start_cycles + (uint64_t)ceil(cycles));
}
