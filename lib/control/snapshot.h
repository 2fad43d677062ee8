/* SPDX-License-Identifier: BSD-3-Clause */
/* A copy of what a live run's ports and jobs have counted. Workers copy a few ports at a time. */
#pragma once

#include "live/live.h"
#include "switch/inspect.h"
#include "switch/queue_monitor.h"

/* Nothing but counters, which only grow. */
struct weir_port_counts {
	struct weir_port_counters counters;
	struct weir_priority_counters priorities[WEIR_PRIORITIES];
	uint64_t paused_ps[WEIR_PRIORITIES];
	uint64_t drops[WEIR_DROPS];
};

struct weir_port_reading {
	bool ours; /* otherwise the rest is zeros */
	bool of_switch;
	bool up;
	/* Masks of priorities. */
	uint8_t paused; /* by the peer */
	uint8_t pausing; /* the peer */
	uint8_t shown; /* 0, those that the lab names, and any other that has counted something */
	uint64_t time_ps;
	uint64_t speed_bps;
	struct weir_port_counts counts;
	/* Of a switch's port. */
	struct weir_port_usage usage;
	struct weir_depths depths[WEIR_PRIORITIES];
};

/* Starts as zeros. */
struct weir_snapshot {
	struct weir_port_reading *ports; /* by index in the lab */
	struct weir_traffic_counters *jobs; /* by worker and job; NULL without a workload */
	uint64_t *longest_gap_cycles; /* by worker */
};

/* Reads the ports from `first` to before `end`, the jobs and the workers. Returns 0 or -ENOMEM. */
int weir_snapshot_take(struct weir_snapshot *snapshot, struct weir_live *live, uint32_t first,
		       uint32_t end);
void weir_snapshot_free(struct weir_snapshot *snapshot);

/* A switch's shared pool, from the readings of all of its ports. */
struct weir_pool_usage {
	uint64_t shared_bytes;
	uint64_t shared_since_clear_bytes;
	uint64_t peak_shared_bytes;
	uint64_t headroom_bytes;
};

struct weir_pool_usage weir_snapshot_pool(const struct weir_snapshot *snapshot,
					  const struct weir_node_spec *node);
