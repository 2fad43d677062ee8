/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A regular route crosses one global link of a dragonfly, or goes through a torus in the order of
 * its dimensions. A router that failures have left without a whole regular route takes the shortest
 * way to one that has such a route.
 */
#include "routing/direct_routes.h"

#include <glib.h>

#include "routing/route_table.h"
#include "routing/segments.h"
#include "spec/direct.h"
#include "spec/prefix.h"

#define UNREACHED (UINT32_MAX - 1)

#define FOR_EACH_PORT(port, s, router) \
	for (uint32_t(port) = (s)->lab->nodes[router].first_port, \
	    end = (port) + (s)->lab->nodes[router].port_count; \
	     (port) < end; (port)++) \
		if ((s)->links[port].far != WEIR_NO_ROUTER)

struct search {
	const struct weir_lab *lab;
	const struct weir_direct_spec *fabric;
	const struct weir_direct_link *links;
	const bool *down;
	bool *joins; /* by router and group: it has a global link to that group */
	struct weir_ip *vias; /* by port: the address at its far end */
	/* The rest is for one target at a time. */
	uint32_t target;
	bool *usual; /* by port: it begins a regular route while all links are up */
	bool *regular; /* by port: it begins one with the links as they are now */
	uint32_t *distances; /* by router: the hops to one that has a whole regular route */
	uint32_t *queue;
};

static bool is_up(const bool *down, uint32_t port)
{
	return down == NULL || !down[port];
}

static bool joins(const struct search *s, uint32_t router, uint32_t group)
{
	return s->joins[(size_t)router * s->fabric->group_count + group];
}

/*
 * In a dragonfly: 0 for a link to the target or into its group, 1 for a link to a router that has
 * such a link, and more for any other. Only a global link into another group is never taken.
 */
static unsigned int dragonfly_cost(const struct search *s, uint32_t router,
				   const struct weir_direct_link *link)
{
	const uint32_t group = weir_target_group(s->fabric, s->target);

	if (link->is_global)
		return weir_direct_group(s->fabric, link->far) == group ? 0 : UINT_MAX;
	if (weir_direct_group(s->fabric, router) == group)
		return link->far != s->target;
	return joins(s, link->far, group) ? 1 : 2;
}

/* In a torus: the hops round the link's ring, if that is the next to be taken and they are up. */
static unsigned int torus_cost(const struct search *s, uint32_t router, uint32_t port,
			       const bool *down)
{
	const struct weir_direct_link *link = &s->links[port];
	const uint32_t number = port - s->lab->nodes[router].first_port;

	for (uint32_t i = 0; i < link->rank; i++) {
		if (weir_torus_place(s->fabric, router, i) !=
		    weir_torus_place(s->fabric, s->target, i))
			return UINT_MAX;
	}

	const uint32_t hops = weir_torus_hops(s->fabric, router, s->target, link);

	for (uint32_t i = 0; down != NULL && i < hops; i++) {
		if (down[port])
			return UINT_MAX;
		port = s->lab->nodes[s->links[port].far].first_port + number;
	}
	return hops ?: UINT_MAX;
}

/* Marks a router's ports that begin regular routes. A torus may take a broken ring the long way. */
static void mark_regular(const struct search *s, uint32_t router, const bool *down, bool *marks)
{
	const uint32_t first_port = s->lab->nodes[router].first_port;
	const bool has_arrived = weir_target_holds(s->fabric, s->target, router);
	unsigned int costs[WEIR_MAX_SWITCH_PORTS], least = UINT_MAX;

	FOR_EACH_PORT(port, s, router)
	{
		costs[port - first_port] = s->fabric->topology == WEIR_TORUS
						   ? torus_cost(s, router, port, down)
						   : dragonfly_cost(s, router, &s->links[port]);
		least = MIN(least, costs[port - first_port]);
	}
	FOR_EACH_PORT(port, s, router)
	{
		marks[port] =
			!has_arrived && least != UINT_MAX && costs[port - first_port] == least;
	}
}

/* Breadth first, from the `queued` routers back along regular links or along all. */
static uint32_t spread(const struct search *s, uint32_t queued, bool only_regular)
{
	for (uint32_t i = 0; i < queued; i++) {
		FOR_EACH_PORT(port, s, s->queue[i])
		{
			const struct weir_direct_link *link = &s->links[port];
			const uint32_t back = s->lab->nodes[link->far].first_port + link->far_port;

			if (s->distances[link->far] != UNREACHED || !is_up(s->down, port) ||
			    (only_regular && !s->regular[back]))
				continue;
			s->distances[link->far] = only_regular ? 0 : s->distances[s->queue[i]] + 1;
			s->queue[queued++] = link->far;
		}
	}
	return queued;
}

