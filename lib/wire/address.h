/* SPDX-License-Identifier: BSD-3-Clause */
/* IP addresses of either version, and addresses as text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "wire/ether.h"

#define WEIR_IP_TEXT_BYTES 46

struct weir_ip {
	uint8_t version; /* 4 or 6; 0 for no address */
	uint8_t bytes[16]; /* an IPv4 address has the first four, and zeros after them */
};

static inline unsigned int weir_ip_bytes(const struct weir_ip *ip)
{
	return ip->version == 4 ? 4 : 16;
}

static inline bool weir_ip_equal(const struct weir_ip *a, const struct weir_ip *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool weir_ip_is_unicast(const struct weir_ip *ip)
{
	if (ip->version == 4)
		return ip->bytes[0] != 0 && ip->bytes[0] < 224;
	return ip->bytes[0] != 0 && ip->bytes[0] != 0xff;
}

struct weir_ip weir_ip_read(const uint8_t *at, unsigned int version);

/* The link-local address that an interface makes of its MAC (RFC 4291, appendix A). */
struct weir_ip weir_ip_link_local(uint64_t mac);

static inline bool weir_ip_is_link_local(const struct weir_ip *ip)
{
	return ip->version == 6 && ip->bytes[0] == 0xfe && (ip->bytes[1] & 0xc0) == 0x80;
}

/* Adds a number to an address: 10.0.0.255 plus 1 is 10.0.1.0. */
struct weir_ip weir_ip_add(const struct weir_ip *ip, uint32_t count);

/* The inverse of weir_ip_add(), or -1 if no 32-bit count leads from `base` to `ip`. */
int64_t weir_ip_offset(const struct weir_ip *base, const struct weir_ip *ip);

bool weir_ip_same_subnet(const struct weir_ip *a, const struct weir_ip *b,
			 unsigned int prefix_bits);

/* The parsers return false for text that is no address. The formatters return `text`. */
bool weir_ip_parse(const char *text, struct weir_ip *ip);
bool weir_mac_parse(const char *text, uint64_t *mac);
const char *weir_ip_format(const struct weir_ip *ip, char text[WEIR_IP_TEXT_BYTES]);
const char *weir_mac_format(uint64_t mac, char text[WEIR_MAC_TEXT_BYTES]);
