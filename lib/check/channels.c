/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A packet's state is its ingress port and its channel. This follows all the states that lead to
 * each waypoint, and then those that lead to each destination, from the hosts and from the
 * waypoints. UGAL may take either kind of route.
 */
#include "check/channels.h"

#include <glib.h>

#include "base/macros.h"
#include "check/tiers.h"
#include "routing/direct_routes.h"
#include "routing/routes.h"
#include "spec/direct.h"

struct walk {
	const struct weir_lab *lab;
	const struct weir_direct_spec *fabric;
	struct weir_routes *routes; /* by node */
	struct weir_port_set *turns;
	/* By port: masks of channels. */
	uint16_t *seen; /* on the way to the present target */
	uint16_t *at_waypoints; /* in which packets have reached a waypoint */
	uint32_t *pending, pending_count; /* states that have been seen and not followed */
};

static void reach(struct walk *w, uint32_t port, unsigned int channel)
{
	if ((w->seen[port] >> channel & 1) == 0)
		w->pending[w->pending_count++] = port * WEIR_CHANNELS + channel;
	w->seen[port] |= 1U << channel;
}

static unsigned int next_channel(const struct weir_direct_spec *fabric, uint32_t state,
				 uint32_t out)
{
	return weir_direct_next_channel(fabric, &fabric->links[state / WEIR_CHANNELS],
					state % WEIR_CHANNELS, &fabric->links[out]);
}

/* A router's next hops towards a target, up to `*end`. */
static const struct weir_next_hop *hops_to(const struct walk *w, uint32_t router, uint32_t target,
					   const struct weir_next_hop **end)
{
	const struct weir_routes *routes = &w->routes[router];
	const struct weir_hop_group *group =
		&routes->groups[weir_first_target_group(&w->lab->nodes[router].sw) + target];

	*end = &routes->hops[group->first_hop] + group->hop_count;
	return &routes->hops[group->first_hop];
}

static void follow(struct walk *w, uint32_t state, uint32_t router, uint32_t target)
{
	const struct weir_next_hop *end;

	for (const struct weir_next_hop *hop = hops_to(w, router, target, &end); hop < end; hop++) {
		const uint32_t out = w->lab->nodes[router].first_port + hop->port;

		if (hop->live_weight == 0)
			continue;
		weir_port_set_add(&w->turns[state], hop->port);
		reach(w, w->lab->ports[out].peer, next_channel(w->fabric, state, out));
	}
}

static void follow_all(struct walk *w, uint32_t target, bool is_waypoint)
{
	while (w->pending_count > 0) {
		const uint32_t state = w->pending[--w->pending_count], port = state / WEIR_CHANNELS;
		const uint32_t router = w->lab->ports[port].node;

		if (!weir_target_holds(w->fabric, target, router))
			follow(w, state, router, target);
		else if (is_waypoint)
			w->at_waypoints[port] |= 1U << state % WEIR_CHANNELS;
	}
	memset(w->seen, 0, w->lab->port_count * sizeof(*w->seen));
}

/* Each leaf's first port has a host, which stands for all of its hosts. */
static void start_at_hosts(struct walk *w, uint32_t target, bool in_its_group, bool in_others)
{
	for (uint32_t router = 0; router < w->fabric->router_count; router++) {
		const bool is_in = weir_direct_group(w->fabric, router) ==
				   weir_target_group(w->fabric, target);

		if (weir_direct_is_leaf(w->fabric, router) && (is_in ? in_its_group : in_others))
			reach(w, w->lab->nodes[router].first_port, 0);
	}
}

/* A dragonfly's waypoint is in neither the group that a packet comes from nor its destination's. */
static void start_at_waypoints(struct walk *w, uint32_t destination)
{
	const struct weir_direct_spec *fabric = w->fabric;
	const uint32_t group = weir_direct_group(fabric, destination);

	for (uint32_t router = 0; router < fabric->router_count; router++) {
		WEIR_FOR_EACH_LINK(port, w->lab, router) {
			if (fabric->topology != WEIR_TORUS &&
			    (weir_direct_group(fabric, router) == group ||
			     weir_direct_group(fabric, fabric->links[port].far) == group))
				continue;
			WEIR_FOR_EACH_BIT(channel, w->at_waypoints[port])
				reach(w, port, channel);
		}
	}
}

static void walk_all(struct walk *w)
{
	const struct weir_direct_spec *fabric = w->fabric;
	const bool detours = fabric->routing != WEIR_ROUTING_MINIMAL;
	uint32_t waypoint = fabric->waypoint == WEIR_WAYPOINT_GROUP ? fabric->router_count : 0;

	for (; detours && waypoint < weir_direct_target_count(fabric); waypoint++) {
		start_at_hosts(w, waypoint, false, true);
		follow_all(w, waypoint, true);
	}
	for (uint32_t router = 0; router < fabric->router_count; router++) {
		if (!weir_direct_is_leaf(fabric, router))
			continue;
		/* Even Valiant's routing is minimal when a waypoint cannot be reached. */
		start_at_hosts(w, router, true, true);
		if (detours)
			start_at_waypoints(w, router);
		follow_all(w, router, false);
	}
}

