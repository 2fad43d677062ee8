/* SPDX-License-Identifier: BSD-3-Clause */
/* The flow hash, with which a switch chooses among next hops, or the members of a LAG. */
#pragma once

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include "base/rng.h"
#include "port/frame.h"
#include "spec/lab.h"
#include "wire/ip.h"
#include "wire/roce.h"

/* 2^64 over the golden ratio. Any run of its multiples is spread evenly. */
#define WEIR_GOLDEN UINT64_C(0x9e3779b97f4a7c15)

/* The protocol, the ports and the QPN are packed into one word, with the protocol lowest. */
enum {
	WEIR_SRC_PORT_SHIFT = 8,
	WEIR_DST_PORT_SHIFT = 24,
	WEIR_QP_SHIFT = 40,
};

/* A mask for each input of the hash: ones for the fields that the lab says to use. */
struct weir_flow_hasher {
	uint64_t seed;
	uint64_t src_ip;
	uint64_t dst_ip;
	uint64_t rest;
};

static inline struct weir_flow_hasher weir_flow_hasher(uint32_t fields, uint64_t seed)
{
	return (struct weir_flow_hasher){
		.seed = seed,
		.src_ip = (fields & WEIR_HASH_SRC_IP) != 0 ? UINT64_MAX : 0,
		.dst_ip = (fields & WEIR_HASH_DST_IP) != 0 ? UINT64_MAX : 0,
		.rest = ((fields & WEIR_HASH_PROTOCOL) != 0 ? 0xff : 0) |
			((fields & WEIR_HASH_SRC_PORT) != 0
				 ? UINT64_C(0xffff) << WEIR_SRC_PORT_SHIFT
				 : 0) |
			((fields & WEIR_HASH_DST_PORT) != 0
				 ? UINT64_C(0xffff) << WEIR_DST_PORT_SHIFT
				 : 0) |
			((fields & WEIR_HASH_QP) != 0 ? (uint64_t)WEIR_QPN_MASK << WEIR_QP_SHIFT
						      : 0),
	};
}

static inline uint64_t weir_address_word(const uint8_t *at, bool v4)
{
	return v4 ? weir_get32(at) : weir_mix64(weir_get64(at)) + weir_get64(at + 8);
}

/*
 * Hashes a frame's packet of `bytes`, whose IP header has been validated. A hop-by-hop header makes
 * no difference, so a flow takes the same path with telemetry as without.
 */
static __rte_always_inline uint64_t weir_flow_hash(const struct weir_flow_hasher *hasher,
						   const struct rte_mbuf *frame, const uint8_t *ip,
						   uint32_t bytes)
{
	const bool v4 = weir_ip_version(ip) == 4;
	uint32_t l4_at = v4 ? weir_ipv4_header_bytes(ip) : WEIR_IPV6_BYTES;
	uint8_t protocol = ip[v4 ? WEIR_OFFSET(ipv4, protocol) : WEIR_OFFSET(ipv6, next_header)];

	if (!v4 && unlikely(protocol == WEIR_IP_HOP_BY_HOP)) {
		/* That header may be long enough to reach into what a simulated frame elides. */
		bytes = RTE_MIN(bytes, (uint32_t)(weir_frame_data(frame) + frame->data_len - ip));
		l4_at += weir_ipv6_options_bytes(ip, bytes);
		if (l4_at > WEIR_IPV6_BYTES)
			protocol = WEIR_GET(ip + WEIR_IPV6_BYTES, extension, next_header);
	}

	const uint8_t *l4 = ip + l4_at;
	const uint64_t src = weir_address_word(WEIR_IP_FIELD(ip, v4, src), v4) & hasher->src_ip;
	const uint64_t dst = weir_address_word(WEIR_IP_FIELD(ip, v4, dst), v4) & hasher->dst_ip;
	uint64_t rest = protocol;

	/* All fragments of a packet must go one way, and only the first has the ports. */
	if (likely((protocol == WEIR_IP_UDP || protocol == WEIR_IP_TCP) &&
		   bytes >= l4_at + WEIR_OFFSET(udp, length) &&
		   !(v4 && weir_ipv4_is_fragment(ip)))) {
		rest |= (uint64_t)WEIR_GET(l4, udp, src_port) << WEIR_SRC_PORT_SHIFT |
			(uint64_t)WEIR_GET(l4, udp, dst_port) << WEIR_DST_PORT_SHIFT;
		if (hasher->rest >> WEIR_QP_SHIFT != 0 && protocol == WEIR_IP_UDP &&
		    WEIR_GET(l4, udp, dst_port) == WEIR_ROCE_UDP_PORT &&
		    bytes >= l4_at + WEIR_UDP_BYTES + WEIR_BTH_BYTES)
			rest |= (uint64_t)weir_bth_qpn(l4 + WEIR_UDP_BYTES) << WEIR_QP_SHIFT;
	}
	return weir_mix64(weir_mix64((hasher->seed ^ src * WEIR_GOLDEN) + dst) +
			  (rest & hasher->rest));
}

/* Hashes any frame of `bytes`: an IP packet as above, and anything else by its MAC addresses. */
static __rte_always_inline uint64_t weir_frame_hash(const struct weir_flow_hasher *hasher,
						    const struct rte_mbuf *frame,
						    const uint8_t *data, uint32_t bytes)
{
	const uint32_t l3_at = weir_ether_type(data) == WEIR_ETHER_VLAN
				       ? WEIR_ETHER_BYTES + WEIR_VLAN_BYTES
				       : WEIR_ETHER_BYTES;
	const unsigned int type = weir_get16(data + l3_at - sizeof(uint16_t));
	const uint8_t *ip = data + l3_at;

	if (likely(bytes >= l3_at && weir_packet_is_ip(type, ip, bytes - l3_at)))
		return weir_flow_hash(hasher, frame, ip, bytes - l3_at);
	return weir_mix64(weir_mix64(hasher->seed ^ weir_ether_src(data)) + weir_ether_dst(data));
}
