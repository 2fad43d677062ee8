/* SPDX-License-Identifier: BSD-3-Clause */
/* How much a live port's traffic was distorted because weir polled the port late. */
#pragma once

#include <rte_common.h>

#include "base/time.h"

/* A run is invalid if lateness changed a time or a queue depth by more than this fraction. */
#define WEIR_TOLERATED_DISTORTION 0.1

struct weir_lateness {
	uint64_t lost_ps; /* sending time that it lost while it had frames to send */
	/* How often a divided switch port found its headroom full of frames that had gone on. */
	uint64_t kept_overflows;
	/* The rest is known only on rings and memif, where each frame says when it arrived. */
	uint64_t host_frames; /* frames that a host received */
	uint64_t host_wait_ps; /* the total time from their arrival until weir polled them */
	uint64_t switch_wait_ps; /* the same at a switch, less what the egress caught up on */
	uint64_t late_frames; /* frames that waited at a switch too long to catch up on */
	uint64_t overrun_frames; /* frames that a late pause let in, far beyond the headroom */
};

/* Ports lose time in parallel, so lost_ps is the maximum. The other fields are sums. */
static inline void weir_lateness_add(struct weir_lateness *sum, const struct weir_lateness *part)
{
	sum->lost_ps = RTE_MAX(sum->lost_ps, part->lost_ps);
	sum->kept_overflows += part->kept_overflows;
	sum->host_frames += part->host_frames;
	sum->host_wait_ps += part->host_wait_ps;
	sum->switch_wait_ps += part->switch_wait_ps;
	sum->late_frames += part->late_frames;
	sum->overrun_frames += part->overrun_frames;
}
