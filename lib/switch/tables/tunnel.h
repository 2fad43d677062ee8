/* SPDX-License-Identifier: BSD-3-Clause */
/* A VTEP's tunnels and tenants, as the packet path reads them. They are part of its route table. */
#pragma once

#include "switch/tables/fib.h"
#include "wire/vxlan.h"

struct weir_tunnel {
	/* The outer headers, and for a layer 3 tenant the inner Ethernet header after them. */
	_Alignas(64) uint8_t headers[WEIR_VXLAN_OVERHEAD_BYTES + WEIR_ETHER_BYTES];
	uint32_t checksum_sum; /* of the outer IPv4 header, without its TOS and length */
	uint32_t route; /* to the far VTEP, from the underlay's FIB */
	uint32_t vtep; /* the far VTEP's address */
	uint16_t mtu_bytes; /* of the inner packet */
};

/* What a router has of one VRF: the underlay, or a tenant. */
struct weir_vrf {
	struct weir_fib fib; /* all zeros for a layer 2 tenant, and for one that is not here */
	/* Of a layer 2 tenant: its tunnels, to each of which it floods. */
	uint32_t first_tunnel;
	uint32_t tunnel_count;
	bool is_bridged;
};

/* A VNI that a VTEP ends. */
struct weir_local_vni {
	uint32_t vni;
	uint16_t tenant;
};
