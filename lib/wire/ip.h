/* SPDX-License-Identifier: BSD-3-Clause */
/* IPv4, IPv6 and UDP headers. */
#pragma once

#include "wire/address.h"
#include "wire/bytes.h"

#define WEIR_IPV4_BYTES 20
#define WEIR_IPV6_BYTES 40
#define WEIR_IPV6_MIN_MTU_BYTES 1280
#define WEIR_UDP_BYTES 8
#define WEIR_IP_ICMP 1
#define WEIR_IP_TCP 6
#define WEIR_IP_UDP 17
#define WEIR_IP_ICMPV6 58
#define WEIR_DSCPS 64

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
	return ip[0] >> 4;
}

static inline uint8_t weir_ip_traffic_class(const uint8_t *ip)
{
	return weir_ip_version(ip) == 4 ? ip[1] : (uint8_t)(weir_get16(ip) >> 4);
}

/* It leaves an IPv4 checksum as it was. */
static inline void weir_ip_set_traffic_class(uint8_t *ip, uint8_t traffic_class)
{
	if (weir_ip_version(ip) == 4)
		ip[1] = traffic_class;
	else
		weir_put16(ip, (uint16_t)((weir_get16(ip) & 0xf00f) | traffic_class << 4));
}

static inline struct weir_ip weir_ip_src(const uint8_t *ip)
{
	return weir_ip_read(ip + (weir_ip_version(ip) == 4 ? 12 : 8), weir_ip_version(ip));
}

static inline bool weir_ipv4_is_fragment(const uint8_t *ip)
{
	return (weir_get16(ip + 6) & 0x3fff) != 0;
}

static inline unsigned int weir_ip_dst_at(unsigned int version)
{
	return version == 4 ? 16 : 24;
}

static inline struct weir_ip weir_ip_dst(const uint8_t *ip)
{
	return weir_ip_read(ip + weir_ip_dst_at(weir_ip_version(ip)), weir_ip_version(ip));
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
	weir_put16(ip + 10, 0);
	weir_put16(ip + 10, weir_checksum_finish(weir_checksum_sum(ip, (ip[0] & 0x0f) * 4)));
}

/* The sum is the same in either byte order, and in words of any width. */
static inline bool weir_ipv4_checksum_is_right(const uint8_t *ip)
{
	uint32_t words[WEIR_IPV4_BYTES / 4];

	if (ip[0] != 0x45)
		return weir_checksum_finish(weir_checksum_sum(ip, (ip[0] & 0x0f) * 4)) == 0;
	memcpy(words, ip, sizeof(words));
	return ((uint64_t)words[0] + words[1] + words[2] + words[3] + words[4]) % 0xffff == 0;
}

/* Of a message of `bytes` that follows the IPv6 header at once. Zero if its checksum is right. */
static inline uint16_t weir_icmpv6_checksum(const uint8_t *ip, uint32_t bytes)
{
	return weir_checksum_finish(weir_checksum_sum(ip + 8, 32 + bytes) + bytes + WEIR_IP_ICMPV6);
}

/* Takes one from the TTL or the hop limit, or returns false if that would leave none. */
static inline bool weir_ip_take_hop(uint8_t *ip, bool v4)
{
	if (ip[v4 ? 8 : 7] <= 1)
		return false;
	ip[v4 ? 8 : 7]--;
	if (v4)
		weir_put16(ip + 10, weir_checksum_finish((uint16_t)~weir_get16(ip + 10) + 0xfeff));
	return true;
}

/* Sets the ECN field to CE, and mends an IPv4 checksum (RFC 1624, equation 3). */
static inline void weir_ip_mark(uint8_t *ip)
{
	if (weir_ip_version(ip) != 4) {
		ip[1] |= WEIR_ECN_CE << 4;
		return;
	}

	uint32_t sum = (uint16_t)~weir_get16(ip + 10) + (uint16_t)~weir_get16(ip);

	ip[1] |= WEIR_ECN_CE;
	weir_put16(ip + 10, weir_checksum_finish(sum + weir_get16(ip)));
}

/*
 * Writes a header for an empty packet, and returns its length. IPv4 has DF set, an ID of zero and
 * no checksum yet.
 */
static inline unsigned int weir_ip_write(uint8_t *ip, const struct weir_ip *src,
					 const struct weir_ip *dst, uint8_t traffic_class,
					 uint8_t protocol, uint8_t hop_limit)
{
	if (src->version == 4) {
		weir_put32(ip, 0x45000000 | traffic_class << 16);
		weir_put32(ip + 4, 0x4000);
		weir_put32(ip + 8, (uint32_t)hop_limit << 24 | protocol << 16);
		memcpy(ip + 12, src->bytes, 4);
		memcpy(ip + 16, dst->bytes, 4);
		return WEIR_IPV4_BYTES;
	}
	weir_put32(ip, 0x60000000 | traffic_class << 20);
	weir_put32(ip + 4, protocol << 8 | hop_limit);
	memcpy(ip + 8, src->bytes, 16);
	memcpy(ip + 24, dst->bytes, 16);
	return WEIR_IPV6_BYTES;
}
