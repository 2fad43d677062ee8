/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses and subnets as numbers and as text. */
#pragma once

#include "spec/lab.h"

#define WEIR_PREFIX_TEXT_BYTES (WEIR_IP_TEXT_BYTES + 4)

/* Runs its body for IPv4 and then for IPv6. */
#define WEIR_FOR_EACH_VERSION(version) \
	for (unsigned int(version) = 4; (version) <= 6; (version) += 2)

static inline unsigned __int128 weir_ip_number(const struct weir_ip *ip)
{
	if (ip->version == 4)
		return weir_get32(ip->bytes);
	return (unsigned __int128)weir_get64(ip->bytes) << 64 | weir_get64(ip->bytes + 8);
}

struct weir_ip weir_ip_from_number(unsigned __int128 number, unsigned int version);

/* The prefix with its host bits zero, and the last address in it. */
struct weir_prefix weir_prefix_subnet(struct weir_prefix prefix);
unsigned __int128 weir_prefix_last(const struct weir_prefix *prefix);

static inline bool weir_prefix_holds(const struct weir_prefix *prefix, const struct weir_ip *ip)
{
	return weir_ip_same_subnet(&prefix->ip, ip, prefix->bits);
}

/* Orders by version, address and length, so that a subnet comes just before those within it. */
int weir_prefix_compare(const struct weir_prefix *a, const struct weir_prefix *b);

/* Reads "ADDRESS/LENGTH", and nothing else. `text` may be NULL. */
bool weir_prefix_parse(const char *text, struct weir_prefix *prefix);
const char *weir_prefix_format(const struct weir_prefix *prefix, char text[WEIR_PREFIX_TEXT_BYTES]);

/* A router port's or a host's (first) address of one version. All zeros if it has none. */
struct weir_prefix weir_port_address(const struct weir_lab *lab, uint32_t port,
				     unsigned int version);
