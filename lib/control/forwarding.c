/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes that show where frames go: MAC addresses, IP routes and neighbours. */
#include "control/call.h"
#include "host/inspect.h"
#include "result/lldp.h"
#include "rib/rib.h"
#include "spec/prefix.h"
#include "spec/vxlan.h"

#define PAGE_SLOTS 4096

static int read_macs(const struct weir_network *network, uint32_t port, size_t first,
		     unsigned int count, void *entries, uint64_t now_ps)
{
	return weir_switch_read_macs(network->ports[port]->node, first, count, entries, now_ps);
}

static int read_neighbours(const struct weir_network *network, uint32_t port, size_t first,
			   unsigned int count, void *entries, __rte_unused uint64_t now_ps)
{
	return weir_switch_read_neighbours(network->ports[port]->node, first, count, entries);
}

static int compare_stations(const void *left, const void *right)
{
	const struct weir_station *a = left, *b = right;

	return (a->vlan - b->vlan)
		       ?: memcmp(&a->ip, &b->ip, sizeof(a->ip))
		       ?: (a->mac > b->mac) - (a->mac < b->mac);
}

static void add_mac(struct weir_call *call, uint32_t first_port, const void *entry)
{
	const struct weir_station *station = entry;
	char mac[WEIR_MAC_TEXT_BYTES];

	weir_call_add_at(call, first_port + station->port,
			 json_pack("{s:i, s:s}", "vlan", station->vlan, "mac",
				   weir_mac_format(station->mac, mac)));
}

int weir_get_macs(struct weir_call *call)
{
	static const struct weir_pages pages = {sizeof(struct weir_station), PAGE_SLOTS, read_macs,
						add_mac, compare_stations};

	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];

		if (node->kind == WEIR_NODE_SWITCH && node->sw.mode == WEIR_MODE_BRIDGE &&
		    weir_call_covers(call, node))
			weir_call_add_pages(call, node->first_port, &pages);
	}
	return 0;
}

static void add_neighbour(struct weir_call *call, uint32_t first_port, const void *entry)
{
	const struct weir_station *station = entry;
	char ip[WEIR_IP_TEXT_BYTES], mac[WEIR_MAC_TEXT_BYTES];

	weir_call_add_at(call, first_port + station->port,
			 json_pack("{s:s, s:i, s:s, s:s}", "ip", weir_ip_format(&station->ip, ip),
				   "ip_version", station->ip.version, "mac",
				   weir_mac_format(station->mac, mac), "origin",
				   station->given ? "lab" : "learned"));
}

static int read_host_neighbours(const struct weir_network *network, uint32_t port, size_t first,
				unsigned int count, void *entries, __rte_unused uint64_t now_ps)
{
	return weir_host_read_neighbours(network->hosts[network->spec->lab.ports[port].node], first,
					 count, entries);
}

static void add_host_neighbour(struct weir_call *call, uint32_t port, const void *entry)
{
	const struct weir_neighbour *neighbour = entry;

	add_neighbour(call, port,
		      &(struct weir_station){.mac = neighbour->mac, .ip = neighbour->ip});
}

int weir_get_neighbours(struct weir_call *call)
{
	static const struct weir_pages of_router = {sizeof(struct weir_station), PAGE_SLOTS,
						    read_neighbours, add_neighbour,
						    compare_stations};
	static const struct weir_pages of_host = {sizeof(struct weir_neighbour), PAGE_SLOTS / 4,
						  read_host_neighbours, add_host_neighbour, NULL};

	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];

		if (weir_call_covers(call, node) &&
		    (node->kind == WEIR_NODE_HOST || weir_node_is_router(node)))
			weir_call_add_pages(call, node->first_port,
					    node->kind == WEIR_NODE_HOST ? &of_host : &of_router);
	}
	return 0;
}

/* A row of /v1/vxlan. Either `tunnel` or `port` is NULL. It takes over `address`. */
static void add_overlay(struct weir_call *call, const struct weir_node_spec *node, uint16_t tenant,
			const struct weir_tunnel_spec *tunnel, const char *port, json_t *address)
{
	const struct weir_tenant_spec *spec = &call->lab->tenants[tenant - 1];
	char vtep[WEIR_IP_TEXT_BYTES];

	weir_call_add(call,
		      json_pack("{s:s, s:s, s:i, s:o, s:s?, s:s?}", "node", node->name, "tenant",
				spec->name, "vni", (int)(tunnel != NULL ? tunnel->vni : spec->vni),
				"address", address, "vtep",
				tunnel != NULL ? weir_ip_format(&tunnel->vtep, vtep) : NULL, "port",
				port));
}