/* How many routers the longest route to a target passes. `known` holds that by router, or 0. */
static uint32_t routers_to(const struct walk *w, uint32_t router, uint32_t target, uint32_t *known)
{
	const struct weir_direct_link *links = &w->fabric->links[w->lab->nodes[router].first_port];
	const struct weir_next_hop *end;

	if (known[router] != 0)
		return known[router];
	known[router] = 1;
	for (const struct weir_next_hop *hop = hops_to(w, router, target, &end); hop < end; hop++) {
		const uint32_t beyond = hop->live_weight != 0
						? routers_to(w, links[hop->port].far, target, known)
						: 0;

		known[router] = MAX(known[router], 1 + beyond);
	}
	return known[router];
}

/* In a torus, a detour joins any route to a router with any route from it. */
static uint32_t longest_torus_path(const struct walk *w)
{
	const uint32_t count = w->fabric->router_count;
	const bool detours = w->fabric->routing != WEIR_ROUTING_MINIMAL;
	g_autofree uint32_t *known = g_new(uint32_t, count);
	g_autofree uint32_t *to = g_new0(uint32_t, count);
	g_autofree uint32_t *from = g_new0(uint32_t, count);
	uint32_t longest = 0;

	for (uint32_t target = 0; target < count; target++) {
		memset(known, 0, count * sizeof(*known));
		for (uint32_t router = 0; router < count; router++) {
			const uint32_t routers = routers_to(w, router, target, known);

			to[target] = MAX(to[target], routers);
			from[router] = MAX(from[router], routers);
		}
	}
	for (uint32_t router = 0; router < count; router++)
		longest = MAX(longest, to[router] + (detours ? from[router] - 1 : 0));
	return longest;
}

void weir_channel_turns_find(struct weir_channel_turns *found, const struct weir_lab *lab,
			     const bool *down)
{
	const size_t states = (size_t)lab->port_count * WEIR_CHANNELS;
	struct weir_routes *routes = g_new0(struct weir_routes, lab->node_count);
	uint16_t *masks = g_new0(uint16_t, (size_t)2 * lab->port_count);
	uint32_t *pending = g_new(uint32_t, states);

	*found = (struct weir_channel_turns){.lab = lab,
					     .turns = g_new0(struct weir_port_set, states)};
	if (down != NULL)
		weir_routes_compute(lab, down, routes);
	for (uint32_t router = 0; down == NULL && router < lab->direct->router_count; router++)
		routes[router] = lab->nodes[router].sw.routes;

	struct walk walk = {
		lab, lab->direct, routes, found->turns, masks, masks + lab->port_count, pending, 0};

	walk_all(&walk);
	if (down != NULL && lab->direct->topology == WEIR_TORUS)
		found->longest_path = longest_torus_path(&walk);
	for (uint32_t node = 0; down != NULL && node < lab->node_count; node++)
		weir_routes_free(&routes[node]);
	g_free(routes);
	g_free(masks);
	g_free(pending);
}

void weir_channel_turns_free(struct weir_channel_turns *found)
{
	g_free(found->turns);
}

uint32_t weir_channel_cycle(const struct weir_channel_turns *found, unsigned int priorities,
			    uint32_t *ports)
{
	const struct weir_lab *lab = found->lab;
	struct weir_dependencies graph;

	weir_dependencies_init(&graph, lab, priorities);
	for (uint32_t state = 0; state < lab->port_count * WEIR_CHANNELS; state++) {
		const uint32_t in = state / WEIR_CHANNELS;
		const struct weir_node_spec *node = &lab->nodes[lab->ports[in].node];

		for (uint32_t i = 0; i < node->port_count; i++) {
			const uint32_t out = node->first_port + i;

			if (weir_port_set_has(&found->turns[state], i))
				weir_dependencies_turn(
					&graph, in, MIN(state % WEIR_CHANNELS, priorities - 1), out,
					MIN(next_channel(lab->direct, state, out), priorities - 1));
		}
	}

	const uint32_t length = weir_dependencies_cycle(&graph, ports);

	weir_dependencies_free(&graph);
	return length;
}

unsigned int weir_needed_priorities(const struct weir_channel_turns *found)
{
	g_autofree uint32_t *ports =
		g_new(uint32_t, (size_t)found->lab->port_count * WEIR_PRIORITIES);

	for (unsigned int priorities = 1; priorities <= WEIR_PRIORITIES; priorities++) {
		if (weir_channel_cycle(found, priorities, ports) == 0)
			return priorities;
	}
	return 0;
}
