/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tracks the QPs in passing traffic. All memory is taken at the start; watching a frame allocates
 * nothing and reads no clock. One thread uses a tracker.
 */
#pragma once

#include "base/error.h"
#include "flow/flow.h"

#define WEIR_TRACKER_MAX_FLOWS (1U << 22)

struct weir_tracker {
	struct weir_flow *flows; /* in the order of their first frames */
	uint32_t flow_count;
	uint32_t max_flows;
	uint32_t bucket_mask;
	struct weir_flow **buckets; /* by key */
	struct weir_flow **unpaired; /* RC and UC requesters, by key without the QP */
	uint64_t search_steps; /* spent on pairing */
	uint64_t earned_steps;
	uint64_t skipped_searches; /* for lack of steps */
	struct weir_flow untracked; /* counts the frames of all flows beyond max_flows */
};

int weir_tracker_init(struct weir_tracker *tracker, uint32_t max_flows, struct weir_error *err);
void weir_tracker_free(struct weir_tracker *tracker);
/* Has the kernel back all of its memory now, so that no frame waits for that. */
void weir_tracker_touch(struct weir_tracker *tracker);
/* Forgets every flow. */
void weir_tracker_clear(struct weir_tracker *tracker);

/* Returns the frame's flow, or NULL if there is no room for it. */
const struct weir_flow *weir_tracker_watch(struct weir_tracker *tracker,
					   const struct weir_sighting *sighting);

/* Pairs what PSNs did not, on weaker evidence. Call it once no more frames will come. */
void weir_tracker_settle(struct weir_tracker *tracker);

/*
 * Gives `copy`, which started empty, the figures of the next flows that it has room for, but of no
 * more than `most`. Returns how many. `tracker` may watch frames between the calls.
 */
uint32_t weir_tracker_copy(struct weir_tracker *copy, const struct weir_tracker *tracker,
			   uint32_t most);
/* weir_tracker_settle() for a copy that is complete. */
void weir_tracker_settle_copy(struct weir_tracker *copy);

/* Sums all flows, the untracked too. */
void weir_tracker_totals(const struct weir_tracker *tracker, struct weir_flow_counters *counters,
			 struct weir_feedback_counters *feedback);
