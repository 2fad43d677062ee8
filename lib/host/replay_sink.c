/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A replay's receiver. Captured frames keep their original QPNs and ports, so they cannot be
 * dispatched by QPN. It recognizes them by a hash set of their fingerprints instead.
 */
#include "base/compat.h"
#include "base/rng.h"
#include "host/replay.h"
#include "host/state.h"
#include "host/steady.h"
#include "host/take.h"
#include "spec/replay_buffer.h"

/* The bytes after the IP header that are hashed: the ports, and a RoCE or TCP sequence number. */
#define HASHED_BYTES 40
/* The low bits of a slot. The rest are the fingerprint's. */
#define IN_USE 1
#define WAS_MARKED 2
#define FLAGS (IN_USE | WAS_MARKED)

struct weir_replay_sink {
	struct weir_flow_end end;
	struct weir_replay_sink *next;
	struct weir_traffic *traffic;
	uint64_t delivered_bytes;
	uint64_t mask;
	uint64_t slots[]; /* at most half are in use */
};

struct observed {
	enum weir_frame_kind kind;
	struct weir_headers headers;
	uint64_t fingerprint;
	bool marked;
};

static uint64_t hash_bytes(uint64_t hash, const uint8_t *at, uint32_t bytes)
{
	for (uint32_t i = 0; i < bytes; i += sizeof(hash)) {
		uint64_t word = 0;

		memcpy(&word, at + i, RTE_MIN(bytes - i, (uint32_t)sizeof(word)));
		hash = weir_mix64(hash ^ word);
	}
	return hash;
}

/* Parses a frame, and hashes the fields that neither a bridge nor a router changes. */
static struct observed parse_and_hash(const uint8_t *frame, uint32_t bytes)
{
	struct observed seen = {0};
	const struct weir_headers *h = &seen.headers;

	seen.kind = weir_parse(frame, bytes, bytes, &seen.headers);
	if (seen.kind < WEIR_FRAME_IP) {
		seen.fingerprint = hash_bytes(h->ether_type, frame + h->l3_at,
					      RTE_MIN(bytes - h->l3_at, (uint32_t)HASHED_BYTES));
		return seen;
	}

	const bool v4 = h->ether_type == WEIR_ETHER_IPV4;
	const uint32_t l4_bytes = h->end_at - h->l4_at;

	seen.fingerprint =
		hash_bytes(hash_bytes(l4_bytes, frame + h->l3_at + (v4 ? 12 : 8), v4 ? 8 : 32),
			   frame + h->l4_at, RTE_MIN(l4_bytes, (uint32_t)HASHED_BYTES));
	seen.marked = (h->traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE;
	return seen;
}

/* The fingerprint's slot, or the empty one in which it belongs. */
static uint64_t *find(struct weir_replay_sink *sink, uint64_t fingerprint)
{
	uint64_t index = fingerprint >> 2 & sink->mask;

	while (sink->slots[index] != 0 && (sink->slots[index] ^ fingerprint) > FLAGS)
		index = (index + 1) & sink->mask;
	return &sink->slots[index];
}

static void attach(struct weir_flow_end *end)
{
	struct weir_replay_sink *sink = WEIR_CONTAINER(end, struct weir_replay_sink, end);

	sink->next = end->host->replay_sinks;
	end->host->replay_sinks = sink;
}

static void detach(struct weir_flow_end *end)
{
	struct weir_replay_sink **link = &end->host->replay_sinks;

	while (&(*link)->end != end)
		link = &(*link)->next;
	*link = (*link)->next;
}

static const struct weir_flow_end_ops ops = {.attach = attach, .detach = detach};

struct weir_flow_end *weir_replay_sink_create(struct weir_host *host,
					      const struct weir_replay_buffer *buffer,
					      struct weir_traffic *traffic)
{
	const uint64_t slots = rte_align64pow2(2 * buffer->count);
	struct weir_replay_sink *sink =
		weir_host_add_flow_end(host, &ops, sizeof(*sink) + slots * sizeof(*sink->slots));

	if (sink == NULL)
		return NULL;
	sink->traffic = traffic;
	sink->mask = slots - 1;
	for (uint64_t i = 0; i < buffer->count; i++) {
		const struct observed seen = parse_and_hash(buffer->bytes + buffer->frames[i].at,
							    buffer->frames[i].bytes);

		*find(sink, seen.fingerprint) |=
			(seen.fingerprint & ~(uint64_t)FLAGS) | IN_USE | seen.marked * WAS_MARKED;
	}
	return &sink->end;
}

uint64_t weir_replay_sink_bytes(const struct weir_flow_end *sink)
{
	return ((const struct weir_replay_sink *)sink)->delivered_bytes;
}

static uint32_t payload_bytes(const struct observed *seen)
{
	if (seen->kind == WEIR_FRAME_ROCE || seen->kind == WEIR_FRAME_UDP)
		return seen->headers.payload_bytes;
	return seen->kind == WEIR_FRAME_IP ? seen->headers.end_at - seen->headers.l4_at : 0;
}

static bool take(struct weir_host *host, struct rte_mbuf *frame, uint64_t now_ps)
{
	if (weir_frame_meta(frame)->elided_bytes != 0 || frame->data_len < WEIR_ETHER_BYTES)
		return false;

	const struct observed seen = parse_and_hash(weir_frame_data(frame), frame->data_len);
	struct weir_replay_sink *sink = host->replay_sinks;

	while (sink != NULL && *find(sink, seen.fingerprint) == 0)
		sink = sink->next;
	if (sink == NULL || frame->data_len > seen.headers.l3_at + host->port.mtu_bytes)
		return false;
	host->port.counters.rx_frames++;
	host->port.counters.rx_bytes += frame->data_len;
	if (seen.kind == WEIR_FRAME_ROCE && weir_host_has_bad_icrc(host, frame, &seen.headers)) {
		weir_port_drop(&host->port, frame, WEIR_DROP_icrc, WEIR_NO_PRIORITY);
		return true;
	}

	struct weir_traffic_counters *counters = &sink->traffic->counters;

	counters->rx_frames++;
	counters->data_rx_frames++;
	counters->delivered_bytes += payload_bytes(&seen);
	counters->ecn_marked_frames +=
		seen.marked && (*find(sink, seen.fingerprint) & WAS_MARKED) == 0;
	sink->delivered_bytes += payload_bytes(&seen);
	sink->traffic->last_data_ps = now_ps;
	if (unlikely(sink->traffic->steady_from_ps != 0))
		weir_host_add_steady(host, sink->traffic, payload_bytes(&seen), frame->data_len,
				     now_ps);
	weir_pool_put(host->node.pool, frame);
	return true;
}

unsigned int weir_replay_take(struct weir_host *host, struct rte_mbuf **frames, unsigned int count,
			      uint64_t now_ps)
{
	return weir_host_take_each(host, frames, count, take, now_ps);
}
