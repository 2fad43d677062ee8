/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv4, IPv6, UDP and ICMP headers. */
#pragma once

#include "wire/address.h"
#include "wire/bytes.h"

#define WEIR_IPV4_BYTES 20
#define WEIR_IPV6_BYTES 40
#define WEIR_IPV6_MIN_MTU_BYTES 1280
#define WEIR_UDP_BYTES 8
#define WEIR_EXTENSION_UNIT_BYTES 8
#define WEIR_IP_HOP_BY_HOP 0
#define WEIR_IP_ICMP 1
#define WEIR_IP_TCP 6
#define WEIR_IP_UDP 17
#define WEIR_IP_ICMPV6 58
#define WEIR_DSCPS 64

/* Values of version_ihl: without options, and with the most. */
#define WEIR_IPV4_PLAIN 0x45
#define WEIR_IPV4_LONGEST 0x4f
/* The parts of `fragment`. */
#define WEIR_IPV4_DONT_FRAGMENT 0x4000
#define WEIR_IPV4_MORE_FRAGMENTS 0x2000
#define WEIR_IPV4_FRAGMENT_OFFSET 0x1fff
/* An IPv4 address that starts with this or more is multicast, reserved or broadcast. */
#define WEIR_IPV4_FIRST_MULTICAST 224

struct weir_ipv4_header {
	uint8_t version_ihl, tos;
	uint16_t total_length, id, fragment;
	uint8_t ttl, protocol;
	uint16_t checksum;
	uint8_t src[4], dst[4];
};

struct weir_ipv6_header {
	uint16_t version_class; /* 4 bits of version, 8 of traffic class, 4 of flow label */
	uint16_t flow_label, payload_length;
	uint8_t next_header, hop_limit;
	uint8_t src[16], dst[16];
};

/* The start of any IPv6 extension header. */
struct weir_extension_header {
	uint8_t next_header, length;
	uint16_t fragment; /* in a fragment header: the offset, and three bits of flags */
};

struct weir_udp_header {
	uint16_t src_port, dst_port, length, checksum;
};

/* ICMP and ICMPv6 alike. Only an error that says "too big" has an MTU. */
struct weir_icmp_header {
	uint8_t type, code;
	uint16_t checksum;
	uint32_t mtu;
};

/* The address of a field that both versions have: src or dst. */
#define WEIR_IP_FIELD(ip, v4, field) \
	((ip) + ((v4) ? WEIR_OFFSET(ipv4, field) : WEIR_OFFSET(ipv6, field)))

/* The low two bits of the traffic class (RFC 3168). The other six are the DSCP. */
enum weir_ecn {
	WEIR_ECN_NOT_ECT = 0,
	WEIR_ECN_ECT1 = 1,
	WEIR_ECN_ECT0 = 2,
	WEIR_ECN_CE = 3,
	WEIR_ECN_MASK = 3,
};

static inline unsigned int weir_ip_version(const uint8_t *ip)
{
	return WEIR_GET(ip, ipv4, version_ihl) >> 4;
}

static inline unsigned int weir_ipv4_header_bytes(const uint8_t *ip)
{
	return (WEIR_GET(ip, ipv4, version_ihl) & 0x0f) * 4;
}

/* The length of an IPv6 packet's hop-by-hop header. 0 if none begins within its first `bytes`. */
static inline uint32_t weir_ipv6_options_bytes(const uint8_t *ip, uint32_t bytes)
{
	if (WEIR_GET(ip, ipv6, next_header) != WEIR_IP_HOP_BY_HOP ||
	    bytes < WEIR_IPV6_BYTES + WEIR_EXTENSION_UNIT_BYTES)
		return 0;
	return (WEIR_GET(ip + WEIR_IPV6_BYTES, extension, length) + 1U) * WEIR_EXTENSION_UNIT_BYTES;
}

/* Whether its version is 4, and its header length is at least the 20 bytes that it must be. */
static inline bool weir_ipv4_start_is_valid(const uint8_t *ip)
{
	const uint8_t version_ihl = WEIR_GET(ip, ipv4, version_ihl);

	return version_ihl >= WEIR_IPV4_PLAIN && version_ihl <= WEIR_IPV4_LONGEST;
}

static inline uint8_t weir_ip_traffic_class(const uint8_t *ip)
{
	return weir_ip_version(ip) == 4 ? WEIR_GET(ip, ipv4, tos)
					: (uint8_t)(WEIR_GET(ip, ipv6, version_class) >> 4);
}

/* This does not update the IPv4 checksum. */
static inline void weir_ip_set_traffic_class(uint8_t *ip, uint8_t traffic_class)
{
	if (weir_ip_version(ip) == 4)
		WEIR_PUT(ip, ipv4, tos, traffic_class);
	else
		WEIR_PUT(ip, ipv6, version_class,
			 (uint16_t)((WEIR_GET(ip, ipv6, version_class) & 0xf00f) | traffic_class
											   << 4));
}

static inline struct weir_ip weir_ip_src(const uint8_t *ip)
{
	return weir_ip_read(WEIR_IP_FIELD(ip, weir_ip_version(ip) == 4, src), weir_ip_version(ip));
}

static inline struct weir_ip weir_ip_dst(const uint8_t *ip)
{
	return weir_ip_read(WEIR_IP_FIELD(ip, weir_ip_version(ip) == 4, dst), weir_ip_version(ip));
}

static inline bool weir_ipv4_is_fragment(const uint8_t *ip)
{
	return (WEIR_GET(ip, ipv4, fragment) &
		(WEIR_IPV4_MORE_FRAGMENTS | WEIR_IPV4_FRAGMENT_OFFSET)) != 0;
}