static void add_tenant_mac(struct weir_call *call, uint32_t first_port, const void *entry)
{
	const struct weir_station *station = entry;
	const uint32_t index = call->lab->ports[first_port].node;
	const struct weir_node_spec *node = &call->lab->nodes[index];
	const struct weir_tunnel_spec *tunnels =
		weir_rib_routes(call->live->network.rib, index)->tunnels;
	const bool is_local = station->port < node->port_count;
	char mac[WEIR_MAC_TEXT_BYTES];

	add_overlay(call, node, station->vlan,
		    is_local ? NULL : &tunnels[station->port - node->port_count],
		    is_local ? call->lab->ports[first_port + station->port].name : NULL,
		    json_string(weir_mac_format(station->mac, mac)));
}

int weir_get_vxlan(struct weir_call *call)
{
	static const struct weir_pages pages = {sizeof(struct weir_station), PAGE_SLOTS, read_macs,
						add_tenant_mac, compare_stations};
	char prefix[WEIR_PREFIX_TEXT_BYTES];

	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];

		if (weir_node_vtep(node) == NULL || !weir_call_covers(call, node))
			continue;

		const struct weir_routes *routes = weir_rib_routes(call->live->network.rib, i);

		for (uint32_t r = 0; r < routes->overlay_route_count && !call->truncated; r++) {
			const struct weir_overlay_route *route = &routes->overlay_routes[r];
			const struct weir_tunnel_spec *tunnel = &routes->tunnels[route->tunnel];

			add_overlay(call, node, tunnel->tenant, tunnel, NULL,
				    json_string(weir_prefix_format(&route->prefix, prefix)));
		}
		weir_call_add_pages(call, node->first_port, &pages);
	}
	return 0;
}

static int read_lldp(const struct weir_network *network, uint32_t port, size_t first,
		     __rte_unused unsigned int count, void *entries, __rte_unused uint64_t now_ps)
{
	const struct weir_lldp_status *status = weir_lldp_status(network->ports[port]);

	if (first > 0 || status == NULL)
		return -1;
	memcpy(entries, status, sizeof(*status));
	return 1;
}

static void add_lldp(struct weir_call *call, uint32_t port, const void *entry)
{
	weir_call_add_at(call, port, weir_lldp_status_json(entry));
}

int weir_get_lldp(struct weir_call *call)
{
	static const struct weir_pages pages = {sizeof(struct weir_lldp_status), 1, read_lldp,
						add_lldp, NULL};

	for (uint32_t i = call->first_port; i < call->end_port; i++) {
		if (call->live->network.ports[i] != NULL)
			weir_call_add_pages(call, i, &pages);
	}
	return 0;
}

/* A route has a row for each of its next hops. That of a port's own subnet has no `via`. */
static void add_route(struct weir_call *call, const struct weir_node_spec *node,
		      const struct weir_prefix *prefix, const struct weir_next_hop *hop)
{
	const uint32_t port = node->first_port + hop->port;
	char to[WEIR_PREFIX_TEXT_BYTES], via[WEIR_IP_TEXT_BYTES];

	weir_call_add_at(call, port,
			 json_pack("{s:s, s:i, s:s?, s:i, s:s}", "prefix",
				   weir_prefix_format(prefix, to), "ip_version", prefix->ip.version,
				   "via",
				   hop->via.version != 0 ? weir_ip_format(&hop->via, via) : NULL,
				   "weight", (int)hop->weight, "link",
				   call->control->now.ports[port].up ? "up" : "down"));
}

static void add_routes(struct weir_call *call, const struct weir_node_spec *node)
{
	const struct weir_routes *routes =
		weir_rib_routes(call->live->network.rib, (uint32_t)(node - call->lab->nodes));

	for (uint32_t i = 0; i < 2 * node->port_count; i++) {
		const struct weir_prefix address =
			call->lab->ports[node->first_port + i / 2].addresses[i % 2];

		if (address.ip.version == 0)
			continue;

		const struct weir_prefix subnet = weir_prefix_subnet(address);

		add_route(call, node, &subnet,
			  &(struct weir_next_hop){.port = (uint16_t)(i / 2), .weight = 1});
	}
	for (uint32_t i = 0; i < routes->route_count && !call->truncated; i++) {
		const struct weir_hop_group *group = &routes->groups[routes->routes[i].group];

		for (uint32_t h = 0; h < group->hop_count; h++)
			add_route(call, node, &routes->routes[i].prefix,
				  &routes->hops[group->first_hop + h]);
	}
}

int weir_get_routes(struct weir_call *call)
{
	weir_control_read(call->control, call->first_port, call->end_port);
	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];

		if (weir_node_is_router(node) && weir_call_covers(call, node))
			add_routes(call, node);
	}
	return 0;
}

int weir_get_bgp(struct weir_call *call)
{
	for (uint32_t i = 0; i < call->lab->node_count; i++) {
		const struct weir_node_spec *node = &call->lab->nodes[i];
		json_t *report = weir_call_covers(call, node)
					 ? weir_bgp_report(call->live->network.bgp, i)
					 : NULL;

		if (report == NULL)
			continue;
		json_object_set_new(report, "node", json_string(node->name));
		weir_call_add(call, report);
	}
	return 0;
}
