/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Converts a NIC's receive timestamps to the lab's clock. DPDK has no stable call to read a NIC's
 * clock, so we calibrate from frames: one found just after an empty poll has a known time on both
 * clocks, and two of those give a rate and an offset.
 */
#pragma once

#include <stdbool.h>

#include "base/time.h"

struct weir_stamp_reading {
	uint64_t ticks;
	uint64_t at_ps;
	uint64_t error_ps; /* how much earlier the frame may have come */
};

/* The calibration of one receive queue. It starts as zeros. */
struct weir_stamps {
	uint64_t empty_ps; /* when the queue was last seen to be empty */
	uint64_t window_end_ps; /* 0 while there is no `best` */
	struct weir_stamp_reading best; /* the most precise reading in this window */
	struct weir_stamp_reading first; /* at_ps is 0 without one */
	struct weir_stamp_reading latest;
	double ps_per_tick; /* 0 while it is unknown */
};

/* Calibrates with the newest timestamp of a burst that had been received by `now_ps`. */
void weir_stamps_update(struct weir_stamps *stamps, uint64_t ticks, uint64_t now_ps);

static inline double weir_stamps_line_ps(const struct weir_stamps *stamps, uint64_t ticks)
{
	return (double)stamps->latest.at_ps +
	       (double)(int64_t)(ticks - stamps->latest.ticks) * stamps->ps_per_tick;
}

/* A frame's time of arrival, clamped between the last empty poll and `now_ps`. */
static inline uint64_t weir_stamps_arrival_ps(const struct weir_stamps *stamps, uint64_t ticks,
					      uint64_t now_ps)
{
	const double at_ps = weir_stamps_line_ps(stamps, ticks);

	if (stamps->ps_per_tick == 0 || at_ps >= (double)now_ps)
		return now_ps;
	return at_ps > (double)stamps->empty_ps ? (uint64_t)at_ps : stamps->empty_ps;
}
