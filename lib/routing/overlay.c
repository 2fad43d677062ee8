/* SPDX-License-Identifier: BSD-3-Clause */
#include "routing/overlay.h"

#include <glib.h>

#include "base/rng.h"
#include "routing/route_table.h"
#include "routing/segments.h"
#include "spec/lag.h"
#include "spec/prefix.h"

static bool is_same_tunnel(const struct weir_tunnel_spec *a, const struct weir_tunnel_spec *b)
{
	return a->tenant == b->tenant && a->vni == b->vni && a->router_mac == b->router_mac &&
	       weir_ip_equal(&a->vtep, &b->vtep);
}

uint32_t weir_routes_add_tunnel(struct weir_routes *routes, const struct weir_tunnel_spec *tunnel)
{
	for (uint32_t i = routes->tunnel_count; i-- > 0;) {
		if (is_same_tunnel(&routes->tunnels[i], tunnel))
			return i;
	}
	routes->tunnels = weir_routes_grow(routes->tunnels, routes->tunnel_count, sizeof(*tunnel));
	routes->tunnels[routes->tunnel_count] = *tunnel;
	return routes->tunnel_count++;
}

void weir_routes_add_overlay(struct weir_routes *routes, struct weir_prefix prefix, uint32_t tunnel)
{
	routes->overlay_routes =
		weir_routes_grow(routes->overlay_routes, routes->overlay_route_count,
				 sizeof(*routes->overlay_routes));
	routes->overlay_routes[routes->overlay_route_count++] =
		(struct weir_overlay_route){prefix, tunnel};
}

static guint hash_prefix(const void *key)
{
	const struct weir_prefix *prefix = key;

	return (guint)weir_mix64(weir_get64(prefix->ip.bytes) +
				 31 * weir_get64(prefix->ip.bytes + 8));
}

static gboolean are_equal_prefixes(const void *a, const void *b)
{
	return weir_prefix_compare(a, b) == 0;
}

/* Copies one tenant's tunnels, and its routes to the prefixes that are not `taken` yet. */
static void add_given(const struct weir_routes *given, uint16_t tenant, GHashTable *taken,
		      struct weir_routes *routes)
{
	uint32_t *indexes = g_new0(uint32_t, given->tunnel_count + 1);

	for (uint32_t i = 0; i < given->tunnel_count; i++) {
		if (given->tunnels[i].tenant == tenant)
			indexes[i] = weir_routes_add_tunnel(routes, &given->tunnels[i]);
	}
	for (uint32_t i = 0; i < given->overlay_route_count; i++) {
		struct weir_overlay_route *route = &given->overlay_routes[i];

		if (given->tunnels[route->tunnel].tenant == tenant &&
		    g_hash_table_add(taken, &route->prefix))
			weir_routes_add_overlay(routes, route->prefix, indexes[route->tunnel]);
	}
	g_free(indexes);
}

/* Adds what leads from one VTEP to the others' ports of a tenant. */
static void add_computed(const struct weir_lab *lab, uint32_t node, const GArray *ports,
			 GHashTable *taken, struct weir_routes *routes)
{
	uint32_t far = node, tunnel = 0;

	for (unsigned int i = 0; i < ports->len; i++) {
		const struct weir_port_spec *port = &lab->ports[g_array_index(ports, uint32_t, i)];
		const struct weir_tenant_spec *tenant = &lab->tenants[port->tenant - 1];
		const struct weir_vtep_spec *vtep = lab->nodes[port->node].sw.vtep;

		if (port->node == node)
			continue;
		if (port->node != far)
			tunnel = weir_routes_add_tunnel(
				routes, &(struct weir_tunnel_spec){
						vtep->source, tenant->vni, port->tenant,
						tenant->layer == 3 ? vtep->router_mac : 0});
		far = port->node;
		for (unsigned int v = 0; v < 2; v++) {
			const struct weir_prefix subnet = weir_prefix_subnet(port->addresses[v]);

			if (subnet.ip.version != 0 && !g_hash_table_contains(taken, &subnet))
				weir_routes_add_overlay(routes, subnet, tunnel);
		}
	}
}

