/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/tracker.h"

#include <assert.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/param.h>

#include "flow/pairing.h"
#include "wire/uet.h"

/* How many flows are compared to find one to age out, which bounds the cost of a new flow. */
#define AGING_CANDIDATES 8
/* A flow with losses or errors ages out a second later, since people will look for it. */
#define TROUBLED_GRACE_NS 1000000000

static_assert(sizeof(struct weir_flow_key) == 2 * sizeof(struct weir_ip) + 14, "a key has padding");

int weir_tracker_init(struct weir_tracker *tracker, uint32_t max_flows, struct weir_error *err)
{
	const uint32_t bucket_count = 1U << g_bit_storage(max_flows - 1);

	assert(max_flows > 0 && max_flows <= WEIR_TRACKER_MAX_FLOWS);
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

int weir_tracker_init_aging(struct weir_tracker *tracker, uint32_t max_flows,
			    struct weir_error *err)
{
	const int status = weir_tracker_init(tracker, max_flows, err);

	if (status < 0)
		return status;
	tracker->history.set_count = WEIR_HISTORY_SETS_PER_FLOW * max_flows;
	tracker->history.sets = calloc(tracker->history.set_count, sizeof(struct weir_history_set));
	if (tracker->history.sets != NULL)
		return 0;
	weir_tracker_free(tracker);
	return WEIR_NO_MEMORY(err);
}

void weir_tracker_free(struct weir_tracker *tracker)
{
	free(tracker->history.sets);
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

static void empty_table(struct weir_tracker *tracker)
{
	const size_t bytes = (tracker->bucket_mask + (size_t)1) * sizeof(struct weir_flow *);

	*tracker = (struct weir_tracker){
		.flows = tracker->flows,
		.max_flows = tracker->max_flows,
		.bucket_mask = tracker->bucket_mask,
		.buckets = memset(tracker->buckets, 0, bytes),
		.unpaired = memset(tracker->unpaired, 0, bytes),
		.history = tracker->history,
		.unlisted = tracker->unlisted,
	};
}

void weir_tracker_clear(struct weir_tracker *tracker)
{
	empty_table(tracker);
	tracker->unlisted = (struct weir_unlisted_flows){0};
	if (tracker->history.sets != NULL)
		explicit_bzero(tracker->history.sets,
			       tracker->history.set_count * sizeof(struct weir_history_set));
}

static void add_counts(struct weir_flow_counters *counters, struct weir_feedback_counters *feedback,
		       const struct weir_flow *flow)
{
	weir_counters_add(&weir_flow_counter_list, counters, &flow->counters);
	weir_counters_add(&weir_feedback_counter_list, feedback, &flow->feedback);
}

void weir_unlisted_flows_add(struct weir_unlisted_flows *sum,
			     const struct weir_unlisted_flows *more)
{
	add_counts(&sum->sum.counters, &sum->sum.feedback, &more->sum);
	weir_counters_add(&weir_pdc_counter_list, &sum->sum.pdc.counters, &more->sum.pdc.counters);
	sum->aged_flows += more->aged_flows;
}

static void move_to_history(struct weir_tracker *tracker, const struct weir_flow *flow)
{
	weir_history_remember(&tracker->history, flow);
	add_counts(&tracker->unlisted.sum.counters, &tracker->unlisted.sum.feedback, flow);
	weir_counters_add(&weir_pdc_counter_list, &tracker->unlisted.sum.pdc.counters,
			  &flow->pdc.counters);
	tracker->unlisted.sum.untracked_frames += flow->untracked_frames;
	tracker->unlisted.aged_flows++;
}

void weir_tracker_age_all(struct weir_tracker *tracker)
{
	for (uint32_t i = 0; i < tracker->flow_count; i++) {
		if (tracker->flows[i].counters.frames > 0)
			move_to_history(tracker, &tracker->flows[i]);
	}
	empty_table(tracker);
}

static struct weir_flow **bucket_of(const struct weir_tracker *tracker,
				    const struct weir_flow_key *key)
{
	return &tracker->buckets[weir_flow_key_hash(key) & tracker->bucket_mask];
}

static void age_out(struct weir_tracker *tracker, struct weir_flow *flow)
{
	struct weir_flow **link = bucket_of(tracker, &flow->key);

	while (*link != flow)
		link = &(*link)->next_in_bucket;
	*link = flow->next_in_bucket;
	if (flow->requests.started)
		weir_pairing_withdraw(tracker, flow);
	move_to_history(tracker, flow);
	*flow = (struct weir_flow){.next_in_bucket = tracker->free_flows};
	tracker->free_flows = flow;
}

static uint64_t wanted_until_ns(const struct weir_flow *flow)
{
	const bool is_troubled = flow->counters.psn_gaps + flow->counters.retransmitted_frames +
					 flow->counters.icrc_errors +
					 flow->pdc.counters.crc_errors + flow->feedback.naks >
				 0;

	return flow->latest_ns + (is_troubled ? TROUBLED_GRACE_NS : 0);
}

/* The two flows of a connection age out together, so that neither is left without its peer. */
static void age_out_an_idle_connection(struct weir_tracker *tracker)
{
	struct weir_flow *idlest = NULL;
	uint64_t idlest_ns = 0;

	for (unsigned int i = 0; i < AGING_CANDIDATES; i++) {
		struct weir_flow *flow = &tracker->flows[tracker->next_to_age];
		const uint64_t until_ns =
			MAX(wanted_until_ns(flow), wanted_until_ns(flow->peer ?: flow));

		tracker->next_to_age = (tracker->next_to_age + 1) % tracker->max_flows;
		if (idlest == NULL || until_ns < idlest_ns) {
			idlest = flow;
			idlest_ns = until_ns;
		}
	}

	struct weir_flow *peer = idlest->peer;

	/* While each still has its peer's NAKs to go by. */
	tracker->unlisted.unrequested_frames += weir_flow_unrequested_frames(idlest);
	if (peer != NULL) {
		tracker->unlisted.unrequested_frames += weir_flow_unrequested_frames(peer);
		age_out(tracker, peer);
	}
	age_out(tracker, idlest);
}

/* Returns NULL if the table is full and its flows do not age. */
static struct weir_flow *take_place(struct weir_tracker *tracker)
{
	if (tracker->flow_count < tracker->max_flows)
		return &tracker->flows[tracker->flow_count++];
	if (tracker->history.sets == NULL)
		return NULL;
	if (tracker->free_flows == NULL)
		age_out_an_idle_connection(tracker);

	struct weir_flow *flow = tracker->free_flows;

	tracker->free_flows = flow->next_in_bucket;
	return flow;
}

/* The addresses are copied in place: reading back a 17-byte temporary stalls the processor. */
static inline void read_key(const struct weir_observed_frame *observed, uint32_t qpn,
			    struct weir_flow_key *key)
{
	const struct weir_headers *h = observed->headers;
	const uint8_t *ip = observed->frame + h->l3_at;

	*key = (struct weir_flow_key){
		.src.version = weir_ip_version(ip),
		.dst.version = weir_ip_version(ip),
		.vlan = h->tci < 0 ? 0 : h->tci & WEIR_VLAN_ID_MASK,
		.outer_vlan = observed->outer_vlan,
		.is_roce_v1 = h->ether_type == WEIR_ETHER_ROCE_V1,
		.vni = observed->vni,
		.qpn = qpn,
	};
	if (weir_ip_version(ip) == 4) {
		memcpy(key->src.bytes, WEIR_FIELD(ip, ipv4, src), sizeof(uint32_t));
		memcpy(key->dst.bytes, WEIR_FIELD(ip, ipv4, dst), sizeof(uint32_t));
	} else {
		memcpy(key->src.bytes, WEIR_FIELD(ip, ipv6, src), sizeof(key->src.bytes));
		memcpy(key->dst.bytes, WEIR_FIELD(ip, ipv6, dst), sizeof(key->dst.bytes));
	}
}

static inline struct weir_flow *find_in(struct weir_flow *const *bucket,
					const struct weir_flow_key *key)
{
	for (struct weir_flow *flow = *bucket; flow != NULL; flow = flow->next_in_bucket) {
		__builtin_prefetch(&flow->earliest_ns);
		__builtin_prefetch(&flow->counters.ecn_marked_frames);
		__builtin_prefetch(&flow->requests);
		if (memcmp(&flow->key, key, sizeof(*key)) == 0)
			return flow;
	}
	return NULL;
}

void weir_tracker_pair_by_cm(struct weir_tracker *tracker, const struct weir_flow_key *a,
			     const struct weir_flow_key *b)
{
	struct weir_flow *first = find_in(bucket_of(tracker, a), a);
	struct weir_flow *second = find_in(bucket_of(tracker, b), b);

	if (first != NULL && second != NULL && first != second)
		weir_pairing_impose(tracker, first, second);
}

void weir_tracker_reconnect(struct weir_tracker *tracker, const struct weir_flow_key *key,
			    uint64_t asked_ns)
{
	struct weir_flow *flow = find_in(bucket_of(tracker, key), key);

	if (flow != NULL && flow->earliest_ns <= asked_ns)
		flow->is_reconnected = true;
}

/* Returns NULL if the flow is new and there is no room. */
static struct weir_flow *find_or_add(struct weir_tracker *tracker, const struct weir_flow_key *key)
{
	struct weir_flow **bucket = bucket_of(tracker, key);
	struct weir_flow *flow = find_in(bucket, key);

	if (flow != NULL)
		return flow;
	flow = take_place(tracker);
	if (flow == NULL) {
		tracker->unlisted.sum.untracked_frames++;
		return NULL;
	}
	*flow = (struct weir_flow){.key = *key, .next_in_bucket = *bucket, .transport = -1};
	*bucket = flow;
	if (tracker->unlisted.aged_flows > 0 && !weir_history_recall(&tracker->history, flow))
		flow->untracked_frames++;
	if (flow->requests.started)
		weir_pairing_offer(tracker, flow);
	return flow;
}

const struct weir_flow *weir_tracker_watch(struct weir_tracker *tracker,
					   const struct weir_observed_frame *observed)
{
	struct weir_flow_key key;

	read_key(observed, weir_bth_qpn(weir_observed_bth(observed)), &key);

	struct weir_flow *flow = find_or_add(tracker, &key);

	weir_flow_count(flow ?: &tracker->unlisted.sum, observed);
	if (flow == NULL)
		return NULL;

	uint8_t flags = weir_opcodes[weir_bth_opcode(weir_observed_bth(observed))].flags;
	bool was_requester = flow->requests.started;

	if (flow->peer == NULL && (flags & WEIR_OPF_RESPONSE) && !observed->damaged)
		weir_pairing_try(tracker, flow, observed);
	weir_flow_track_psns(flow, observed);
	if (flow->requests.started && !was_requester)
		weir_pairing_offer(tracker, flow);
	return flow;
}

const struct weir_flow *weir_tracker_watch_uet(struct weir_tracker *tracker,
					       const struct weir_observed_frame *observed)
{
	const uint8_t *pds = observed->frame + observed->pds_at;
	struct weir_flow_key key;

	read_key(observed, WEIR_GET(pds, pds, source_pdc), &key);
	key.is_uet = true;
	if (weir_observed_is_from_target(observed)) {
		const struct weir_ip target = key.src;

		key.src = key.dst;
		key.dst = target;
		key.qpn = WEIR_GET(pds, pds, destination_pdc);
	}

	struct weir_flow *flow = find_or_add(tracker, &key);

	if (flow != NULL)
		weir_pdc_count(flow, observed);
	return flow;
}

struct weir_pdc_counters weir_tracker_pdc_totals(const struct weir_tracker *tracker)
{
	struct weir_pdc_counters sum = tracker->unlisted.sum.pdc.counters;

	for (uint32_t i = 0; i < tracker->flow_count; i++)
		weir_counters_add(&weir_pdc_counter_list, &sum, &tracker->flows[i].pdc.counters);
	return sum;
}

uint64_t weir_tracker_untracked_frames(const struct weir_tracker *tracker)
{
	uint64_t frames = tracker->unlisted.sum.untracked_frames;

	for (uint32_t i = 0; i < tracker->flow_count; i++)
		frames += tracker->flows[i].untracked_frames;
	return frames;
}

uint64_t weir_tracker_unrequested_frames(const struct weir_tracker *tracker)
{
	uint64_t frames = tracker->unlisted.unrequested_frames;

	for (uint32_t i = 0; i < tracker->flow_count; i++)
		frames += weir_flow_unrequested_frames(&tracker->flows[i]);
	return frames;
}

void weir_tracker_totals(const struct weir_tracker *tracker, struct weir_flow_counters *counters,
			 struct weir_feedback_counters *feedback)
{
	*counters = tracker->unlisted.sum.counters;
	*feedback = tracker->unlisted.sum.feedback;
	for (uint32_t i = 0; i < tracker->flow_count; i++)
		add_counts(counters, feedback, &tracker->flows[i]);
}