static void search_target(struct search *s, uint32_t target)
{
	uint32_t queued = 0;

	s->target = target;
	for (uint32_t router = 0; router < s->fabric->router_count; router++) {
		mark_regular(s, router, NULL, s->usual);
		if (s->down != NULL)
			mark_regular(s, router, s->down, s->regular);
		s->distances[router] = UNREACHED;
		if (s->down == NULL || weir_target_holds(s->fabric, target, router)) {
			s->distances[router] = 0;
			s->queue[queued++] = router;
		}
	}
	if (s->down != NULL)
		spread(s, spread(s, queued, true), false);
}

static bool is_live(const struct search *s, uint32_t router, uint32_t port)
{
	const uint32_t near = s->distances[router], far = s->distances[s->links[port].far];

	return is_up(s->down, port) && (near == 0 ? s->regular[port] && far == 0 : far + 1 == near);
}

/* The usual next hops, and then the detours. The target itself gets one hop that leads nowhere. */
static void add_group(const struct search *s, uint32_t router, struct weir_routes *routes)
{
	const uint32_t first_port = s->lab->nodes[router].first_port;
	struct weir_next_hop hops[WEIR_MAX_SWITCH_PORTS];
	uint32_t count = 0;

	hops[0] = (struct weir_next_hop){0};
	for (int usual = 1; usual >= 0; usual--) {
		FOR_EACH_PORT(port, s, router)
		{
			if (s->usual[port] != usual || !(usual || is_live(s, router, port)))
				continue;
			hops[count++] = (struct weir_next_hop){
				.via = s->vias[port],
				.port = (uint16_t)(port - first_port),
				.weight = usual,
				.live_weight = is_live(s, router, port),
			};
		}
	}
	weir_routes_append_alias(routes, hops, MAX(count, 1));
}

/* A subnet that two routers share is reached by way of the first. */
static void add_routes(const struct weir_lab *lab, const struct weir_route_graph *graph,
		       uint32_t router, struct weir_routes *routes)
{
	const struct weir_switch_spec *sw = &lab->nodes[router].sw;
	const struct weir_route_target *end = graph->targets + graph->target_count;

	for (const struct weir_route_target *at = graph->targets; at < end;) {
		const struct weir_route_target *first = at;
		bool is_connected = false;

		for (; at < end && weir_prefix_compare(&at->prefix, &first->prefix) == 0; at++)
			is_connected |= at->node == router;
		if (!is_connected && !weir_routes_have(&sw->given_routes, &first->prefix))
			weir_routes_add(routes, first->prefix,
					weir_first_target_group(sw) + first->node);
	}
}

/* A next hop serves both IP versions, as only its MAC address is needed. */
static void survey_links(struct search *s, uint32_t router)
{
	FOR_EACH_PORT(port, s, router)
	{
		const uint32_t far = s->lab->ports[port].peer;
		const bool has_ipv4 = s->lab->ports[far].addresses[0].ip.version != 0;

		s->vias[port] = weir_next_hop_address(s->lab, far, has_ipv4 ? 4 : 6);
		if (s->links[port].is_global)
			s->joins[(size_t)router * s->fabric->group_count +
				 weir_direct_group(s->fabric, s->links[port].far)] = true;
	}
}

void weir_direct_routes_add(const struct weir_lab *lab, const struct weir_route_graph *graph,
			    const bool *down, struct weir_routes *routes)
{
	const struct weir_direct_spec *fabric = lab->direct;
	const uint32_t routers = fabric->router_count;
	struct search s = {
		.lab = lab,
		.fabric = fabric,
		.links = fabric->links,
		.down = down,
		.joins = g_new0(bool, (size_t)routers * fabric->group_count),
		.vias = g_new0(struct weir_ip, lab->port_count),
		.usual = g_new0(bool, (size_t)2 * lab->port_count),
		.distances = g_new0(uint32_t, routers),
		.queue = g_new0(uint32_t, routers),
	};

	s.regular = down != NULL ? s.usual + lab->port_count : s.usual;
	for (uint32_t router = 0; router < routers; router++) {
		survey_links(&s, router);
		add_routes(lab, graph, router, &routes[router]);
	}
	for (uint32_t target = 0; target < weir_direct_target_count(fabric); target++) {
		search_target(&s, target);
		for (uint32_t router = 0; router < routers; router++)
			add_group(&s, router, &routes[router]);
	}
	g_free(s.joins);
	g_free(s.vias);
	g_free(s.usual);
	g_free(s.distances);
	g_free(s.queue);
}
