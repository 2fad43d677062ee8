/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/fabric/traceroute.h"

#include "qualify/fabric/traffic.h"
#include "spec/lag.h"
#include "wire/parse.h"

#define MOST_PAIRS (WEIR_TRIAL_PORTS / 2)
/* The answers are read from a host's latest frames, which must also hold its probes. */
#define MOST_PROBES (WEIR_RECENT_FRAMES / 4)
#define ATTEMPTS 3
/* Between any two probes, since routers limit their ICMP. The second is on the wall clock. */
#define GAP_PS (125 * WEIR_US)
#define LIVE_GAP_PS WEIR_MS
#define ICMP_TIME_EXCEEDED 11
#define ICMPV6_TIME_EXCEEDED 3

/* Pairs that are traced together, each from another host. */
struct batch {
	struct weir_case *c;
	struct weir_traced_pair *pairs[MOST_PAIRS];
	unsigned int count;
	struct weir_paths *paths; /* only for its counts */
};

struct answer {
	struct weir_ip router;
	uint16_t source_port; /* of the probe that it quotes */
};

static bool read_answer(const struct weir_frame_record *record, struct answer *answer)
{
	struct weir_headers headers;

	if (weir_parse(record->head, record->kept_bytes, record->bytes, &headers) != WEIR_FRAME_IP)
		return false;

	const uint8_t *ip = record->head + headers.l3_at, *icmp = record->head + headers.l4_at;
	const bool v4 = weir_ip_version(ip) == 4;
	const uint32_t udp_at = headers.l4_at + (uint32_t)sizeof(struct weir_icmp_header) +
				(v4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES);

	if (headers.protocol != (v4 ? WEIR_IP_ICMP : WEIR_IP_ICMPV6) ||
	    udp_at + WEIR_UDP_BYTES > record->kept_bytes ||
	    WEIR_GET(icmp, icmp, type) != (v4 ? ICMP_TIME_EXCEEDED : ICMPV6_TIME_EXCEEDED))
		return false;
	*answer = (struct answer){weir_ip_src(ip), WEIR_GET(record->head + udp_at, udp, src_port)};
	return true;
}

static bool has_address(const struct weir_port_spec *port, const struct weir_ip *ip)
{
	return weir_ip_equal(&port->addresses[0].ip, ip) ||
	       weir_ip_equal(&port->addresses[1].ip, ip);
}

/* An address that the lab does not have, such as a loopback's, tells nothing. */
static void place_answer(const struct weir_lab *lab, const struct weir_traced_pair *pair,
			 uint32_t hop, const struct weir_ip *router, struct weir_traced_flow *flow)
{
	uint32_t owner = 0;

	WEIR_FOR_EACH_LINK(link, pair->links) {
		const uint32_t far = weir_port_interface(lab, lab->ports[link->port].peer);

		if (link->hop == hop && has_address(&lab->ports[far], router)) {
			flow->arrivals[hop] = far;
			return;
		}
	}
	while (owner < lab->port_count && !has_address(&lab->ports[owner], router))
		owner++;
	if (owner == lab->port_count || flow->stray_hop != 0)
		return;
	WEIR_FOR_EACH_LINK(link, pair->links) {
		if (weir_far_node(lab, link->port) == lab->ports[owner].node)
			return;
	}
	flow->stray_hop = hop;
	flow->stray_node = lab->ports[owner].node;
}

static void read_answers(const struct batch *batch, struct weir_traced_pair *pair, uint32_t hop,
			 uint32_t first, const struct weir_host_trace *trace)
{
	const uint32_t end = MIN(first + MOST_PROBES, pair->flow_count);
	struct answer answer;

	for (uint64_t n = 0; n < MIN(trace->frame_count, WEIR_RECENT_FRAMES); n++) {
		if (!read_answer(&trace->recent[n], &answer))
			continue;
		for (struct weir_traced_flow *flow = pair->flows + first; flow < pair->flows + end;
		     flow++) {
			if (flow->source_port != answer.source_port ||
			    (flow->answered >> hop & 1) != 0)
				continue;
			flow->answered |= 1U << hop;
			++batch->paths->answers;
			place_answer(batch->c->tester->lab, pair, hop, &answer.router, flow);
		}
	}
}

