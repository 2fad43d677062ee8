/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue monitor watches the queues of one switch port: it keeps a histogram of each one's depth,
 * and logs their microbursts. Only the port's worker touches it while the switch runs.
 */
#pragma once

#include "port/port.h"

#define WEIR_DEPTH_BUCKETS 16

/* A histogram of the frames sent from a queue, by its depth after the burst that they were in. */
struct weir_depths {
	uint64_t frames[WEIR_DEPTH_BUCKETS]; /* not cumulative */
	uint64_t sum_bytes;
};

/* A bucket's upper bound: 0, then 4 KiB to 32 MiB by doubling. The last has none. */
static inline uint64_t weir_depth_bound_bytes(unsigned int bucket)
{
	return bucket == 0 ? 0 : UINT64_C(2048) << bucket;
}

struct weir_microburst_totals {
	uint64_t count;
	uint64_t total_ps;
	uint64_t longest_ps;
};

struct weir_queue_monitor;

/*
 * Makes a monitor for a switch's port, which is off until it is set. It can watch microbursts only
 * if it is made `for_microbursts`. Returns NULL without memory. Give it back with free() once the
 * switch no longer runs, or if it was never set.
 */
struct weir_queue_monitor *weir_queue_monitor_create(struct weir_port *port, bool for_microbursts);

/*
 * For the port's worker, or for while it stands still. `watched` is a mask of enum weir_watcher, of
 * which this heeds microbursts and depths. `for_metrics` keeps the histograms going even if depths
 * are not watched. A monitor that is turned off keeps what it has counted.
 */
void weir_queue_monitor_set(struct weir_queue_monitor *monitor, unsigned int watched,
			    const struct weir_microburst_spec *microbursts, bool for_metrics,
			    uint64_t now_ps);

/* These too are for the port's worker, or for while it stands still. */

/* The watchers that have been on since the start or the last restart, as a mask. */
unsigned int weir_queue_monitor_reported(const struct weir_queue_monitor *monitor);
/* A result's histogram, which has only the frames that left while depths were watched. */
struct weir_depths weir_queue_monitor_watched_depths(const struct weir_queue_monitor *monitor,
						     unsigned int priority);
/* The metrics' histogram. */
const struct weir_depths *weir_queue_monitor_depths(const struct weir_queue_monitor *monitor,
						    unsigned int priority);
const struct weir_microburst_totals *
weir_queue_monitor_microbursts(const struct weir_queue_monitor *monitor);
/* Sets those totals back to zero, and forgets the watchers that are off. */
void weir_queue_monitor_restart(struct weir_queue_monitor *monitor);

/* After the run: logs the microbursts that have not ended. */
void weir_queue_monitor_finish(struct weir_queue_monitor *monitor, uint64_t now_ps);

/* The switch calls these after it has added frames to a queue, or taken some out. */
void weir_queue_monitor_rise(struct weir_queue_monitor *monitor,
			     const struct weir_frame_meta *first, uint32_t cells);
void weir_queue_monitor_fall(struct weir_queue_monitor *monitor, unsigned int priority,
			     unsigned int sent_frames, uint64_t now_ps);
