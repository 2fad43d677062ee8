/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A path is a template of the Ethernet, IP and UDP headers from one endpoint to another, from which
 * frames are made. A payload is zeros except for its first few bytes, and a host's mbufs already
 * hold those zeros, so a long frame costs no more than a short one.
 */
#pragma once

#include "port/pool.h"
#include "spec/profile.h"
#include "wire/icrc.h"
#include "wire/parse.h"
#include "wire/payload.h"

#define WEIR_PATH_HEADER_BYTES 80

struct weir_path {
	uint8_t l3_at;
	uint8_t l4_at;
	uint8_t trailer_bytes; /* Ethernet padding after each packet: at most 3 */
	uint32_t ipv4_sum;
	/* Last, so that a receiver finds the offsets and the addresses in one cache line. */
	uint8_t headers[WEIR_PATH_HEADER_BYTES]; /* lengths and checksums are zero */
};

struct weir_path_spec {
	struct weir_rank from;
	struct weir_rank to;
	struct weir_ip addresses[2]; /* in place of those of `from` and `to`, unless version 0 */
	uint8_t priority;
	uint8_t traffic_class;
	uint16_t src_port;
	uint16_t dst_port;
};

/* The destination MAC is the lab's for `to`, until weir_path_set_next_hop() gives another. */
void weir_path_init(struct weir_path *path, const struct weir_lab *lab,
		    const struct weir_path_spec *spec);

static inline void weir_path_set_next_hop(struct weir_path *path, uint64_t mac)
{
	WEIR_PUT(path->headers, ether, dst, mac);
}

/* Changes the priority and DSCP of the frames that are made from now on, but not their ECN. */
void weir_path_set_class(struct weir_path *path, unsigned int priority, unsigned int dscp);

/* Moves a finished frame to another class. The ICRC covers none of what changes. */
void weir_path_reclass(const struct weir_path *path, struct rte_mbuf *frame, unsigned int priority,
		       uint8_t traffic_class);

/* Sets the UDP checksum of a finished frame whose payload is zeros after `head_bytes`. */
void weir_path_checksum_udp(const struct weir_path *path, struct rte_mbuf *frame,
			    uint32_t head_bytes);

static inline bool weir_path_is_ipv4(const struct weir_path *path)
{
	return path->l4_at - path->l3_at == WEIR_IPV4_BYTES;
}

/* Whether the IP header at `ip` has the path's two addresses, swapped. */
static inline bool weir_path_is_reversed_in(const struct weir_path *path, const uint8_t *ip)
{
	const uint8_t *ours = path->headers + path->l3_at;

	if (weir_ip_version(ip) != weir_ip_version(ours))
		return false;
	if (weir_path_is_ipv4(path))
		return memcmp(WEIR_FIELD(ip, ipv4, src), WEIR_FIELD(ours, ipv4, dst), 4) == 0 &&
		       memcmp(WEIR_FIELD(ip, ipv4, dst), WEIR_FIELD(ours, ipv4, src), 4) == 0;
	return memcmp(WEIR_FIELD(ip, ipv6, src), WEIR_FIELD(ours, ipv6, dst), 16) == 0 &&
	       memcmp(WEIR_FIELD(ip, ipv6, dst), WEIR_FIELD(ours, ipv6, src), 16) == 0;
}

/* Copies the headers into a fresh mbuf, and clears its old ICRC. Returns its UDP payload. */
static inline uint8_t *weir_path_begin(const struct weir_path *path, struct rte_mbuf *frame)
{
	uint8_t *data = weir_frame_data(frame);

	weir_icrc_put(data + weir_frame_meta(frame)->icrc_at, 0);
	memcpy(data, path->headers, WEIR_PATH_HEADER_BYTES);
	memset(data + WEIR_PATH_HEADER_BYTES, 0, WEIR_FRAME_HEAD_BYTES - WEIR_PATH_HEADER_BYTES);
	return data + path->l4_at + WEIR_UDP_BYTES;
}

/*
 * Sets the lengths and the IPv4 checksum for a UDP payload of `bytes`, and returns where the packet
 * ends in the mbuf. If the mbuf is too short, as in virtual time, the zeros in the middle are left
 * out, and it holds `kept_bytes`.
 */
static inline uint32_t weir_path_finish_keeping(const struct weir_path *path,
						struct rte_mbuf *frame,
						const struct weir_pool *pool, uint32_t bytes,
						uint32_t kept_bytes)
{
	uint8_t *data = weir_frame_data(frame);
	uint8_t *ip = data + path->l3_at;
	uint32_t udp_bytes = WEIR_UDP_BYTES + bytes;
	uint32_t held_bytes = path->l4_at + udp_bytes + path->trailer_bytes;

	WEIR_PUT(data + path->l4_at, udp, length, (uint16_t)udp_bytes);
	if (weir_path_is_ipv4(path)) {
		WEIR_PUT(ip, ipv4, total_length, (uint16_t)(WEIR_IPV4_BYTES + udp_bytes));
		WEIR_PUT(ip, ipv4, checksum,
			 weir_checksum_finish(path->ipv4_sum + WEIR_IPV4_BYTES + udp_bytes));
	} else {
		WEIR_PUT(ip, ipv6, payload_length, (uint16_t)udp_bytes);
	}
	if (held_bytes > pool->room_bytes) {
		weir_frame_meta(frame)->elided_bytes = (uint16_t)(held_bytes - kept_bytes);
		held_bytes = kept_bytes;
	}
	weir_frame_set_held(frame, RTE_MAX(held_bytes, (uint32_t)WEIR_MIN_FRAME_BYTES));
	return held_bytes - path->trailer_bytes;
}

/* The same for a frame whose headers and stamp leave the tail of WEIR_FRAME_HEAD_BYTES free. */
static inline uint32_t weir_path_finish(const struct weir_path *path, struct rte_mbuf *frame,
					const struct weir_pool *pool, uint32_t bytes)
{
	return weir_path_finish_keeping(path, frame, pool, bytes, WEIR_FRAME_HEAD_BYTES);
}

/* The same for a frame whose headers need the pool's `head_bytes`. */
static inline uint32_t weir_path_finish_long(const struct weir_path *path, struct rte_mbuf *frame,
					     const struct weir_pool *pool, uint32_t bytes)
{
	WEIR_DEBUG_ASSERT(pool->head_bytes != 0);
	weir_frame_meta(frame)->has_long_head = true;
	return weir_path_finish_keeping(path, frame, pool, bytes, pool->head_bytes);
}

/*
 * Does the same for a RoCE frame, and writes its ICRC. It has `bytes` from its BTH to the end of
 * its pad, which are zeros after the first `head_bytes`.
 */
static inline void weir_path_finish_roce(const struct weir_path *path, struct rte_mbuf *frame,
					 const struct weir_pool *pool, uint32_t head_bytes,
					 uint32_t bytes)
{
	uint8_t *data = weir_frame_data(frame);
	uint32_t icrc_at =
		weir_path_finish(path, frame, pool, bytes + WEIR_ICRC_BYTES) - WEIR_ICRC_BYTES;
	uint32_t outer_bytes = path->l4_at - path->l3_at + WEIR_UDP_BYTES;

	weir_frame_meta(frame)->icrc_at = (uint16_t)icrc_at;
	if (pool->omits_icrcs)
		return;
	weir_icrc_put(data + icrc_at, weir_icrc_sparse(data + path->l3_at, outer_bytes + head_bytes,
						       outer_bytes + bytes));
}

/* Checks the ICRC of a RoCE frame that has arrived. */
bool weir_frame_icrc_is_right(struct rte_mbuf *frame, const struct weir_headers *headers);
