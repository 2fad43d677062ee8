/* SPDX-License-Identifier: BSD-3-Clause */
/* The checksums of a packet that someone else made, and that has been changed since. */
#pragma once

#include "wire/parse.h"

/*
 * Takes a parsed IP packet. False for a fragment, or one with IPv6 extension headers or IPsec's
 * authentication, whose checksums are out of reach.
 */
bool weir_packet_can_fix_up(const uint8_t *frame, const struct weir_headers *h);

/*
 * Sets the IPv4 checksum, the ICRC, and the checksum of UDP, TCP or ICMP. A UDP checksum of zero,
 * which means none, stays. The frame must hold the whole packet.
 */
void weir_packet_fix_up(uint8_t *frame, const struct weir_headers *h);

/* Whether the last four bytes are the FCS of those before. */
bool weir_frame_ends_in_fcs(const uint8_t *frame, uint32_t bytes);
