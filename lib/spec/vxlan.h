/* SPDX-License-Identifier: BSD-3-Clause */
/* VXLAN (RFC 7348): tenants whose traffic crosses a routed fabric between VTEPs. */
#pragma once

#include "spec/lab.h"

#define WEIR_MAX_TENANTS 4094
#define WEIR_MAX_VNI 0xffffff
/* What encapsulation adds to a frame: the outer Ethernet, IPv4, UDP and VXLAN headers. */
#define WEIR_VXLAN_OVERHEAD_BYTES 50

/* A tenant is one VNI, throughout the lab. A layer 3 tenant is a VRF; a layer 2 one, a bridge. */
struct weir_tenant_spec {
	char name[WEIR_NAME_BYTES];
	uint32_t vni;
	uint32_t layer; /* 2 or 3 */
};

/* The far end of a tunnel. */
struct weir_tunnel_spec {
	struct weir_ip vtep; /* IPv4 */
	uint32_t vni; /* that it expects */
	uint16_t tenant; /* as in weir_port_spec */
	uint64_t router_mac; /* of a layer 3 tenant: the inner destination MAC */
};

/* A prefix of a layer 3 tenant behind another VTEP, as an EVPN type-5 route tells of one. */
struct weir_overlay_route {
	struct weir_prefix prefix; /* with its host bits zero */
	uint32_t tunnel; /* an index into the `tunnels` of its weir_routes */
};

/* A router's own end of its tunnels. */
struct weir_vtep_spec {
	struct weir_ip source; /* IPv4, on a loopback interface */
	uint64_t router_mac;
};

/* The tenant that a port is in, or NULL. For a host's port, that of the port that it faces. */
static inline const struct weir_tenant_spec *weir_port_tenant(const struct weir_lab *lab,
							      uint32_t port)
{
	const uint16_t tenant = lab->ports[port].tenant;

	return tenant == 0 ? NULL : &lab->tenants[tenant - 1];
}
