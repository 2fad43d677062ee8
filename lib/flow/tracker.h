/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tracks the QPs and PDCs in passing traffic. All memory is taken at the start; watching a frame
 * allocates nothing and reads no clock. One thread uses a tracker.
 */
#pragma once

#include "base/error.h"
#include "flow/history.h"

#define WEIR_TRACKER_MAX_FLOWS (1U << 22)

/* The flows that are not in the table: they have aged out, or there was no room for them. */
struct weir_unlisted_flows {
	struct weir_flow sum; /* only its counts mean anything */
	uint64_t aged_flows;
	uint64_t unrequested_frames; /* of those that made room for others */
};

void weir_unlisted_flows_add(struct weir_unlisted_flows *sum,
			     const struct weir_unlisted_flows *more);

struct weir_tracker {
	/* In order of first appearance, until some age out. A free entry has a frame count of 0. */
	struct weir_flow *flows;
	uint32_t flow_count;
	uint32_t max_flows;
	uint32_t bucket_mask;
	struct weir_flow **buckets; /* by key */
	struct weir_flow **unpaired; /* RC and UC requesters, by key without the QP */
	uint64_t search_steps; /* spent on pairing, out of a budget */
	uint64_t earned_steps;
	uint64_t skipped_searches; /* for lack of steps */
	struct weir_history history;
	struct weir_flow *free_flows; /* linked by next_in_bucket */
	uint32_t next_to_age; /* where the search for an idle flow goes on */
	struct weir_unlisted_flows unlisted;
};

int weir_tracker_init(struct weir_tracker *tracker, uint32_t max_flows, struct weir_error *err);
/* The same, but a full table ages an idle flow out to make room. Its counts stay in the totals. */
int weir_tracker_init_aging(struct weir_tracker *tracker, uint32_t max_flows,
			    struct weir_error *err);
/* The memory that an aging tracker takes for each of max_flows. */
#define WEIR_AGING_FLOW_BYTES \
	(sizeof(struct weir_flow) + WEIR_HISTORY_SETS_PER_FLOW * sizeof(struct weir_history_set))
void weir_tracker_free(struct weir_tracker *tracker);
/* Touches all of its memory now, so that no frame waits for a page fault. */
void weir_tracker_touch(struct weir_tracker *tracker);
/* Forgets every flow, with its counts. */
void weir_tracker_clear(struct weir_tracker *tracker);
/* Ages out every flow of an aging tracker. */
void weir_tracker_age_all(struct weir_tracker *tracker);

/* Counts a frame. Returns its flow, or NULL if the table has no room for that. */
const struct weir_flow *weir_tracker_watch(struct weir_tracker *tracker,
					   const struct weir_observed_frame *observed);

/* The same for a frame that weir_observed_validate_uet() has accepted. */
const struct weir_flow *weir_tracker_watch_uet(struct weir_tracker *tracker,
					       const struct weir_observed_frame *observed);

/* Pairs two flows that RDMA CM has named, if both are there. That overrules all other evidence. */
void weir_tracker_pair_by_cm(struct weir_tracker *tracker, const struct weir_flow_key *a,
			     const struct weir_flow_key *b);

/* RDMA CM asked at `asked_ns` to connect a flow's QP. If the flow is older, its PSNs begin again.
 */
void weir_tracker_reconnect(struct weir_tracker *tracker, const struct weir_flow_key *key,
			    uint64_t asked_ns);

/* After the last frame: pairs the remaining flows by UDP source port, or by elimination. */
void weir_tracker_finish_pairing(struct weir_tracker *tracker);

/*
 * Copies the counters of up to `most` more flows into `copy`, which started empty, and returns how
 * many. `tracker` may watch frames between the calls.
 */
uint32_t weir_tracker_copy(struct weir_tracker *copy, const struct weir_tracker *tracker,
			   uint32_t most);
/* weir_tracker_finish_pairing() for a copy that is complete. */
void weir_tracker_finish_copy(struct weir_tracker *copy);
/* Makes an aging tracker that can go on from where the aging `tracker` is. */
int weir_tracker_clone(struct weir_tracker *clone, const struct weir_tracker *tracker,
		       struct weir_error *err);

/* The sum of all flows' untracked_frames, with the frames for whose flow there was no room. */
uint64_t weir_tracker_untracked_frames(const struct weir_tracker *tracker);
/* The sum of weir_flow_unrequested_frames(). */
uint64_t weir_tracker_unrequested_frames(const struct weir_tracker *tracker);
/* These two sum all flows, the unlisted too. */
struct weir_pdc_counters weir_tracker_pdc_totals(const struct weir_tracker *tracker);
void weir_tracker_totals(const struct weir_tracker *tracker, struct weir_flow_counters *counters,
			 struct weir_feedback_counters *feedback);
