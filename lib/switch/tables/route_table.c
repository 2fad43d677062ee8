/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/tables/route_table.h"

#include "base/alloc.h"
#include "spec/lag.h"
#include "spec/vxlan.h"

static void add_entry(GArray *entries, struct weir_prefix prefix, uint32_t value)
{
	const struct weir_fib_entry entry = {prefix, value};

	g_array_append_val(entries, entry);
}

/* Adds an interface's own addresses, and its subnets with the value `connected`. */
static void add_interface(GArray *entries, const struct weir_port_spec *port, uint32_t connected)
{
	for (const struct weir_prefix *address = port->addresses; address < port->addresses + 2;
	     address++) {
		if (address->ip.version == 0)
			continue;
		add_entry(entries, *address, connected);
		add_entry(entries,
			  (struct weir_prefix){address->ip,
					       (uint8_t)(8 * weir_ip_bytes(&address->ip))},
			  WEIR_ROUTE_OWN);
	}
}

static void build_fib(struct weir_route_table *table, const struct weir_routes *routes,
		      const struct weir_lab *lab, const struct weir_node_spec *node, uint16_t vrf)
{
	g_autoptr(GArray) entries =
		g_array_sized_new(false, false, sizeof(struct weir_fib_entry), 1);

	for (uint32_t i = 0; vrf == 0 && i < routes->route_count; i++)
		add_entry(entries, routes->routes[i].prefix,
			  WEIR_ROUTE_GROUP | routes->routes[i].group);
	if (vrf == 0 && node->sw.vtep != NULL)
		add_entry(entries, (struct weir_prefix){node->sw.vtep->source, 32}, WEIR_ROUTE_OWN);
	for (uint32_t i = 0; vrf != 0 && i < routes->overlay_route_count; i++) {
		const struct weir_overlay_route *route = &routes->overlay_routes[i];

		if (routes->tunnels[route->tunnel].tenant == vrf)
			add_entry(entries, route->prefix, WEIR_ROUTE_TUNNEL | route->tunnel);
	}
	for (uint32_t i = 0; i < node->port_count; i++) {
		const uint32_t port = node->first_port + i;
		const unsigned int lag = weir_port_lag_number(lab, port);

		if (weir_port_interface(lab, port) == port && lab->ports[port].tenant == vrf)
			add_interface(entries, &lab->ports[port],
				      lag != 0 ? weir_lag_route(table, lag)
					       : WEIR_ROUTE_SUBNET | i);
	}
	weir_fib_build(&table->vrfs[vrf].fib, (struct weir_fib_entry *)(void *)entries->data,
		       entries->len);
}

static struct weir_route_group make_group(const struct weir_next_hop *hops, uint32_t count)
{
	struct weir_route_group group = {.hops = hops, .hop_count = count, .uniform = true};

	for (uint32_t i = 0; i < count; i++) {
		group.total_weight += hops[i].weight;
		group.uniform &= hops[i].weight == hops[0].weight;
	}
	return group;
}

struct weir_route_table *weir_route_table_create(const struct weir_routes *routes,
						 const struct weir_lab *lab, uint32_t node,
						 unsigned int workers)
{
	const struct weir_node_spec *spec = &lab->nodes[node];
	const uint32_t vrf_count = 1 + (spec->sw.vtep != NULL ? lab->tenant_count : 0);
	struct weir_route_table *table =
		g_malloc0(sizeof(*table) + vrf_count * sizeof(*table->vrfs));

	table->vrf_count = vrf_count;
	table->groups = weir_new_lines(routes->group_count, sizeof(*table->groups));
	table->hops = weir_new_lines(routes->hop_count, sizeof(*table->hops));
	table->group_bytes = g_new(uint64_t *, workers);
	table->workers = workers;
	table->group_count = routes->group_count;
	table->first_lag_group = routes->group_count - spec->sw.lag_count;
	for (uint32_t i = 0; i < routes->hop_count; i++)
		table->hops[i] = routes->hops[i];
	for (uint32_t i = 0; i < routes->group_count; i++)
		table->groups[i] = make_group(&table->hops[routes->groups[i].first_hop],
					      routes->groups[i].hop_count);
	for (unsigned int w = 0; w < workers; w++)
		table->group_bytes[w] = weir_new_lines(routes->group_count, sizeof(uint64_t));
	build_fib(table, routes, lab, spec, 0);
	if (spec->sw.vtep != NULL)
		weir_route_table_add_tunnels(table, routes, lab, spec);
	for (uint32_t i = 0; i < table->vni_count; i++) {
		if (!table->vrfs[table->vnis[i].tenant].is_bridged)
			build_fib(table, routes, lab, spec, table->vnis[i].tenant);
	}
	return table;
}

void weir_route_table_destroy(struct weir_route_table *table)
{
	for (unsigned int w = 0; w < table->workers; w++)
		free(table->group_bytes[w]);
	for (uint32_t i = 0; i < table->vrf_count; i++)
		weir_fib_free(&table->vrfs[i].fib);
	free(table->tunnels);
	free(table->vnis);
	free(table->group_bytes);
	free(table->groups);
	free(table->hops);
	free(table);
}

double weir_route_table_fair_bytes(const struct weir_route_table *table, unsigned int worker,
				   unsigned int port)
{
	double bytes = 0;

	for (uint32_t g = 0; g < table->group_count; g++) {
		const struct weir_route_group *group = &table->groups[g];
		double weight = 0, total_weight = 0;

		for (uint32_t i = 0; i < group->hop_count; i++) {
			weight += group->hops[i].port == port ? group->hops[i].live_weight : 0;
			total_weight += group->hops[i].live_weight;
		}
		if (weight > 0)
			bytes += (double)table->group_bytes[worker][g] * weight / total_weight;
	}
	return bytes;
}
