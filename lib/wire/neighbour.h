/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861), in one form: a request or a reply.
 * Also router advertisements.
 */
#pragma once

#include "wire/parse.h"

#define WEIR_NEIGHBOUR_MAX_FRAME_BYTES 90

struct weir_neighbour_message {
	bool is_reply;
	bool from_router; /* only written, and only in IPv6 */
	struct weir_ip target; /* the address that is asked about */
	struct weir_ip requester;
	uint64_t target_mac; /* only in a reply */
	uint64_t requester_mac;
};

/* Reads a parsed frame of `bytes`. Returns false unless it is a valid ARP or ND message. */
bool weir_neighbour_read(const uint8_t *frame, uint32_t bytes, const struct weir_headers *headers,
			 struct weir_neighbour_message *message);

/* Writes a frame, with a tag if `tci` is not negative, and returns its length. */
uint32_t weir_neighbour_write(uint8_t *frame, const struct weir_neighbour_message *message,
			      int tci);

struct weir_router_advertisement {
	uint64_t mac; /* of the router's port, which sends from the link-local address of that */
	uint16_t lifetime_s; /* as a default router */
	uint32_t mtu_bytes;
	struct weir_ip prefix; /* that is on the link; version 0 for none */
	uint8_t prefix_bits;
};

/* Writes a frame of at most 122 bytes to all nodes, as weir_neighbour_write() does. */
uint32_t weir_router_advertisement_write(uint8_t *frame,
					 const struct weir_router_advertisement *advertisement,
					 int tci);
/* Whether a parsed ICMPv6 frame of `bytes` is a valid router solicitation. */
bool weir_router_solicitation_read(const uint8_t *frame, uint32_t bytes,
				   const struct weir_headers *headers);
