/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns a NIC's receive timestamps into the lab's clock, without reading the NIC's clock: DPDK has
 * no stable call for that, and not every driver has one at all. A frame that is found just after a
 * poll that found nothing is a reading of both clocks, and two such readings give a line.
 */
#pragma once

#include <stdbool.h>

#include "base/time.h"

struct weir_stamp_reading {
	uint64_t ticks;
	uint64_t at_ps;
	uint64_t error_ps; /* how much earlier the frame may have come */
};

/* Of one receive queue. All zeros is one that knows nothing yet. */
struct weir_stamps {
	uint64_t empty_ps; /* when the queue was last seen to be empty */
	uint64_t window_end_ps; /* 0 while there is no `best` */
	struct weir_stamp_reading best; /* of the present window */
	struct weir_stamp_reading first; /* at_ps is 0 without one */
	struct weir_stamp_reading latest;
	double ps_per_tick; /* 0 while it is unknown */
};

/* Notes the newest timestamp of a burst that was in hand by `now_ps`. */
void weir_stamps_update(struct weir_stamps *stamps, uint64_t ticks, uint64_t now_ps);

static inline double weir_stamps_line_ps(const struct weir_stamps *stamps, uint64_t ticks)
{
	return (double)stamps->latest.at_ps +
	       (double)(int64_t)(ticks - stamps->latest.ticks) * stamps->ps_per_tick;
}

/* Whatever the NIC's clock does, this lies between the polls that the frame came between. */
static inline uint64_t weir_stamps_arrival_ps(const struct weir_stamps *stamps, uint64_t ticks,
					      uint64_t now_ps)
{
	const double at_ps = weir_stamps_line_ps(stamps, ticks);

	if (stamps->ps_per_tick == 0 || at_ps >= (double)now_ps)
		return now_ps;
	return at_ps > (double)stamps->empty_ps ? (uint64_t)at_ps : stamps->empty_ps;
}