/* Folds a sum of 16-bit words into an Internet checksum (RFC 1071). */
static inline uint16_t weir_checksum_finish(uint32_t sum)
{
	sum = (sum & 0xffff) + (sum >> 16);
	return (uint16_t) ~(sum + (sum >> 16));
}

/* Sums the 16-bit words of `bytes` bytes, as if a zero followed an odd count. */
static inline uint32_t weir_checksum_sum(const uint8_t *at, unsigned int bytes)
{
	uint32_t sum = bytes % 2 != 0 ? at[bytes - 1] << 8 : 0;

	for (unsigned int i = 0; i + 1 < bytes; i += 2)
		sum += weir_get16(at + i);
	return sum;
}

static inline void weir_ipv4_set_checksum(uint8_t *ip)
{
	WEIR_PUT(ip, ipv4, checksum, 0);
	WEIR_PUT(ip, ipv4, checksum,
		 weir_checksum_finish(weir_checksum_sum(ip, weir_ipv4_header_bytes(ip))));
}

/* A ones' complement sum may be taken in 32-bit words, and in either byte order (RFC 1071). */
static inline bool weir_ipv4_checksum_is_right(const uint8_t *ip)
{
	uint32_t words[WEIR_IPV4_BYTES / 4];

	if (WEIR_GET(ip, ipv4, version_ihl) != WEIR_IPV4_PLAIN)
		return weir_checksum_finish(weir_checksum_sum(ip, weir_ipv4_header_bytes(ip))) == 0;
	memcpy(words, ip, sizeof(words));
	return ((uint64_t)words[0] + words[1] + words[2] + words[3] + words[4]) % 0xffff == 0;
}

/* The checksum of an ICMPv6 message right after the IPv6 header. A correct message gives 0. */
static inline uint16_t weir_icmpv6_checksum(const uint8_t *ip, uint32_t bytes)
{
	return weir_checksum_finish(
		weir_checksum_sum(WEIR_FIELD(ip, ipv6, src),
				  WEIR_IPV6_BYTES - WEIR_OFFSET(ipv6, src) + bytes) +
		bytes + WEIR_IP_ICMPV6);
}

/* Decrements the TTL or hop limit and updates the checksum, or returns false if it runs out. */
static inline bool weir_ip_take_hop(uint8_t *ip, bool v4)
{
	uint8_t *ttl = ip + (v4 ? WEIR_OFFSET(ipv4, ttl) : WEIR_OFFSET(ipv6, hop_limit));

	if (*ttl <= 1)
		return false;
	--*ttl;
	if (v4)
		WEIR_PUT(ip, ipv4, checksum,
			 weir_checksum_finish((uint16_t)~WEIR_GET(ip, ipv4, checksum) + 0xfeff));
	return true;
}

/* Sets the ECN field, and updates an IPv4 checksum (RFC 1624, equation 3). */
static inline void weir_ip_set_ecn(uint8_t *ip, enum weir_ecn ecn)
{
	if (weir_ip_version(ip) != 4) {
		ip[1] = (uint8_t)((ip[1] & ~(WEIR_ECN_MASK << 4)) | ecn << 4);
		return;
	}

	const uint16_t old_word = weir_get16(ip), new_word = (old_word & ~WEIR_ECN_MASK) | ecn;
	const uint32_t sum =
		(uint16_t)~WEIR_GET(ip, ipv4, checksum) + (uint16_t)~old_word + new_word;

	weir_put16(ip, new_word);
	WEIR_PUT(ip, ipv4, checksum, weir_checksum_finish(sum));
}

static inline void weir_ip_mark(uint8_t *ip)
{
	weir_ip_set_ecn(ip, WEIR_ECN_CE);
}

/* Whether `bytes` after that EtherType begin with an IP header of its version. */
static inline bool weir_packet_is_ip(unsigned int ether_type, const uint8_t *ip, uint32_t bytes)
{
	if (ether_type == WEIR_ETHER_IPV4)
		return bytes >= WEIR_IPV4_BYTES && weir_ipv4_start_is_valid(ip);
	return ether_type == WEIR_ETHER_IPV6 && bytes >= WEIR_IPV6_BYTES &&
	       weir_ip_version(ip) == 6;
}

/* Writes an IP header and returns its size. Length, ID and checksum are 0, and IPv4 has DF set. */
static inline unsigned int weir_ip_write(uint8_t *ip, const struct weir_ip *src,
					 const struct weir_ip *dst, uint8_t traffic_class,
					 uint8_t protocol, uint8_t hop_limit)
{
	const bool v4 = src->version == 4;

	memset(ip, 0, WEIR_IP_FIELD(ip, v4, src) - ip);
	if (v4) {
		WEIR_PUT(ip, ipv4, version_ihl, WEIR_IPV4_PLAIN);
		WEIR_PUT(ip, ipv4, tos, traffic_class);
		WEIR_PUT(ip, ipv4, fragment, WEIR_IPV4_DONT_FRAGMENT);
		WEIR_PUT(ip, ipv4, ttl, hop_limit);
		WEIR_PUT(ip, ipv4, protocol, protocol);
	} else {
		WEIR_PUT(ip, ipv6, version_class, 6 << 12 | traffic_class << 4);
		WEIR_PUT(ip, ipv6, next_header, protocol);
		WEIR_PUT(ip, ipv6, hop_limit, hop_limit);
	}
	memcpy(WEIR_IP_FIELD(ip, v4, src), src->bytes, weir_ip_bytes(src));
	memcpy(WEIR_IP_FIELD(ip, v4, dst), dst->bytes, weir_ip_bytes(src));
	return v4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES;
}
