/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/tracker.h"

#include <assert.h>
#include <stdlib.h>

#include "flow/pairing.h"

static_assert(sizeof(struct weir_flow_key) == 2 * sizeof(struct weir_ip) + 10, "a key has padding");

int weir_tracker_init(struct weir_tracker *tracker, uint32_t max_flows, struct weir_error *err)
{
	uint32_t bucket_count = 1;

	assert(max_flows > 0 && max_flows <= WEIR_TRACKER_MAX_FLOWS);
	while (bucket_count < max_flows)
		bucket_count *= 2;
	*tracker = (struct weir_tracker){
		.flows = calloc(max_flows, sizeof(struct weir_flow)),
		.max_flows = max_flows,
		.bucket_mask = bucket_count - 1,
		.buckets = calloc(bucket_count, sizeof(struct weir_flow *)),
		.unpaired = calloc(bucket_count, sizeof(struct weir_flow *)),
	};
	if (tracker->flows == NULL || tracker->buckets == NULL || tracker->unpaired == NULL) {
		weir_tracker_free(tracker);
		return WEIR_FAIL(err, ENOMEM, "not enough memory to track %u flows", max_flows);
	}
	return 0;
}

void weir_tracker_free(struct weir_tracker *tracker)
{
	free(tracker->flows);
	free(tracker->buckets);
	free(tracker->unpaired);
	*tracker = (struct weir_tracker){0};
}

void weir_tracker_touch(struct weir_tracker *tracker)
{
	explicit_bzero(tracker->flows, tracker->max_flows * sizeof(struct weir_flow));
	weir_tracker_clear(tracker);
}

void weir_tracker_clear(struct weir_tracker *tracker)
{
	const size_t bytes = (tracker->bucket_mask + (size_t)1) * sizeof(struct weir_flow *);

	*tracker = (struct weir_tracker){
		.flows = tracker->flows,
		.max_flows = tracker->max_flows,
		.bucket_mask = tracker->bucket_mask,
		.buckets = memset(tracker->buckets, 0, bytes),
		.unpaired = memset(tracker->unpaired, 0, bytes),
	};
}

static struct weir_flow_key key_of(const struct weir_sighting *sighting)
{
	const struct weir_headers *h = sighting->headers;

	return (struct weir_flow_key){
		.src = weir_ip_src(sighting->frame + h->l3_at),
		.dst = weir_ip_dst(sighting->frame + h->l3_at),
		.vlan = h->tci < 0 ? 0 : h->tci & WEIR_VLAN_ID_MASK,
		.outer_vlan = sighting->outer_vlan,
		.qpn = weir_bth_qpn(weir_sighting_bth(sighting)),
	};
}

/* Returns NULL if the flow is new and there is no room. */
static struct weir_flow *find_or_add(struct weir_tracker *tracker, const struct weir_flow_key *key)
{
	struct weir_flow **bucket =
		&tracker->buckets[weir_flow_key_hash(key) & tracker->bucket_mask];
	struct weir_flow *flow;

	for (flow = *bucket; flow != NULL; flow = flow->next_in_bucket) {
		if (memcmp(&flow->key, key, sizeof(*key)) == 0)
			return flow;
	}
	if (tracker->flow_count == tracker->max_flows)
		return NULL;
	flow = &tracker->flows[tracker->flow_count++];
	*flow = (struct weir_flow){.key = *key, .next_in_bucket = *bucket, .transport = -1};
	*bucket = flow;
	return flow;
}

const struct weir_flow *weir_tracker_watch(struct weir_tracker *tracker,
					   const struct weir_sighting *sighting)
{
	struct weir_flow_key key = key_of(sighting);
	struct weir_flow *flow = find_or_add(tracker, &key);

	weir_flow_count(flow ?: &tracker->untracked, sighting);
	if (flow == NULL)
		return NULL;

	uint8_t flags = weir_opcodes[weir_bth_opcode(weir_sighting_bth(sighting))].flags;
	bool was_requester = flow->requests.started;

	if (flow->peer == NULL && (flags & WEIR_OPF_RESPONSE) && !sighting->damaged)
		weir_pairing_try(tracker, flow, sighting);
	weir_flow_follow(flow, sighting);
	if (flow->requests.started && !was_requester)
		weir_pairing_offer(tracker, flow);
	return flow;
}

void weir_tracker_totals(const struct weir_tracker *tracker, struct weir_flow_counters *counters,
			 struct weir_feedback_counters *feedback)
{
	*counters = tracker->untracked.counters;
	*feedback = tracker->untracked.feedback;
	for (uint32_t i = 0; i < tracker->flow_count; i++) {
		weir_counters_add(&weir_flow_counter_list, counters, &tracker->flows[i].counters);
		weir_counters_add(&weir_feedback_counter_list, feedback,
				  &tracker->flows[i].feedback);
	}
}
