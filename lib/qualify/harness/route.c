/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/route.h"

#include "routing/routes.h"
#include "spec/lag.h"
#include "spec/vxlan.h"

enum visit {
	UNVISITED,
	DEAD_END, /* or still being visited, so that a loop ends */
	LEADS_THERE,
};

struct walk {
	const struct weir_lab *lab;
	struct weir_route_query query;
	uint8_t *visits; /* by node */
	uint32_t *distances; /* from the last switch; NULL until a switch without a route needs them
			      */
	GArray *links; /* each `share` is at first the link's weight */
};

uint32_t *weir_switch_distances(const struct weir_lab *lab, uint32_t node)
{
	g_autofree uint32_t *queue = WEIR_SCRATCH(uint32_t, lab->node_count);
	uint32_t *distances = g_new(uint32_t, lab->node_count), count = 0;

	memset(distances, 0xff, lab->node_count * sizeof(*distances));
	distances[queue[count++] = node] = 0;
	for (uint32_t i = 0; i < count; i++) {
		const struct weir_node_spec *near = &lab->nodes[queue[i]];

		for (uint32_t p = near->first_port; p < near->first_port + near->port_count; p++) {
			if (weir_port_is_inner(lab, p) &&
			    distances[weir_far_node(lab, p)] == WEIR_UNREACHED)
				distances[queue[count++] = weir_far_node(lab, p)] =
					distances[queue[i]] + 1;
		}
	}
	return distances;
}

const struct weir_hop_group *weir_route_next_hops(const struct weir_lab *lab, uint32_t node,
						  uint32_t host)
{
	const struct weir_node_spec *to = &lab->nodes[host];
	const struct weir_routes *routes = &lab->nodes[node].sw.routes;
	const struct weir_vtep_spec *vtep = lab->nodes[weir_edge_switch(lab, host)].sw.vtep;
	const bool is_tunnelled = weir_port_tenant(lab, to->first_port) != NULL && vtep != NULL;
	const struct weir_route *route =
		weir_node_is_router(&lab->nodes[node])
			? weir_routes_find(routes, is_tunnelled ? &vtep->source : &to->host.ip)
			: NULL;

	return route != NULL ? &routes->groups[route->group] : NULL;
}

/* The walk is at most WEIR_MOST_HOPS deep. NOLINTBEGIN(misc-no-recursion) */
static bool leads_there(struct walk *walk, uint32_t node, uint32_t hop);

static bool take_link(struct walk *walk, uint32_t port, uint32_t hop, double weight)
{
	const struct weir_lab *lab = walk->lab;
	const struct weir_route_link link = {port, hop, weight};
	const uint32_t arrival =
		walk->query.arrivals != NULL ? walk->query.arrivals[hop] : WEIR_NO_PORT;

	if (port == walk->query.cut || !weir_port_is_inner(lab, port) ||
	    (arrival != WEIR_NO_PORT &&
	     arrival != weir_port_interface(lab, lab->ports[port].peer)) ||
	    !leads_there(walk, weir_far_node(lab, port), hop + 1))
		return false;
	g_array_append_val(walk->links, link);
	return true;
}

static bool take_next_hops(struct walk *walk, const struct weir_node_spec *node,
			   const struct weir_hop_group *group, uint32_t hop)
{
	bool found = false;

	for (uint32_t i = 0; i < group->hop_count; i++) {
		const struct weir_next_hop *next = &node->sw.routes.hops[group->first_hop + i];

		if (next->weight != 0)
			found |= take_link(walk, node->first_port + next->port, hop, next->weight);
	}
	return found;
}

/* Bridges and wires form a tree, so the shortest way is the only one. */
static bool take_shortest(struct walk *walk, uint32_t index, uint32_t hop)
{
	const struct weir_lab *lab = walk->lab;
	const struct weir_node_spec *node = &lab->nodes[index];
	bool found = false;

	if (walk->distances == NULL)
		walk->distances = weir_switch_distances(lab, weir_edge_switch(lab, walk->query.to));
	for (uint32_t port = node->first_port; port < node->first_port + node->port_count; port++) {
		if (weir_port_is_inner(lab, port) &&
		    walk->distances[weir_far_node(lab, port)] < walk->distances[index])
			found |= take_link(walk, port, hop, 1);
	}
	return found;
}

static bool leads_there(struct walk *walk, uint32_t node, uint32_t hop)
{
	const struct weir_lab *lab = walk->lab;
	const uint32_t last = lab->ports[lab->nodes[walk->query.to].first_port].peer;
	bool found = true;

	if (walk->visits[node] != UNVISITED || hop >= WEIR_MOST_HOPS)
		return walk->visits[node] == LEADS_THERE;
	walk->visits[node] = DEAD_END;
	if (lab->ports[last].node == node) {
		g_array_append_vals(walk->links, &(struct weir_route_link){last, hop, 1}, 1);
	} else {
		const struct weir_hop_group *group =
			weir_route_next_hops(lab, node, walk->query.to);

		found = group != NULL ? take_next_hops(walk, &lab->nodes[node], group, hop)
				      : take_shortest(walk, node, hop);
	}
	walk->visits[node] = found ? LEADS_THERE : DEAD_END;
	return found;
}
/* NOLINTEND(misc-no-recursion) */

static int by_hop(const void *left, const void *right)
{
	const struct weir_route_link *a = left, *b = right;

	return a->hop != b->hop ? (a->hop > b->hop) - (a->hop < b->hop)
				: (a->port > b->port) - (a->port < b->port);
}

/* Each node divides what comes to it among its links, by their weights. */
static void find_shares(const struct weir_lab *lab, GArray *links)
{
	g_autofree double *weights = WEIR_SCRATCH(double, lab->node_count);
	g_autofree double *inflows = WEIR_SCRATCH(double, lab->node_count);
	struct weir_route_link *first = (struct weir_route_link *)(void *)links->data;

	for (const struct weir_route_link *link = first; link < first + links->len; link++)
		weights[lab->ports[link->port].node] += link->share;
	inflows[lab->ports[first->port].node] = 1;
	for (struct weir_route_link *link = first; link < first + links->len; link++) {
		const uint32_t node = lab->ports[link->port].node;

		link->share *= inflows[node] / weights[node];
		inflows[weir_far_node(lab, link->port)] += link->share;
	}
}

GArray *weir_route_links(const struct weir_lab *lab, struct weir_route_query query)
{
	const bool from_host = query.first_switch == WEIR_UNREACHED;
	const struct weir_route_link own = {lab->nodes[query.from].first_port, 0, 1};
	struct walk walk = {
		.lab = lab,
		.query = query,
		.visits = g_new0(uint8_t, lab->node_count),
		.links = g_array_new(false, false, sizeof(struct weir_route_link)),
	};

	if (leads_there(&walk, from_host ? weir_edge_switch(lab, query.from) : query.first_switch,
			1)) {
		if (from_host)
			g_array_append_val(walk.links, own);
		g_array_sort(walk.links, by_hop);
		find_shares(lab, walk.links);
	}
	g_free(walk.visits);
	g_free(walk.distances);
	return walk.links;
}
