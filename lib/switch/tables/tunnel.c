/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/alloc.h"
#include "spec/vxlan.h"
#include "switch/tables/route_table.h"

#define OUTER_TTL 64

/* The least MTU of the ports by which a route of the underlay may leave. */
static uint32_t least_mtu_bytes(const struct weir_route_table *table,
				const struct weir_port_spec *ports, uint32_t route)
{
	const uint32_t index = route & ~WEIR_ROUTE_KIND_MASK;
	uint32_t least_bytes = WEIR_MAX_MTU_BYTES;

	if (!weir_route_is_group(route))
		return ports[index].mtu_bytes;
	for (uint32_t i = 0; i < table->groups[index].hop_count; i++)
		least_bytes = MIN(least_bytes, ports[table->groups[index].hops[i].port].mtu_bytes);
	return least_bytes;
}

/* The outer MAC addresses are left for the next hop, and the rest of the zeros for each frame. */
static void write_headers(struct weir_tunnel *tunnel, const struct weir_tunnel_spec *spec,
			  const struct weir_vtep_spec *vtep)
{
	uint8_t *ip =
		tunnel->headers + weir_ether_write(tunnel->headers, 0, 0, -1, WEIR_ETHER_IPV4);
	uint8_t *udp =
		ip + weir_ip_write(ip, &vtep->source, &spec->vtep, 0, WEIR_IP_UDP, OUTER_TTL);
	uint8_t *vxlan = udp + WEIR_UDP_BYTES;

	WEIR_PUT(udp, udp, dst_port, WEIR_VXLAN_UDP_PORT);
	WEIR_PUT(vxlan, vxlan, flags, WEIR_VXLAN_HAS_VNI);
	WEIR_PUT(vxlan, vxlan, vni, spec->vni << 8);
	weir_ether_write(vxlan + WEIR_VXLAN_BYTES, spec->router_mac, vtep->router_mac, -1, 0);
	tunnel->checksum_sum = weir_checksum_sum(ip, WEIR_IPV4_BYTES);
}

static int compare_vnis(const void *left, const void *right)
{
	const struct weir_local_vni *a = left, *b = right;

	return (int)a->vni - (int)b->vni;
}

void weir_route_table_add_tunnels(struct weir_route_table *table, const struct weir_routes *routes,
				  const struct weir_lab *lab, const struct weir_node_spec *node)
{
	table->tunnels = weir_new_lines(routes->tunnel_count, sizeof(*table->tunnels));
	for (uint32_t i = 0; i < routes->tunnel_count; i++) {
		const struct weir_tunnel_spec *spec = &routes->tunnels[i];
		const uint32_t route = weir_fib_find(&table->vrfs[0].fib, 4, spec->vtep.bytes);
		struct weir_tunnel *tunnel = &table->tunnels[i];
		struct weir_vrf *vrf = &table->vrfs[spec->tenant];

		write_headers(tunnel, spec, node->sw.vtep);
		tunnel->vtep = weir_get32(spec->vtep.bytes);
		tunnel->route = route != WEIR_ROUTE_OWN ? route : WEIR_FIB_NONE;
		tunnel->mtu_bytes =
			(uint16_t)(least_mtu_bytes(table, &lab->ports[node->first_port], route) -
				   WEIR_VXLAN_OVERHEAD_BYTES);
		if (vrf->tunnel_count++ == 0)
			vrf->first_tunnel = i;
	}
	table->vnis = g_new(struct weir_local_vni, node->port_count);
	for (uint32_t tenant = 1; tenant < table->vrf_count; tenant++) {
		if (!weir_node_has_tenant(lab, node, tenant))
			continue;
		table->vnis[table->vni_count++] =
			(struct weir_local_vni){lab->tenants[tenant - 1].vni, tenant};
		table->vrfs[tenant].is_bridged = lab->tenants[tenant - 1].layer == 2;
	}
	qsort(table->vnis, table->vni_count, sizeof(*table->vnis), compare_vnis);
}
