/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's UET endpoint: finds the PDC that a packet is for, and hands it to the right end. */
#include "base/alloc.h"
#include "host/train.h"
#include "transport/uet/pdc.h"

/* How many cache lines at the start of either end of a PDC it takes to handle a packet. */
#define PDC_LINES 7

/*
 * A bucket is a digital search tree, in which each further bit of the hash chooses a child. So a
 * search takes few steps however many PDCs the host has, and a worker never has to grow a table.
 */
struct search {
	struct weir_target **link;
	uint64_t bits; /* of the hash, those that it has not used yet */
};

/* Hosts' addresses differ in their last bytes, and that of the source comes before the other. */
static struct search begin_search(struct weir_uet_endpoint *endpoint, const uint8_t *address_end,
				  uint16_t initiator_id)
{
	const uint64_t hash =
		weir_mix64((uint64_t)weir_get32(address_end - 4) << 16 | initiator_id);

	return (struct search){&endpoint->buckets[hash % WEIR_UET_BUCKETS],
			       hash / WEIR_UET_BUCKETS};
}

static void descend(struct search *search)
{
	search->link = &(*search->link)->children[search->bits % 2];
	search->bits /= 2;
}

/* The link that leads to the target, or else the empty one where it belongs. */
static struct weir_target **link_to(const struct weir_target *target)
{
	const struct weir_pdc *pdc = &target->pdc;
	struct search search =
		begin_search(pdc->endpoint, pdc->path.headers + pdc->path.l4_at, pdc->remote_id);

	while (*search.link != NULL && *search.link != target)
		descend(&search);
	return search.link;
}

void weir_uet_endpoint_add(struct weir_target *target)
{
	target->children[0] = target->children[1] = NULL;
	*link_to(target) = target;
}

/* Any leaf below the target can take its place, as their hashes begin with the same bits. */
void weir_uet_endpoint_remove(struct weir_target *target)
{
	struct weir_target **link = link_to(target), **last = link;

	if (*link == NULL)
		return;
	while ((*last)->children[0] != NULL || (*last)->children[1] != NULL)
		last = &(*last)->children[(*last)->children[0] == NULL];

	struct weir_target *leaf = *last;

	*last = NULL;
	if (leaf == target)
		return;
	leaf->children[0] = target->children[0];
	leaf->children[1] = target->children[1];
	*link = leaf;
}

static inline bool is_from_peer(const struct weir_pdc *pdc, const struct weir_packet *packet)
{
	return weir_path_is_reversed_in(&pdc->path, packet->data + packet->headers.l3_at);
}

/* A packet with SYN has no destination PDC ID, as its sender has not learned that yet. */
static __rte_noinline struct weir_target *
find_by_source(struct weir_uet_endpoint *endpoint, const struct weir_packet *packet, uint16_t id)
{
	const uint8_t *ip = packet->data + packet->headers.l3_at;
	const uint8_t *source_end =
		weir_ip_version(ip) == 4 ? WEIR_FIELD(ip, ipv4, dst) : WEIR_FIELD(ip, ipv6, dst);
	struct search search = begin_search(endpoint, source_end, id);

	while (*search.link != NULL &&
	       ((*search.link)->pdc.remote_id != id || !is_from_peer(&(*search.link)->pdc, packet)))
		descend(&search);
	return *search.link;
}

static inline struct weir_pdc *find_by_id(const struct weir_uet_endpoint *endpoint,
					  const struct weir_packet *packet, const uint8_t *pds,
					  const struct weir_flow_end_ops *ops)
{
	struct weir_pdc *pdc = (struct weir_pdc *)weir_host_flow_end(
		endpoint->end.host, WEIR_GET(pds, pds, destination_pdc));

	/* With many hosts none of this is in the cache, so let the misses overlap. */
	rte_prefetch0(pds + WEIR_PDS_BYTES + WEIR_SES_BYTES);
	for (size_t line = 1; pdc != NULL && line < PDC_LINES; line++)
		rte_prefetch0((const char *)pdc + line * RTE_CACHE_LINE_SIZE);
	if (pdc == NULL || pdc->end.ops != ops || !is_from_peer(pdc, packet))
		return NULL;
	return !pdc->is_open || pdc->remote_id == WEIR_GET(pds, pds, source_pdc) ? pdc : NULL;
}