/* The hops whose far end is a router: all but the sender's own link, and the receiver's. */
static bool has_hop(const struct weir_traced_pair *pair, uint32_t hop)
{
	return hop < weir_route_link_at(pair->links, pair->links->len - 1)->hop;
}

/* Probes one hop of the flows from `first` on that have no answer yet. */
static int probe(const struct batch *batch, uint32_t hop, uint32_t first)
{
	const struct weir_tester_setup *tester = batch->c->tester;
	const uint64_t gap_ps =
		MAX(GAP_PS, tester->live ? (uint64_t)((double)LIVE_GAP_PS / tester->slowdown) : 0);
	uint16_t ports[MOST_PAIRS][MOST_PROBES];
	struct weir_traced_pair *probed[MOST_PAIRS] = {0};
	struct weir_fabric_trial t;

	weir_fabric_trial_init(&t, batch->c);
	for (unsigned int i = 0; i < batch->count; i++) {
		struct weir_traced_pair *pair = batch->pairs[i];
		const uint32_t end =
			has_hop(pair, hop) ? MIN(first + MOST_PROBES, pair->flow_count) : 0;
		uint32_t count = 0;

		for (uint32_t n = first; n < end; n++) {
			if ((pair->flows[n].answered >> hop & 1) == 0)
				ports[i][count++] = pair->flows[n].source_port;
		}
		if (count == 0)
			continue;
		probed[t.trial.stream_count] = pair;

		struct weir_trial_stream *stream =
			weir_fabric_trial_add(&t, pair->from, pair->to,
					      (struct weir_trial_stream){.source_ports = ports[i],
									 .flows = count,
									 .ttl = (uint8_t)(hop + 1),
									 .start_ps = i * gap_ps});

		weir_fabric_make_probes(&t, stream, count, batch->count * gap_ps);
	}

	const int rc = t.trial.stream_count > 0 ? weir_case_run(&t.c, &t.trial) : 0;

	for (unsigned int i = 0; rc == 0 && i < MOST_PAIRS && probed[i] != NULL; i++)
		read_answers(batch, probed[i], hop, first,
			     t.trial.ports[t.trial.streams[i].from].trace);
	return rc;
}

static int trace_hop(const struct batch *batch, uint32_t hop)
{
	uint64_t before = UINT64_MAX;
	uint32_t most = 0;
	int rc = 0;

	for (unsigned int i = 0; i < batch->count; i++) {
		const uint32_t flows =
			has_hop(batch->pairs[i], hop) ? batch->pairs[i]->flow_count : 0;

		batch->paths->probes += flows;
		most = MAX(most, flows);
	}
	/* It asks again only for as long as that brings more answers. */
	for (int i = 0; rc == 0 && i < ATTEMPTS && before != batch->paths->answers; i++) {
		before = batch->paths->answers;
		for (uint32_t first = 0; rc == 0 && first < most; first += MOST_PROBES)
			rc = probe(batch, hop, first);
	}
	return rc;
}

static int trace_batch(struct batch *batch)
{
	int rc = 0;

	for (uint32_t hop = 1; rc == 0 && hop < WEIR_MOST_HOPS; hop++)
		rc = trace_hop(batch, hop);
	batch->count = 0;
	return rc;
}

static bool has_room(const struct batch *batch, const struct weir_traced_pair *pair)
{
	for (unsigned int i = 0; i < batch->count; i++) {
		if (batch->pairs[i]->from == pair->from)
			return false;
	}
	return batch->count < MOST_PAIRS;
}

int weir_traceroute(struct weir_case *c, GArray *pairs, struct weir_paths *paths)
{
	struct batch batch = {.c = c, .paths = paths};
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < pairs->len; i++) {
		struct weir_traced_pair *pair = &g_array_index(pairs, struct weir_traced_pair, i);

		if (!pair->is_traced)
			continue;
		if (!has_room(&batch, pair))
			rc = trace_batch(&batch);
		batch.pairs[batch.count++] = pair;
	}
	return rc ?: trace_batch(&batch);
}
