/* SPDX-License-Identifier: BSD-3-Clause */
#include "flow/pairing.h"

/*
 * A search visits every unpaired requester between two hosts, so all searches share a budget of
 * steps. The first part pairs some 10,000 QPs that start at once, and each response adds a little.
 */
#define FIRST_STEPS (UINT64_C(1) << 26)
#define STEPS_PER_RESPONSE 16
/* A flow searches on each of its first 64 responses, and then on every 64th. */
#define EAGER_ATTEMPTS 64

/* Each kind of evidence outweighs all those before it. */
enum evidence {
	SAME_PORT = 1 << 0,
	PORT_NAMES_QPS = 1 << 1,
	AWAITS_PSN = 1 << 2,
};

enum scope {
	BY_PORT,
	BY_PSN,
	/* At a router, the two directions come in on different VLANs or VNIs. */
	BY_PSN_ON_ANY_NETWORK,
};

struct search {
	struct weir_flow *best; /* NULL if there is none, or a tie */
	int evidence;
	uint32_t candidates;
};

static struct weir_flow_key hosts_of(const struct weir_flow *flow, bool reversed)
{
	struct weir_flow_key key = flow->key;

	key.qpn = key.vni = key.vlan = key.outer_vlan = 0;
	if (reversed) {
		key.src = flow->key.dst;
		key.dst = flow->key.src;
	}
	return key;
}

static struct weir_flow **list_of(struct weir_tracker *tracker, const struct weir_flow_key *hosts)
{
	return &tracker->unpaired[weir_flow_key_hash(hosts) & tracker->bucket_mask];
}

static bool runs_between(const struct weir_flow *flow, const struct weir_flow_key *hosts)
{
	struct weir_flow_key own = hosts_of(flow, false);

	return memcmp(&own, hosts, sizeof(own)) == 0;
}

static bool share_network(const struct weir_flow_key *a, const struct weir_flow_key *b)
{
	return a->vlan == b->vlan && a->outer_vlan == b->outer_vlan && a->vni == b->vni;
}

/* Linux derives the UDP port from both QPNs, or a shared flow label. Some NICs use their QPN. */
static int port_evidence(const struct weir_flow *requester, const struct weir_flow *responder)
{
	uint16_t port = requester->source_port;
	bool names_qps = port == weir_roce_source_port(requester->key.qpn, responder->key.qpn) ||
			 port == responder->key.qpn;

	return (names_qps ? PORT_NAMES_QPS : 0) | (port == responder->source_port ? SAME_PORT : 0);
}

/* Finds the likeliest peer of `flow` among the unpaired requesters. */
static struct search search(struct weir_tracker *tracker, const struct weir_flow *flow,
			    enum scope scope)
{
	struct weir_flow_key hosts = hosts_of(flow, true);
	struct weir_flow **link = list_of(tracker, &hosts);
	struct search found = {.evidence = -1};

	if (tracker->search_steps > FIRST_STEPS + tracker->earned_steps) {
		tracker->skipped_searches++;
		return found;
	}
	for (; *link != NULL; tracker->search_steps++) {
		struct weir_flow *other = *link;

		if (other->peer != NULL) {
			*link = other->next_unpaired;
			continue;
		}
		link = &other->next_unpaired;
		if (other == flow || !runs_between(other, &hosts) ||
		    (scope != BY_PSN_ON_ANY_NETWORK && !share_network(&other->key, &flow->key)))
			continue;

		const bool awaits = scope != BY_PORT && weir_flow_awaits(other, flow->answered_psn,
									 flow->answered_with_nak);
		const int evidence = port_evidence(other, flow) | (awaits ? AWAITS_PSN : 0);

		found.candidates++;
		if (evidence >= found.evidence) {
			found.best = evidence > found.evidence ? other : NULL;
			found.evidence = evidence;
		}
	}
	return found;
}

static void pair(struct weir_flow *a, struct weir_flow *b, enum weir_pairing pairing)
{
	a->peer = b;
	b->peer = a;
	a->pairing = b->pairing = pairing;
}

void weir_pairing_offer(struct weir_tracker *tracker, struct weir_flow *flow)
{
	if (flow->key.is_uet)
		return;

	struct weir_flow_key hosts = hosts_of(flow, false);
	struct weir_flow **list = list_of(tracker, &hosts);

	flow->next_unpaired = *list;
	*list = flow;
}

