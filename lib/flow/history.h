/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Remembers the next PSN of each flow that has aged out of a tracker, in 16 bytes. If the flow
 * comes back, a gap or a retransmission in its first frames is still found.
 */
#pragma once

#include "flow/flow.h"

#define WEIR_HISTORY_SET_FLOWS 16
/* At this size, a history remembers nearly all of ten times as many flows as its tracker holds. */
#define WEIR_HISTORY_SETS_PER_FLOW 2

struct weir_aged_flow {
	uint64_t key_hash; /* 0 for a free entry */
	uint32_t next_psn : 24;
	uint32_t has_next_psn : 1;
	uint32_t is_complete : 1; /* no PSN state was lost when the flow aged out */
	uint32_t length_psns;
};

struct weir_history_set {
	struct weir_aged_flow flows[WEIR_HISTORY_SET_FLOWS];
	uint64_t overwritten;
};

/* All zeros is the history of a tracker whose flows do not age. */
struct weir_history {
	struct weir_history_set *sets;
	uint32_t set_count;
};

void weir_history_remember(struct weir_history *history, const struct weir_flow *flow);

/* Restores a new flow's PSN state. False if some may have been lost, so counts may be off. */
bool weir_history_recall(struct weir_history *history, struct weir_flow *flow);
