/* SPDX-License-Identifier: BSD-3-Clause */
/* The VXLAN header (RFC 7348), and how ECN crosses a tunnel (RFC 6040). */
#pragma once

#include "wire/ip.h"

#define WEIR_VXLAN_UDP_PORT 4789
#define WEIR_VXLAN_BYTES 8
#define WEIR_VXLAN_HAS_VNI 0x08
#define WEIR_MAX_VNI 0xffffff
/* What encapsulation adds to a frame, and so to the packet that an MTU limits. */
#define WEIR_VXLAN_OVERHEAD_BYTES \
	(WEIR_ETHER_BYTES + WEIR_IPV4_BYTES + WEIR_UDP_BYTES + WEIR_VXLAN_BYTES)

struct weir_vxlan_header {
	uint8_t flags, reserved[3];
	uint32_t vni; /* in its upper 24 bits */
};

/*
 * Gives an inner IP header the ECN that it has after its tunnel (RFC 6040, 4.2). Returns false if
 * the packet must be dropped, since it cannot carry the tunnel's mark.
 */
static inline bool weir_tunnel_merge_ecn(uint8_t *inner_ip, unsigned int outer_ecn)
{
	if (outer_ecn == WEIR_ECN_NOT_ECT || outer_ecn == WEIR_ECN_ECT0)
		return true;

	const unsigned int inner_ecn = weir_ip_traffic_class(inner_ip) & WEIR_ECN_MASK;

	if (inner_ecn == WEIR_ECN_NOT_ECT)
		return outer_ecn != WEIR_ECN_CE;
	if (inner_ecn != WEIR_ECN_CE)
		weir_ip_set_ecn(inner_ip, outer_ecn);
	return true;
}
