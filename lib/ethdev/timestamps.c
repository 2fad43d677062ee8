/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/timestamps.h"

#include <math.h>

#define WINDOW_PS (10 * WEIR_MS)
#define WORST_READING_PS (WINDOW_PS / 100)
/* A reading this far from the prediction means that the NIC's clock was stepped. */
#define STEP_PS WEIR_MS

static bool has_stepped(const struct weir_stamps *stamps, const struct weir_stamp_reading *reading)
{
	return reading->ticks <= stamps->latest.ticks ||
	       (stamps->ps_per_tick != 0 && fabs(weir_stamps_line_ps(stamps, reading->ticks) -
						 (double)reading->at_ps) > (double)STEP_PS);
}

/* The rate is taken over all the time since the first reading, and the offset from the latest. */
static void take(struct weir_stamps *stamps, const struct weir_stamp_reading *reading)
{
	const struct weir_stamp_reading *first = &stamps->first;

	if (first->at_ps == 0 || has_stepped(stamps, reading)) {
		stamps->first = *reading;
		stamps->ps_per_tick = 0;
	} else if (reading->at_ps - first->at_ps >= WINDOW_PS) {
		stamps->ps_per_tick = (double)(reading->at_ps - first->at_ps) /
				      (double)(reading->ticks - first->ticks);
	}
	stamps->latest = *reading;
}

void weir_stamps_update(struct weir_stamps *stamps, uint64_t ticks, uint64_t now_ps)
{
	const struct weir_stamp_reading reading = {ticks, now_ps,
						   weir_time_before(now_ps, stamps->empty_ps)};

	if (stamps->window_end_ps != 0 && now_ps >= stamps->window_end_ps) {
		take(stamps, &stamps->best);
		stamps->window_end_ps = 0;
	}
	if (reading.error_ps > WORST_READING_PS)
		return;
	if (stamps->window_end_ps == 0) {
		stamps->window_end_ps = now_ps + WINDOW_PS;
		stamps->best = reading;
	} else if (reading.error_ps <= stamps->best.error_ps) {
		stamps->best = reading;
	}
}
