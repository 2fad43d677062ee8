/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ethernet and 802.1Q. A frame's length never counts its FCS. A MAC address is a 48-bit number
 * whose top byte is sent first.
 */
#pragma once

#include <stdbool.h>

#include "wire/bytes.h"

#define WEIR_PRIORITIES 8

#define WEIR_ETHER_BYTES 14
#define WEIR_ETHER_TYPE_AT 12
#define WEIR_VLAN_BYTES 4
#define WEIR_FCS_BYTES 4
#define WEIR_MIN_FRAME_BYTES 60
#define WEIR_MAX_MTU_BYTES 9216
/* Room for that packet with an Ethernet header, a tag and MACsec, in whole cache lines. */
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

static inline uint64_t weir_get_mac(const uint8_t *at)
{
	return (uint64_t)weir_get32(at) << 16 | weir_get16(at + 4);
}

static inline void weir_put_mac(uint8_t *at, uint64_t mac)
{
	weir_put32(at, (uint32_t)(mac >> 16));
	weir_put16(at + 4, (uint16_t)mac);
}

static inline uint64_t weir_ether_dst(const uint8_t *frame)
{
	return weir_get64(frame) >> 16;
}

static inline uint64_t weir_ether_src(const uint8_t *frame)
{
	return weir_get64(frame + 4) & WEIR_MAC_BROADCAST;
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

/* Of a frame that has a tag. */
static inline void weir_vlan_set_priority(uint8_t *frame, unsigned int priority)
{
	frame[WEIR_ETHER_BYTES] = (uint8_t)(priority << 5 | (frame[WEIR_ETHER_BYTES] & 0x1f));
}

/* Writes the header, with a tag if `tci` is not negative, and returns its length. */
static inline unsigned int weir_ether_write(uint8_t *frame, uint64_t dst, uint64_t src, int tci,
					    uint16_t type)
{
	unsigned int at = WEIR_ETHER_TYPE_AT;

	weir_put_mac(frame, dst);
	weir_put_mac(frame + 6, src);
	if (tci >= 0) {
		weir_put16(frame + at, WEIR_ETHER_VLAN);
		weir_put16(frame + at + 2, (uint16_t)tci);
		at += WEIR_VLAN_BYTES;
	}
	weir_put16(frame + at, type);
	return at + 2;
}
