/* SPDX-License-Identifier: BSD-3-Clause */
/* A host's receive side: check each frame, and hand it to the flow end that it is for. */
#include "host/interleaved.h"
#include "host/raw.h"
#include "host/replay.h"
#include "host/state.h"
#include "host/stream.h"
#include "host/train.h"
#include "spec/trim.h"

/* How many cache lines at the start of a queue pair or stream are prefetched to receive a frame. */
#define RECEIVING_LINES 3
/* How many frames ahead. The processor would drop some of the prefetches of a whole burst. */
#define PREFETCH_FRAMES 6U

/*
 * Whether the frame may have been damaged. One that is still in a host's mbuf was only passed by
 * pointer. A device, MACsec or a corrupting impairment puts it in an mbuf of another pool.
 */
static inline bool was_exposed(const struct weir_host *host, const struct rte_mbuf *frame)
{
	return frame->pool != host->node.pool->mempool;
}

/* Whether `verify_icrc` selects the frame, and its CRC must be computed. Counts it as checked. */
static inline bool needs_check(struct weir_host *host, struct rte_mbuf *frame)
{
	if (host->verify_every == 0)
		return false;
	if (--host->verify_in == 0)
		host->verify_in = host->verify_every;
	else if (!host->verifies_exposed || !was_exposed(host, frame))
		return false;
	host->port.counters.icrc_checked_frames++;
	return !host->node.pool->omits_icrcs;
}

static inline bool has_bad_icrc(struct weir_host *host, struct rte_mbuf *frame,
				const struct weir_headers *headers)
{
	return needs_check(host, frame) && !weir_frame_icrc_is_right(frame, headers);
}

static __rte_noinline bool uet_crc_is_right(struct rte_mbuf *frame,
					    const struct weir_headers *headers)
{
	const uint8_t *data = weir_frame_data(frame);
	const uint32_t from = headers->l3_at + weir_uet_crc_from(data + headers->l3_at);
	const uint32_t elided_bytes = weir_frame_meta(frame)->elided_bytes;
	const uint32_t crc_at = headers->end_at - WEIR_UET_CRC_BYTES;

	if (elided_bytes == 0)
		return weir_uet_crc(data + from, crc_at - from) == weir_get32(data + crc_at);
	return headers->end_at == weir_frame_bytes(frame) &&
	       weir_uet_crc_sparse(data + from, frame->data_len - WEIR_FRAME_TAIL_BYTES - from,
				   crc_at - from) == weir_get32(data + crc_at - elided_bytes);
}

bool weir_host_has_bad_icrc(struct weir_host *host, struct rte_mbuf *frame,
			    const struct weir_headers *headers)
{
	return has_bad_icrc(host, frame, headers);
}

static inline void drop(struct weir_host *host, enum weir_drop reason)
{
	weir_port_count_drop(&host->port, reason, WEIR_NO_PRIORITY);
}

static __rte_noinline void deliver_elsewhere(struct weir_host *host,
					     const struct weir_packet *packet, uint64_t now_ps)
{
	if (host->manager == NULL || packet->headers.bth_at == 0 ||
	    !weir_is_mad(packet->data, &packet->headers) ||
	    !host->manager->receive(host->manager, packet, now_ps))
		drop(host, WEIR_DROP_unknown_qp);
}

static inline void deliver(struct weir_host *host, struct weir_flow_end *end,
			   const struct weir_packet *packet, uint64_t now_ps)
{
	if (unlikely(end == NULL || end->receive == NULL || !end->receive(end, packet, now_ps)))
		deliver_elsewhere(host, packet, now_ps);
}

/* Guesses where the QPN is, without parsing. A wrong guess only wastes a prefetch. */
static inline void prefetch_flow_end(const struct weir_host *host, const uint8_t *data)
{
	const uint32_t l3_at = weir_ether_type(data) == WEIR_ETHER_VLAN
				       ? WEIR_ETHER_BYTES + WEIR_VLAN_BYTES
				       : WEIR_ETHER_BYTES;
	const uint32_t l4_at =
		l3_at + (weir_ip_version(data + l3_at) == 4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES);
	const uint32_t index = weir_bth_qpn(data + l4_at + WEIR_UDP_BYTES) - WEIR_FIRST_QPN;

	for (size_t line = 0; index < host->flow_end_count && line < RECEIVING_LINES; line++)
		rte_prefetch0((const char *)host->flow_ends[index] + line * RTE_CACHE_LINE_SIZE);
}

/* Points a packet at another frame that has the same layout. */
static inline void move_to(const struct weir_host *host, struct weir_packet *packet,
			   struct rte_mbuf *frame, uint64_t now_ps)
{
	packet->data = weir_frame_data(frame);
	packet->arrival_ps = weir_port_arrival_ps(&host->port, frame, now_ps);
}