static inline bool pass_to_target(struct weir_uet_endpoint *endpoint,
				  const struct weir_packet *packet, const uint8_t *pds,
				  bool is_trimmed, uint64_t now_ps)
{
	const bool has_syn = (weir_pds_flags(pds) & WEIR_PDS_SYN) != 0;
	struct weir_target *target =
		has_syn ? find_by_source(endpoint, packet, WEIR_GET(pds, pds, source_pdc))
			: (struct weir_target *)find_by_id(endpoint, packet, pds, &weir_target_ops);

	if (unlikely(target == NULL))
		return false;
	/* A trimmed packet has lost its CRC, so it is not trusted to open a PDC. */
	if (unlikely(is_trimmed)) {
		weir_target_take_trimmed(target, packet, now_ps);
		return true;
	}
	if (unlikely(has_syn ? !weir_target_take_syn(target, pds) : !target->pdc.is_open))
		return false;
	target->pdc.traffic->counters.rx_frames++;
	if (likely(weir_pds_type(pds) != WEIR_PDS_CONTROL))
		weir_target_take_request(target, packet, now_ps);
	else if (weir_pds_next_header(pds) == WEIR_PDS_PROBE)
		weir_target_take_probe(target, packet, now_ps);
	else if (weir_pds_next_header(pds) == WEIR_PDS_CREDIT_REQUEST &&
		 weir_pdc_has_credits(&target->pdc))
		weir_rccc_take_request(target, WEIR_GET(pds, pds, payload), now_ps);
	else
		weir_pdc_refuse(&target->pdc);
	return true;
}

static bool pass_to_initiator(struct weir_uet_endpoint *endpoint, const struct weir_packet *packet,
			      const uint8_t *pds, uint64_t now_ps)
{
	struct weir_initiator *initiator =
		(struct weir_initiator *)find_by_id(endpoint, packet, pds, &weir_initiator_ops);
	const unsigned int type = weir_pds_type(pds);

	if (unlikely(initiator == NULL))
		return false;
	initiator->pdc.traffic->counters.rx_frames++;
	if (unlikely(initiator->recovery.has_failed))
		return true;
	if (type == WEIR_PDS_NACK) {
		weir_initiator_take_nack(initiator, packet, now_ps);
	} else if (type != WEIR_PDS_CONTROL) {
		weir_initiator_take_ack(initiator, packet, now_ps);
	} else if (weir_pdc_has_credits(&initiator->pdc)) {
		weir_rccc_take(initiator, true, WEIR_GET(pds, pds, payload) >> 8);
	} else {
		weir_pdc_refuse(&initiator->pdc);
	}
	weir_initiator_wake(initiator, now_ps);
	return true;
}

/* A trimmed packet's UDP length is still that of the whole. */
static bool receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
{
	struct weir_uet_endpoint *endpoint = (struct weir_uet_endpoint *)end;
	const struct weir_headers *headers = &packet->headers;
	const uint8_t *pds = packet->data + headers->payload_at;
	const bool is_trimmed = WEIR_GET(pds - WEIR_UDP_BYTES, udp, length) !=
				WEIR_UDP_BYTES + headers->payload_bytes;
	const unsigned int type = headers->payload_bytes > 0 ? weir_pds_type(pds) : 0;
	const bool is_probe = type == WEIR_PDS_CONTROL &&
			      headers->payload_bytes >= WEIR_PDS_LONG_BYTES &&
			      weir_pds_next_header(pds) == WEIR_PDS_PROBE;
	const bool is_request = weir_pds_is_request(type);

	if (unlikely(weir_pds_bytes(type) == 0 || (is_trimmed && !is_request && !is_probe) ||
		     headers->payload_bytes <
			     weir_pds_bytes(type) + (is_trimmed ? 0 : WEIR_UET_CRC_BYTES))) {
		weir_port_count_drop(&end->host->port,
				     is_trimmed ? WEIR_DROP_trimmed : WEIR_DROP_bad_request,
				     WEIR_NO_PRIORITY);
		return true;
	}
	if (is_request ||
	    (type == WEIR_PDS_CONTROL && weir_pds_next_header(pds) != WEIR_PDS_CREDIT))
		return pass_to_target(endpoint, packet, pds, is_trimmed, now_ps);
	return pass_to_initiator(endpoint, packet, pds, now_ps);
}

static bool receive_train(struct weir_flow_end *end, const struct weir_train *train,
			  uint64_t now_ps)
{
	const uint8_t *pds = train->first->data + train->first->headers.payload_at;
	struct weir_target *target = (struct weir_target *)find_by_id(
		(struct weir_uet_endpoint *)end, train->first, pds, &weir_target_ops);

	return target != NULL && weir_target_take_train(target, train, now_ps);
}

struct weir_uet_endpoint *weir_uet_endpoint_of(struct weir_host *host)
{
	static const struct weir_flow_end_ops ops = {.receive_train = receive_train};

	if (host->pending.uet != NULL)
		return (struct weir_uet_endpoint *)host->pending.uet;

	struct weir_uet_endpoint *endpoint = weir_alloc_lines(1, sizeof(*endpoint));

	if (endpoint == NULL)
		return NULL;
	endpoint->end = (struct weir_flow_end){.receive = receive, .host = host, .ops = &ops};
	weir_rccc_pacer_init(&endpoint->pacer);
	host->pending.uet = &endpoint->end;
	return endpoint;
}
