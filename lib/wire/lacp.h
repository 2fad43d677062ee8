/* SPDX-License-Identifier: BSD-3-Clause */
/* The frames of link aggregation (IEEE 802.1AX): LACPDUs and markers. */
#pragma once

#include "wire/ether.h"

#define WEIR_ETHER_SLOW_PROTOCOLS 0x8809
#define WEIR_SLOW_PROTOCOLS_MAC UINT64_C(0x0180c2000002)
#define WEIR_LACP_FRAME_BYTES 124

/* The bits of a port's state. */
enum weir_lacp_flag {
	WEIR_LACP_ACTIVE = 1 << 0,
	WEIR_LACP_SHORT_TIMEOUT = 1 << 1,
	WEIR_LACP_AGGREGATION = 1 << 2,
	WEIR_LACP_IN_SYNC = 1 << 3,
	WEIR_LACP_COLLECTING = 1 << 4,
	WEIR_LACP_DISTRIBUTING = 1 << 5,
	WEIR_LACP_DEFAULTED = 1 << 6,
	WEIR_LACP_EXPIRED = 1 << 7,
};

/* What an LACPDU says of the port at one end of the link. */
struct weir_lacp_info {
	uint64_t system; /* a MAC address */
	uint16_t system_priority;
	uint16_t key;
	uint16_t port_priority;
	uint16_t port;
	uint8_t state; /* a mask of enum weir_lacp_flag */
};

struct weir_lacpdu {
	struct weir_lacp_info actor, partner;
};

/* What a marker's response repeats. */
struct weir_marker {
	uint64_t system;
	uint16_t port;
	uint32_t transaction;
};

enum weir_slow_kind {
	WEIR_SLOW_OTHER, /* a marker's response, or another of the slow protocols */
	WEIR_SLOW_INVALID,
	WEIR_SLOW_LACPDU,
	WEIR_SLOW_MARKER,
};

/* Reads a frame of the slow protocols' EtherType into `pdu` or `marker`, as its kind says. */
enum weir_slow_kind weir_slow_read(const uint8_t *frame, uint32_t bytes, struct weir_lacpdu *pdu,
				   struct weir_marker *marker);

/* Each writes a frame of WEIR_LACP_FRAME_BYTES. */
void weir_lacpdu_write(uint8_t *frame, uint64_t src_mac, const struct weir_lacpdu *pdu);
void weir_marker_write_response(uint8_t *frame, uint64_t src_mac, const struct weir_marker *marker);