static void add_tenant(const struct weir_lab *lab, uint16_t tenant, const uint32_t *tenant_ports,
		       struct weir_routes *const *learned, struct weir_routes *routes)
{
	const bool is_routed = lab->tenants[tenant - 1].layer == 3;
	g_autoptr(GArray) ports = g_array_new(false, false, sizeof(uint32_t));
	/* A static route wins over a learned one, and that over a computed one. */
	g_autoptr(GHashTable) taken = g_hash_table_new(hash_prefix, are_equal_prefixes);
	uint32_t last_node = UINT32_MAX;

	WEIR_FOR_EACH_TENANT_PORT(port, lab, tenant_ports, tenant) {
		if (weir_port_is_access(lab, port) && weir_port_interface(lab, port) == port)
			g_array_append_val(ports, port);
	}
	for (unsigned int i = 0; i < ports->len; i++) {
		const uint32_t node = lab->ports[g_array_index(ports, uint32_t, i)].node;
		const struct weir_switch_spec *sw = &lab->nodes[node].sw;

		if (node == last_node)
			continue;
		last_node = node;
		g_hash_table_remove_all(taken);
		add_given(&sw->given_routes, tenant, taken, &routes[node]);
		if (is_routed && learned != NULL && learned[node] != NULL)
			add_given(learned[node], tenant, taken, &routes[node]);
		if (sw->auto_routes)
			add_computed(lab, node, ports, taken, &routes[node]);
	}
}

/* Layer 2 comes first, so that nothing that is learned can move its tunnels. */
void weir_overlay_add_routes(const struct weir_lab *lab, struct weir_routes *const *learned,
			     struct weir_routes *routes)
{
	g_autofree uint32_t *tenant_ports = weir_list_tenant_ports(lab);

	for (unsigned int layer = 2; layer <= 3; layer++) {
		for (uint32_t i = 0; i < lab->tenant_count; i++) {
			if (lab->tenants[i].layer == layer)
				add_tenant(lab, (uint16_t)(i + 1), tenant_ports, learned, routes);
		}
	}
}

uint32_t weir_overlay_access_port(const struct weir_lab *lab, uint32_t host_port)
{
	const struct weir_tenant_spec *tenant = weir_port_tenant(lab, host_port);

	if (tenant == NULL)
		return WEIR_NO_PORT;
	if (tenant->layer == 3)
		return weir_port_segment(lab, host_port)->members[0];

	const uint32_t far = weir_port_far_end(lab, host_port);

	return far != WEIR_NO_PORT && weir_port_is_access(lab, far) ? weir_port_interface(lab, far)
								    : WEIR_NO_PORT;
}

bool weir_overlay_lacks_tunnel(const struct weir_lab *lab, const struct weir_node_spec *from,
			       const struct weir_node_spec *to)
{
	const uint32_t near = weir_overlay_access_port(lab, from->first_port);
	const uint32_t far = weir_overlay_access_port(lab, to->first_port);

	return near != WEIR_NO_PORT && far != WEIR_NO_PORT &&
	       lab->ports[near].node != lab->ports[far].node &&
	       !lab->nodes[lab->ports[near].node].sw.auto_routes &&
	       !weir_port_tenant(lab, near)->is_open;
}

const struct weir_tenant_spec *weir_routed_tenant(const struct weir_lab *lab,
						  const struct weir_node_spec *host)
{
	const struct weir_tenant_spec *tenant = weir_port_tenant(lab, host->first_port);

	return tenant != NULL && tenant->layer == 3 ? tenant : NULL;
}

const struct weir_ip *weir_overlay_underlay_address(const struct weir_lab *lab,
						    const struct weir_node_spec *host)
{
	if (weir_routed_tenant(lab, host) == NULL)
		return &host->host.ip;

	const uint32_t access = weir_overlay_access_port(lab, host->first_port);

	return &lab->nodes[lab->ports[access].node].sw.vtep->source;
}
