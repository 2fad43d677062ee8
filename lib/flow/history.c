/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/history.h"

static uint64_t hash_of(const struct weir_flow *flow)
{
	return weir_flow_key_hash(&flow->key) ?: 1;
}

static struct weir_history_set *set_of(const struct weir_history *history, uint64_t hash)
{
	return &history->sets[hash % history->set_count];
}

static struct weir_aged_flow *find(struct weir_history_set *set, uint64_t hash)
{
	for (size_t i = 0; i < WEIR_DIM(set->flows); i++) {
		if (set->flows[i].key_hash == hash)
			return &set->flows[i];
	}
	return NULL;
}

/* Whether the next PSN is all of its state: no open gap, no retransmission under way, no READ. */
static bool is_quiescent(const struct weir_flow *flow)
{
	const struct weir_sequence *requests = &flow->requests;

	return flow->counters.read_requests == 0 &&
	       (flow->key.is_uet || !flow->responses.started) &&
	       requests->unseen_count + requests->old_gap_count == 0 &&
	       !requests->has_forgotten_gaps && requests->damaged_psns == 0 &&
	       weir_psn_diff(requests->next_psn, requests->last_psn) == 1;
}

void weir_history_remember(struct weir_history *history, const struct weir_flow *flow)
{
	/* ACKs, CNPs and datagrams have no sequence to follow. */
	if (!flow->requests.started && (flow->key.is_uet || !flow->responses.started))
		return;

	const uint64_t hash = hash_of(flow);
	struct weir_history_set *set = set_of(history, hash);
	struct weir_aged_flow *place = find(set, 0);

	if (place == NULL)
		place = &set->flows[set->overwritten++ % WEIR_HISTORY_SET_FLOWS];
	*place = (struct weir_aged_flow){
		.key_hash = hash,
		.next_psn = flow->requests.next_psn,
		.has_next_psn = flow->requests.started && !flow->read.open,
		.is_complete = is_quiescent(flow),
		.length_psns = flow->requests.length_psns,
	};
}

bool weir_history_recall(struct weir_history *history, struct weir_flow *flow)
{
	const uint64_t hash = hash_of(flow);
	struct weir_history_set *set = set_of(history, hash);
	struct weir_aged_flow *aged = find(set, hash);

	if (aged == NULL)
		return set->overwritten == 0;
	if (aged->has_next_psn) {
		weir_sequence_start(&flow->requests, aged->next_psn);
		flow->requests.last_psn = (aged->next_psn - 1) & WEIR_PSN_MASK;
		flow->requests.length_psns = aged->length_psns;
	}
	aged->key_hash = 0;
	return aged->is_complete;
}
