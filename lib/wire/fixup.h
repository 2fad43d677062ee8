/* SPDX-License-Identifier: BSD-3-Clause */
/* Recomputing the checksums of a captured packet after weir has changed it. */
#pragma once

#include "wire/parse.h"

/* False for a fragment, or a packet with IPv6 extension headers or IPsec AH. */
bool weir_packet_can_fix_up(const uint8_t *frame, const struct weir_headers *h);

/*
 * Sets the IPv4 checksum, the ICRC, and the checksum of UDP, TCP or ICMP. A UDP checksum of zero,
 * which means none, stays. The frame must hold the whole packet.
 */
void weir_packet_fix_up(uint8_t *frame, const struct weir_headers *h);

/* Whether the last four bytes are the FCS of those before. */
bool weir_frame_ends_in_fcs(const uint8_t *frame, uint32_t bytes);