void weir_pairing_withdraw(struct weir_tracker *tracker, const struct weir_flow *flow)
{
	struct weir_flow_key hosts = hosts_of(flow, false);
	struct weir_flow **link = list_of(tracker, &hosts);

	while (*link != NULL && *link != flow)
		link = &(*link)->next_unpaired;
	if (*link != NULL)
		*link = flow->next_unpaired;
}

static void leave_peer(struct weir_tracker *tracker, struct weir_flow *flow)
{
	struct weir_flow *peer = flow->peer;

	if (peer == NULL)
		return;
	flow->peer = peer->peer = NULL;
	peer->pairing = WEIR_PAIRED_NOT;
	if (!peer->requests.started)
		return;
	/* A search takes a paired flow off its list only when it comes across it. */
	weir_pairing_withdraw(tracker, peer);
	weir_pairing_offer(tracker, peer);
}

void weir_pairing_impose(struct weir_tracker *tracker, struct weir_flow *a, struct weir_flow *b)
{
	if (a->peer != b) {
		leave_peer(tracker, a);
		leave_peer(tracker, b);
	}
	pair(a, b, WEIR_PAIRED_BY_CM);
}

static void pair_by_psn(struct weir_tracker *tracker, struct weir_flow *flow, enum scope scope)
{
	struct search found = search(tracker, flow, scope);

	if (found.best != NULL && (found.evidence & AWAITS_PSN))
		pair(flow, found.best, WEIR_PAIRED_BY_PSN);
}

void weir_pairing_try(struct weir_tracker *tracker, struct weir_flow *flow,
		      const struct weir_observed_frame *response)
{
	const int syndrome = weir_observed_syndrome(response);
	uint32_t attempt = flow->pairing_attempts++;

	flow->answered_psn = weir_bth_psn(weir_observed_bth(response));
	flow->answered_with_nak =
		syndrome >= 0 && (syndrome & WEIR_SYNDROME_KIND_MASK) != WEIR_SYNDROME_KIND_ACK;
	tracker->earned_steps += STEPS_PER_RESPONSE;
	if (attempt <= EAGER_ATTEMPTS || attempt % EAGER_ATTEMPTS == 0)
		pair_by_psn(tracker, flow, BY_PSN);
}

static bool gives_feedback(const struct weir_flow *flow)
{
	return flow->pairing_attempts > 0 || flow->feedback.cnps > 0;
}

static void pair_by_port(struct weir_tracker *tracker, struct weir_flow *flow)
{
	struct search found = search(tracker, flow, BY_PORT);

	if (found.best != NULL && (found.evidence & PORT_NAMES_QPS))
		pair(flow, found.best, WEIR_PAIRED_BY_PORT);
}

/* The requester that the feedback of an unpaired flow must concern, if only one is left. */
static struct weir_flow *last_requester(struct weir_tracker *tracker, const struct weir_flow *flow)
{
	if (flow->peer != NULL || !gives_feedback(flow))
		return NULL;

	struct search found = search(tracker, flow, BY_PORT);

	return found.candidates == 1 ? found.best : NULL;
}

void weir_tracker_finish_pairing(struct weir_tracker *tracker)
{
	struct weir_flow *end = tracker->flows + tracker->flow_count;

	tracker->search_steps = tracker->earned_steps = 0;
	for (struct weir_flow *flow = tracker->flows; flow < end; flow++) {
		if (flow->peer == NULL && gives_feedback(flow))
			pair_by_port(tracker, flow);
	}
	for (struct weir_flow *flow = tracker->flows; flow < end; flow++) {
		if (flow->peer == NULL && flow->pairing_attempts > 0 &&
		    search(tracker, flow, BY_PORT).candidates == 0)
			pair_by_psn(tracker, flow, BY_PSN_ON_ANY_NETWORK);
	}
	for (struct weir_flow *flow = tracker->flows; flow < end; flow++) {
		struct weir_flow *requester = last_requester(tracker, flow);

		if (requester != NULL)
			requester->claimants++;
	}
	/* Pair only flows of CNPs by elimination: a response's PSN has already failed to match. */
	for (struct weir_flow *flow = tracker->flows; flow < end; flow++) {
		struct weir_flow *requester = last_requester(tracker, flow);

		if (requester != NULL && requester->claimants == 1 && flow->pairing_attempts == 0)
			pair(flow, requester, WEIR_PAIRED_BY_ELIMINATION);
	}
}
