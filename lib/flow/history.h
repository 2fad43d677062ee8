/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where the flows that have aged out of a tracker left off, in 16 bytes each. A flow that comes
 * back is taken up from there, so that a gap or a retransmission at that moment is still found.
 */
#pragma once

#include "flow/flow.h"

#define WEIR_HISTORY_SET_FLOWS 16
/* With so many, a history loses next to nothing of ten times the flows that its tracker holds. */
#define WEIR_HISTORY_SETS_PER_FLOW 2

struct weir_aged_flow {
	uint64_t key_hash; /* 0 for a free place */
	uint32_t next_psn : 24;
	uint32_t has_next_psn : 1;
	uint32_t is_complete : 1; /* the flow's later frames can be judged as if it had not left */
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

/*
 * Gives a flow that has only its key what is remembered of it. Returns false if there is or may be
 * more that was forgotten, so that its counts of PSNs may be off.
 */
bool weir_history_recall(struct weir_history *history, struct weir_flow *flow);