static void deliver_train(struct weir_host *host, struct weir_flow_end *end,
			  const struct weir_train *train, uint64_t now_ps)
{
	if (end != NULL && end->ops->receive_train != NULL &&
	    end->ops->receive_train(end, train, now_ps))
		return;

	struct weir_packet packet = *train->first;

	for (unsigned int i = 0; i < train->count; i++) {
		move_to(host, &packet, train->frames[i], now_ps);
		deliver(host, end, &packet, now_ps);
	}
}

/* Takes the train that `first` begins, and any damaged frame that ends it. Returns how many. */
static __rte_noinline unsigned int receive_train(struct weir_host *host, struct weir_flow_end *end,
						 const struct weir_packet *first,
						 struct rte_mbuf **frames, unsigned int max,
						 uint64_t now_ps)
{
	const struct weir_packet model = *first; /* a copy, which stays in registers */
	bool ack_request = weir_bth_ack_request(model.data + model.headers.bth_at);
	bool is_damaged = false;
	unsigned int count = 1;

	for (; count < max && weir_train_continues(&model, frames[count], count); count++) {
		is_damaged = has_bad_icrc(host, frames[count], &first->headers);
		if (unlikely(is_damaged))
			break;
		ack_request |=
			weir_bth_ack_request(weir_frame_data(frames[count]) + model.headers.bth_at);
	}
	deliver_train(host, end, &(struct weir_train){first, host, frames, count, ack_request},
		      now_ps);
	if (unlikely(is_damaged))
		drop(host, WEIR_DROP_icrc);
	return count + is_damaged;
}

/* Takes frames[0], which is `packet`, and those behind it that are like it. Returns how many. */
static __rte_always_inline unsigned int receive_roce(struct weir_host *host,
						     struct weir_packet *packet,
						     struct rte_mbuf **frames, unsigned int max,
						     uint64_t now_ps)
{
	const unsigned int alike = max > 1 ? weir_count_alike(packet, frames, max) : 1;
	const unsigned int count = alike < WEIR_SHORTEST_RUN && max > WEIR_SHORTEST_RUN
					   ? weir_count_interleaved(packet, frames, max)
					   : alike;

	for (unsigned int i = 0;; move_to(host, packet, frames[i], now_ps)) {
		struct weir_flow_end *end = weir_host_flow_end(
			host, weir_bth_qpn(packet->data + packet->headers.bth_at));
		unsigned int taken = 1;

		if (host->flow_end_count > WEIR_CACHED_FLOW_ENDS && i + PREFETCH_FRAMES < max)
			prefetch_flow_end(host, weir_frame_data(frames[i + PREFETCH_FRAMES]));
		if (has_bad_icrc(host, frames[i], &packet->headers))
			drop(host, WEIR_DROP_icrc);
		else if (i + 1 < alike && weir_train_continues(packet, frames[i + 1], 1))
			taken = receive_train(host, end, packet, frames + i, alike - i, now_ps);
		else
			deliver(host, end, packet, now_ps);
		i += taken;
		if (i == count)
			return count;
	}
}

static inline bool is_uet(const struct weir_host *host, const struct weir_packet *packet)
{
	return host->uet != NULL &&
	       WEIR_GET(packet->data + packet->headers.l4_at, udp, dst_port) == WEIR_UET_UDP_PORT;
}

static inline bool has_bad_uet_crc(struct weir_host *host, struct rte_mbuf *frame,
				   const struct weir_headers *headers)
{
	return needs_check(host, frame) && !uet_crc_is_right(frame, headers);
}

/* Whether frames[index] continues the train of UET requests that `first`, in frames[0], begins. */
static inline bool continues_uet_train(const struct weir_packet *first, struct rte_mbuf **frames,
				       unsigned int index)
{
	const struct weir_headers *headers = &first->headers;

	return headers->payload_bytes >= WEIR_PDS_BYTES + WEIR_SES_BYTES &&
	       weir_udp_is_alike(first->data, headers->l4_at, frames[0], frames[index]) &&
	       weir_uet_request_follows(first->data + headers->payload_at,
					weir_frame_data(frames[index]) + headers->payload_at,
					index);
}

/* Takes frames[0], which is `first`, and the train that it may begin. Returns how many. */
static __rte_noinline unsigned int receive_uet(struct weir_host *host,
					       const struct weir_packet *first,
					       struct rte_mbuf **frames, unsigned int max,
					       uint64_t now_ps)
{
	unsigned int count = 0;
	bool is_damaged;

	do {
		is_damaged = has_bad_uet_crc(host, frames[count], &first->headers);
		count += !is_damaged;
	} while (!is_damaged && count < max && continues_uet_train(first, frames, count));
	if (count == 1)
		deliver(host, host->uet, first, now_ps);
	else if (count > 1)
		deliver_train(
			host, host->uet,
			&(struct weir_train){
				.first = first, .host = host, .frames = frames, .count = count},
			now_ps);
	if (unlikely(is_damaged))
		drop(host, WEIR_DROP_uet_crc);
	return count + is_damaged;
}

