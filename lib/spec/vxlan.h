/* SPDX-License-Identifier: BSD-3-Clause */
/* VXLAN (RFC 7348): tenants whose traffic crosses a routed fabric between VTEPs. */
#pragma once

#include "spec/lab.h"
#include "wire/vxlan.h"

#define WEIR_MAX_TENANTS 4094
#define WEIR_MAX_REMOTES 16384 /* static tunnels of one router */
#define WEIR_VXLAN_INHERIT_DSCP UINT8_MAX

/* A tenant is one VNI, throughout the lab. A layer 3 tenant is a VRF; a layer 2 one, a bridge. */
struct weir_tenant_spec {
	char name[WEIR_NAME_BYTES];
	uint32_t vni;
	uint32_t layer; /* 2 or 3 */
	bool is_open; /* it may reach beyond the lab, by a remote VTEP or by BGP */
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
	uint8_t dscp; /* of the outer header, or WEIR_VXLAN_INHERIT_DSCP */
	bool copies_ecn; /* else the outer header is Not-ECT: the compatibility mode of RFC 6040 */
};

/* The tenant that a port is in, or NULL. A host's port is in that of its subnet. */
static inline const struct weir_tenant_spec *weir_port_tenant(const struct weir_lab *lab,
							      uint32_t port)
{
	const uint16_t tenant = lab->ports[port].tenant;

	return tenant == 0 ? NULL : &lab->tenants[tenant - 1];
}

static inline const struct weir_vtep_spec *weir_node_vtep(const struct weir_node_spec *node)
{
	return node->kind == WEIR_NODE_SWITCH ? node->sw.vtep : NULL;
}

/* Whether it is a VTEP's port in a tenant. */
static inline bool weir_port_is_access(const struct weir_lab *lab, uint32_t port)
{
	return lab->ports[port].tenant != 0 &&
	       weir_node_vtep(&lab->nodes[lab->ports[port].node]) != NULL;
}

/* Whether it is a VTEP's port in a layer 2 tenant, which bridges although its switch routes. */
static inline bool weir_port_is_bridged_access(const struct weir_lab *lab, uint32_t port)
{
	return weir_port_is_access(lab, port) && weir_port_tenant(lab, port)->layer == 2;
}

/* Whether tunnels may cross a port: it is a switch's, and neither end of its link is at the edge.
 */
static inline bool weir_port_is_underlay(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_port_spec *spec = &lab->ports[port];
	const struct weir_port_spec *peer =
		spec->peer != WEIR_NO_PORT ? &lab->ports[spec->peer] : spec;

	return spec->tenant == 0 && lab->nodes[spec->node].kind == WEIR_NODE_SWITCH &&
	       peer->tenant == 0 && lab->nodes[peer->node].kind == WEIR_NODE_SWITCH;
}

/* `tenant` is as in weir_port_spec. */
static inline bool weir_node_has_tenant(const struct weir_lab *lab,
					const struct weir_node_spec *node, uint16_t tenant)
{
	for (uint32_t port = node->first_port; port < node->first_port + node->port_count; port++) {
		if (lab->ports[port].tenant == tenant)
			return true;
	}
	return false;
}
