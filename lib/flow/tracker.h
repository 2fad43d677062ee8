/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tracks the QPs in passing traffic. All memory is taken at the start; watching a frame allocates
 * nothing and reads no clock. One thread uses a tracker.
 */
#pragma once

#include "base/error.h"
#include "flow/history.h"

#define WEIR_TRACKER_MAX_FLOWS (1U << 22)

/* The flows that are not in the table: they have aged out, or there was no room for them. */
struct weir_unlisted_flows {
	struct weir_flow sum; /* only its counts mean anything */
	uint64_t aged_flows;
};

void weir_unlisted_flows_add(struct weir_unlisted_flows *sum,
			     const struct weir_unlisted_flows *more);

struct weir_tracker {
	/* In the order of their first frames, until some age out. A free place has no frames. */
	struct weir_flow *flows;
	uint32_t flow_count;
	uint32_t max_flows;
	uint32_t bucket_mask;
	struct weir_flow **buckets; /* by key */
	struct weir_flow **unpaired; /* RC and UC requesters, by key without the QP */
	uint64_t search_steps; /* spent on pairing */
	uint64_t earned_steps;
	uint64_t skipped_searches; /* for lack of steps */
	struct weir_history history;
	struct weir_flow *free_flows; /* linked by next_in_bucket */
	uint32_t next_to_age; /* where the search for an idle flow goes on */
	struct weir_unlisted_flows unlisted;
};

int weir_tracker_init(struct weir_tracker *tracker, uint32_t max_flows, struct weir_error *err);
/*
 * The same for a tracker that makes room for a new flow when it is full, by letting an idle one age
 * out. Its counts stay in the totals. A flow's place in `flows` is then its own only for a while.
 */
int weir_tracker_init_aging(struct weir_tracker *tracker, uint32_t max_flows,
			    struct weir_error *err);
/* What such a tracker takes for each of max_flows. */
#define WEIR_AGING_FLOW_BYTES \
	(sizeof(struct weir_flow) + WEIR_HISTORY_SETS_PER_FLOW * sizeof(struct weir_history_set))
void weir_tracker_free(struct weir_tracker *tracker);
/* Has the kernel back all of its memory now, so that no frame waits for that. */
void weir_tracker_touch(struct weir_tracker *tracker);
/* Forgets every flow, with its counts. */
void weir_tracker_clear(struct weir_tracker *tracker);
/* Has every flow of an aging tracker age out now. */
void weir_tracker_age_all(struct weir_tracker *tracker);

/* Returns the frame's flow, or NULL if there is no room for it. */
const struct weir_flow *weir_tracker_watch(struct weir_tracker *tracker,
					   const struct weir_observed_frame *observed);

/* Pairs what PSNs did not, on weaker evidence. Call it once no more frames will come. */
void weir_tracker_finish_pairing(struct weir_tracker *tracker);

/*
 * Gives `copy`, which started empty, the figures of the next flows that it has room for, but of no
 * more than `most`. Returns how many. `tracker` may watch frames between the calls.
 */
uint32_t weir_tracker_copy(struct weir_tracker *copy, const struct weir_tracker *tracker,
			   uint32_t most);
/* weir_tracker_finish_pairing() for a copy that is complete. */
void weir_tracker_finish_copy(struct weir_tracker *copy);

/* The sum of all flows' untracked_frames, with the frames for whose flow there was no room. */
uint64_t weir_tracker_untracked_frames(const struct weir_tracker *tracker);
/* Sums all flows, the unlisted too. */
void weir_tracker_totals(const struct weir_tracker *tracker, struct weir_flow_counters *counters,
			 struct weir_feedback_counters *feedback);
