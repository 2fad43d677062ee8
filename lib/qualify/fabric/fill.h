/* SPDX-License-Identifier: BSD-3-Clause */
/* Fills a path: its receiver pauses the case's priority, and its sender goes on until it is paused.
 */
#pragma once

#include "qualify/fabric/traffic.h"

struct weir_path_fill {
	struct weir_fabric_trial t;
	struct weir_trial_stream *stream;
	struct weir_trial_storm *storm;
	uint64_t room_frames; /* what the lab says that the switches take before they pause */
	uint64_t full_ps; /* when the pause should have reached the sender */
};

/* Whether the lab has PFC for a priority at both ends of every link of the path. */
bool weir_path_is_lossless(const struct weir_lab *lab, const struct weir_fabric_path *path,
			   unsigned int priority);

/*
 * Plans a trial that sends `times` what the path should hold, and keeps it full for `hold_ps`.
 * Returns false if the path is not lossless, or a watchdog would end a storm that long.
 */
bool weir_path_fill_plan(struct weir_path_fill *fill, struct weir_case *c,
			 const struct weir_fabric_path *path, double times, uint64_t hold_ps);

/* How many of a traced stream's frames arrived while the storm lasted. */
uint32_t weir_path_fill_passed(const struct weir_path_fill *fill,
			       const struct weir_trial_stream *stream);

/*
 * A link that ignores PFC overflows its receiver's headroom only if it carries enough of the load,
 * since the links beside it soon pause the sender. This is the most flows that may share the load.
 */
uint32_t weir_path_fill_most_flows(const struct weir_lab *lab, const struct weir_fabric_path *path,
				   unsigned int priority);
