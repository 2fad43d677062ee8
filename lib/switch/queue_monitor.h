/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A queue monitor watches the queues of one switch port: it keeps a histogram of each one's depth,
 * and logs their microbursts. Only the port's worker touches it while the switch runs.
 */
#pragma once

#include "port/port.h"

#define WEIR_DEPTH_BUCKETS 16

/* The frames that left a queue, by how much was left in it after them and those sent with them. */
struct weir_depths {
	uint64_t frames[WEIR_DEPTH_BUCKETS]; /* each frame is in one: they do not add up */
	uint64_t sum_bytes;
};

/* The most that a bucket takes: 0, then 4 KiB to 32 MiB by doubling. The last has no bound. */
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
 * For a switch's port, before any traffic. `microbursts` is NULL to keep only the histograms. NULL
 * without memory. Give it back with free() once the switch no longer runs.
 */
struct weir_queue_monitor *
weir_queue_monitor_attach(struct weir_port *port, const struct weir_microburst_spec *microbursts);

/* For the port's worker, or while none runs. */
const struct weir_depths *weir_queue_monitor_depths(const struct weir_queue_monitor *monitor,
						    unsigned int priority);
const struct weir_microburst_totals *
weir_queue_monitor_microbursts(const struct weir_queue_monitor *monitor);
/* Sets those totals back to zero. */
void weir_queue_monitor_restart(struct weir_queue_monitor *monitor);

/* After the run: logs the microbursts that have not ended. */
void weir_queue_monitor_finish(struct weir_queue_monitor *monitor, uint64_t now_ps);

/* The switch calls these once the queue has changed. */
void weir_queue_monitor_rise(struct weir_queue_monitor *monitor,
			     const struct weir_frame_meta *first, uint32_t cells);
void weir_queue_monitor_fall(struct weir_queue_monitor *monitor, unsigned int priority,
			     unsigned int sent_frames, uint64_t now_ps);
