/* SPDX-License-Identifier: BSD-3-Clause */
/* Ethernet and 802.1Q. Throughout weir, a frame's length does not count its FCS. */
#pragma once

#include <stdbool.h>

#include "wire/bytes.h"

#define WEIR_PRIORITIES 8

#define WEIR_ETHER_BYTES 14
#define WEIR_ETHER_TYPE_AT WEIR_OFFSET(ether, type)
#define WEIR_MAC_PAIR_BYTES 12
#define WEIR_VLAN_BYTES 4
#define WEIR_FCS_BYTES 4
#define WEIR_MIN_FRAME_BYTES 60
#define WEIR_MAX_MTU_BYTES 9216
/* The largest MTU with an Ethernet header, a VLAN tag and MACsec, rounded up to cache lines. */
#define WEIR_MAX_FRAME_BYTES 9280
/* What a frame costs on the wire beyond its length: FCS 4, preamble 8, gap 12. */
#define WEIR_FRAME_OVERHEAD_BYTES 24

#define WEIR_ETHER_IPV4 0x0800
#define WEIR_ETHER_ARP 0x0806
#define WEIR_ETHER_VLAN 0x8100
#define WEIR_ETHER_IPV6 0x86dd
#define WEIR_ETHER_MAC_CONTROL 0x8808
#define WEIR_ETHER_LLDP 0x88cc

#define WEIR_VLANS 4096
#define WEIR_VLAN_ID_MASK 0x0fff
#define WEIR_VLAN_PCP_SHIFT 13

#define WEIR_MAC_BROADCAST UINT64_C(0xffffffffffff)
#define WEIR_MAC_TEXT_BYTES sizeof("00:00:00:00:00:00")

struct weir_ether_header {
	struct weir_mac_field dst, src;
	uint16_t type;
} __attribute__((packed));

/* Follows an Ethernet header whose type is WEIR_ETHER_VLAN. */
struct weir_vlan_header {
	uint16_t tci;
	uint16_t type;
};

static inline uint16_t weir_ether_type(const uint8_t *frame)
{
	return WEIR_GET(frame, ether, type);
}

/* These two read an address with one 8-byte load, which is quicker than WEIR_GET(). */
static inline uint64_t weir_ether_dst(const uint8_t *frame)
{
	return weir_get64(WEIR_FIELD(frame, ether, dst)) >> 16;
}

static inline uint64_t weir_ether_src(const uint8_t *frame)
{
	return weir_get64(frame + WEIR_MAC_PAIR_BYTES - sizeof(uint64_t)) & WEIR_MAC_BROADCAST;
}

static inline bool weir_mac_is_group(uint64_t mac)
{
	return (mac >> 40 & 1) != 0;
}

/* 01:80:c2:00:00:00 to 0f, which a bridge never forwards (802.1Q, 8.6.3). */
static inline bool weir_mac_is_link_local(uint64_t mac)
{
	return mac >> 4 == UINT64_C(0x0180c200000);
}

/* Sets the PCP bits. The frame must have a VLAN tag. */
static inline void weir_vlan_set_priority(uint8_t *frame, unsigned int priority)
{
	uint8_t *tci = WEIR_FIELD(frame + WEIR_ETHER_BYTES, vlan, tci);

	*tci = (uint8_t)(priority << 5 | (*tci & 0x1f));
}

/* Writes the header, with a tag if `tci` is not negative, and returns its length. */
static inline unsigned int weir_ether_write(uint8_t *frame, uint64_t dst, uint64_t src, int tci,
					    uint16_t type)
{
	WEIR_PUT(frame, ether, dst, dst);
	WEIR_PUT(frame, ether, src, src);
	WEIR_PUT(frame, ether, type, tci < 0 ? type : WEIR_ETHER_VLAN);
	if (tci < 0)
		return WEIR_ETHER_BYTES;
	WEIR_PUT(frame + WEIR_ETHER_BYTES, vlan, tci, (uint16_t)tci);
	WEIR_PUT(frame + WEIR_ETHER_BYTES, vlan, type, type);
	return WEIR_ETHER_BYTES + WEIR_VLAN_BYTES;
}