/* Whether the frame is in our VLAN, and is multicast or for one of our endpoints' MACs. */
static inline bool is_for_us(const struct weir_host *host, const struct weir_packet *packet)
{
	const struct weir_port_spec *spec = host->port.spec;
	uint64_t dst = weir_ether_dst(packet->data);
	int vlan = packet->headers.tci < 0 ? 0 : packet->headers.tci & WEIR_VLAN_ID_MASK;

	return (dst - spec->mac < host->spec->endpoints || weir_mac_is_group(dst)) &&
	       (vlan == 0 || vlan == spec->vlan);
}

/* A frame whose UDP length is too large has been trimmed only if its DSCP says so. */
static void receive_trimmed(struct weir_host *host, const struct weir_packet *packet,
			    uint64_t now_ps)
{
	if (!weir_dscps_have(host->trimmed_dscps, packet->headers.traffic_class))
		drop(host, WEIR_DROP_malformed);
	else if (!is_uet(host, packet) || !host->uet->receive(host->uet, packet, now_ps))
		drop(host, WEIR_DROP_trimmed);
}

static __rte_noinline void receive_other(struct weir_host *host, struct rte_mbuf *frame,
					 enum weir_frame_kind kind,
					 const struct weir_packet *packet, uint64_t now_ps)
{
	const struct weir_headers *headers = &packet->headers;
	struct weir_neighbour_message message;

	if (kind == WEIR_FRAME_UDP && weir_stream_is_udp(packet->data, headers))
		deliver(host, weir_host_flow_end(host, weir_stream_udp_qpn(packet->data, headers)),
			packet, now_ps);
	else if (kind == WEIR_FRAME_TRIMMED)
		receive_trimmed(host, packet, now_ps);
	else if (headers->ether_type == WEIR_ETHER_MAC_CONTROL && headers->tci < 0)
		weir_port_receive_control(&host->port, frame, now_ps);
	else if (weir_neighbour_read(packet->data, frame->data_len, headers, &message))
		weir_resolver_receive(host->primary, &message, now_ps);
	else
		host->port.counters.filtered_frames++;
}

/* Takes one or more of the frames, from the first on. Returns how many. */
static __rte_always_inline unsigned int receive(struct weir_host *host, struct rte_mbuf **frames,
						unsigned int max, uint64_t now_ps)
{
	struct rte_mbuf *frame = frames[0];
	const uint32_t bytes = weir_frame_bytes(frame);
	struct weir_packet packet = {
		.data = weir_frame_data(frame),
		.arrival_ps = weir_port_arrival_ps(&host->port, frame, now_ps),
	};
	enum weir_frame_kind kind =
		weir_parse(packet.data, frame->data_len, bytes, &packet.headers);

	if (unlikely(kind == WEIR_FRAME_MALFORMED))
		drop(host, WEIR_DROP_malformed);
	else if (unlikely(!is_for_us(host, &packet)))
		host->port.counters.filtered_frames++;
	else if (unlikely(bytes - packet.headers.l3_at > host->port.mtu_bytes))
		drop(host, WEIR_DROP_oversize);
	else if (likely(kind == WEIR_FRAME_ROCE))
		return receive_roce(host, &packet, frames, max, now_ps);
	else if (kind == WEIR_FRAME_UDP && is_uet(host, &packet))
		return receive_uet(host, &packet, frames, max, now_ps);
	else
		receive_other(host, frame, kind, &packet, now_ps);
	return 1;
}

static __rte_always_inline void receive_burst(struct weir_host *host, struct rte_mbuf **frames,
					      unsigned int count, uint64_t now_ps)
{
	uint64_t total_bytes = 0;

	for (unsigned int i = 0; i < count;) {
		const unsigned int taken = receive(host, frames + i, count - i, now_ps);

		total_bytes += (uint64_t)taken * weir_frame_bytes(frames[i]);
		i += taken;
	}
	if (unlikely(host->trace != NULL))
		weir_host_trace_frames(host->trace, frames, count, true, now_ps);
	host->port.counters.rx_frames += count;
	host->port.counters.rx_bytes += total_bytes;
	weir_pool_put_burst(host->node.pool, frames, count);
}

void weir_host_rx(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		  uint64_t now_ps)
{
	struct weir_host *host = weir_host_of(port);
	const bool has_many = host->flow_end_count > WEIR_CACHED_FLOW_ENDS;

	if (unlikely(host->replay_sinks != NULL))
		count = weir_replay_take(host, frames, count, now_ps);
	if (unlikely(host->has_raw_sinks))
		count = weir_raw_take(host, frames, count, now_ps);
	/* Virtual time brings one frame at a time, so the compiler makes a version for that. */
	if (count == 1) {
		receive_burst(host, frames, 1, now_ps);
		return;
	}
	for (unsigned int i = 0; i < count; i++)
		rte_prefetch0(weir_frame_data(frames[i]));
	for (unsigned int i = 0; has_many && i < RTE_MIN(count, PREFETCH_FRAMES); i++)
		prefetch_flow_end(host, weir_frame_data(frames[i]));
	receive_burst(host, frames, count, now_ps);
}
