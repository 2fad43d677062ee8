/* SPDX-License-Identifier: BSD-3-Clause */
/* What a live port's traffic has suffered because weir polled it late. */
#pragma once

#include <rte_common.h>

#include "base/time.h"

/* Lateness that has moved a time or a depth by more than this share of it makes a run invalid. */
#define WEIR_TOLERATED_DISTORTION 0.1

struct weir_lateness {
	uint64_t lost_ps; /* sending time that it lost while it had frames to send */
	/* The rest is known only on rings and memif, where each frame says when it arrived. */
	uint64_t host_frames; /* that a host received */
	uint64_t host_wait_ps; /* the sum of their waits to be noticed */
	uint64_t switch_wait_ps; /* the same at a switch, but for what it could make up */
	uint64_t late_frames; /* those that waited at a switch for longer than it could make up */
	uint64_t overrun_frames; /* that late pauses let in well beyond what the lab has room for */
};

/* Ports lose time side by side, so the worst one counts. The rest adds up. */
static inline void weir_lateness_add(struct weir_lateness *sum, const struct weir_lateness *part)
{
	sum->lost_ps = RTE_MAX(sum->lost_ps, part->lost_ps);
	sum->host_frames += part->host_frames;
	sum->host_wait_ps += part->host_wait_ps;
	sum->switch_wait_ps += part->switch_wait_ps;
	sum->late_frames += part->late_frames;
	sum->overrun_frames += part->overrun_frames;
}
