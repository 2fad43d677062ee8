/* SPDX-License-Identifier: BSD-3-Clause */
#include "routing/routes.h"

#include <glib.h>
#include <stdlib.h>

#include "base/macros.h"
#include "routing/direct_routes.h"
#include "routing/lags.h"
#include "routing/overlay.h"
#include "routing/route_graph.h"
#include "routing/route_table.h"
#include "routing/segments.h"
#include "spec/prefix.h"

/* Special distances, in router hops. They are far apart, so that neither is another plus one. */
#define UNSEEN (2 * WEIR_MAX_NODES)
#define BARRED (3 * WEIR_MAX_NODES)

struct search {
	const struct weir_lab *lab;
	const bool *down;
	struct weir_routes *const *learned; /* by node, or NULL */
	struct weir_route_graph graph;
	/* The present destination: subnets of one router, or one subnet of several. */
	const struct weir_route_target *targets, *targets_end;
	/* By switch. */
	uint32_t *distance, *live_distance, *queue;
};

/* The next hops of one router towards one destination. */
struct choice {
	uint32_t count;
	struct weir_next_hop hops[WEIR_MAX_SWITCH_PORTS];
	const struct weir_route_edge *edges[WEIR_MAX_SWITCH_PORTS];
};

static void find_distances(const struct search *s, const bool *down, uint32_t *distance)
{
	const struct weir_route_graph *graph = &s->graph;
	uint32_t queued = 0;

	for (uint32_t node = 0; node < graph->switch_count; node++)
		distance[node] = UNSEEN;
	for (const struct weir_route_target *target = s->targets; target < s->targets_end;
	     target++) {
		/* A router that has lost its port on a subnet would drop what it got for it. */
		if (down != NULL && target->shared && down[target->port]) {
			distance[target->node] = BARRED;
		} else if (distance[target->node] == UNSEEN) {
			distance[target->node] = 0;
			s->queue[queued++] = target->node;
		}
	}
	for (uint32_t i = 0; i < queued; i++) {
		uint32_t node = s->queue[i];

		for (uint32_t e = graph->first_edge[node]; e < graph->first_edge[node + 1]; e++) {
			const struct weir_route_edge *edge = &graph->edges[e];

			if (distance[edge->far_node] != UNSEEN || (down != NULL && !edge->up))
				continue;
			distance[edge->far_node] = distance[node] + 1;
			s->queue[queued++] = edge->far_node;
		}
	}
}

/* Adds the usual next hops or the detours, with weights of 1 where they are not 0. */
static void add_next_hops(const struct search *s, uint32_t node, bool usual, struct choice *choice)
{
	const struct weir_route_graph *graph = &s->graph;

	for (uint32_t e = graph->first_edge[node];
	     e < graph->first_edge[node + 1] && choice->count < WEIR_MAX_SWITCH_PORTS; e++) {
		const struct weir_route_edge *edge = &graph->edges[e];
		bool live =
			edge->up && s->live_distance[edge->far_node] + 1 == s->live_distance[node];

		if ((s->distance[edge->far_node] + 1 == s->distance[node]) != usual ||
		    !(usual || live))
			continue;
		choice->edges[choice->count] = edge;
		choice->hops[choice->count++] = (struct weir_next_hop){
			.port = edge->port - s->lab->nodes[node].first_port,
			.weight = usual,
			.live_weight = live,
		};
	}
}

/* Turns weights of 1 into small numbers in the proportion of the ports' speeds. */
static void weigh(struct choice *choice, bool live)
{
	uint64_t unit_bps = 0, top_bps = 0;

	for (uint32_t i = 0; i < choice->count; i++) {
		uint64_t speed_bps = choice->edges[i]->speed_bps;

		if ((live ? choice->hops[i].live_weight : choice->hops[i].weight) != 0) {
			unit_bps = weir_gcd(speed_bps, unit_bps);
			top_bps = MAX(top_bps, speed_bps);
		}
	}
	if (unit_bps == top_bps)
		return;
	unit_bps = MAX(unit_bps, WEIR_DIV_CEIL(top_bps, WEIR_MAX_HOP_WEIGHT));
	for (uint32_t i = 0; i < choice->count; i++) {
		uint64_t speed_bps = choice->edges[i]->speed_bps;
		uint32_t weight = MAX(1, (speed_bps + unit_bps / 2) / unit_bps);

		choice->hops[i].live_weight *= weight;
		choice->hops[i].weight *= live ? 1 : weight;
	}
}

static void choose(const struct search *s, uint32_t node, struct choice *choice)
{
	choice->count = 0;
	add_next_hops(s, node, true, choice);
	weigh(choice, false);

	uint32_t usual_count = choice->count;

	if (s->down != NULL)
		add_next_hops(s, node, false, choice);
	if (choice->count == usual_count)
		return;
	/* A detour's speed may not fit the scale of the usual weights. */
	for (uint32_t i = 0; i < usual_count; i++)
		choice->hops[i].live_weight = choice->hops[i].live_weight != 0;
	weigh(choice, true);
}

static uint32_t add_group(const struct weir_lab *lab, struct choice *choice, unsigned int version,
			  struct weir_routes *routes)
{
	for (uint32_t i = 0; i < choice->count; i++)
		choice->hops[i].via =
			weir_next_hop_address(lab, choice->edges[i]->far_port, version);
	return weir_routes_add_group(routes, choice->hops, choice->count);
}

static const struct weir_routes *learned_by(const struct search *s, uint32_t node)
{
	return s->learned != NULL ? s->learned[node] : NULL;
}

static void add_computed(const struct search *s, uint32_t node, struct weir_routes *routes)
{
	const struct weir_switch_spec *sw = &s->lab->nodes[node].sw;
	const struct weir_route_target *end = s->targets->shared ? s->targets + 1 : s->targets_end;
	unsigned int version = 0;
	struct choice choice;
	uint32_t group = 0;

	if (!sw->auto_routes || learned_by(s, node) != NULL || s->distance[node] == 0 ||
	    s->distance[node] == UNSEEN)
		return;
	choose(s, node, &choice);
	for (const struct weir_route_target *target = s->targets; target < end; target++) {
		if (weir_routes_have(&sw->given_routes, &target->prefix))
			continue;
		if (target->prefix.ip.version != version) {
			version = target->prefix.ip.version;
			group = add_group(s->lab, &choice, version, routes);
		}
		weir_routes_add(routes, target->prefix, group);
	}
}

static bool is_live(const struct search *s, uint32_t node, const struct weir_next_hop *hop)
{
	const struct weir_route_graph *graph = &s->graph;
	uint32_t port = s->lab->nodes[node].first_port + hop->port;

	for (uint32_t e = graph->first_edge[node]; e < graph->first_edge[node + 1]; e++) {
		const struct weir_route_edge *edge = &graph->edges[e];
		const struct weir_ip far =
			weir_next_hop_address(s->lab, edge->far_port, hop->via.version);

		if (edge->port == port && weir_ip_equal(&far, &hop->via))
			return edge->up;
	}
	return s->down == NULL || !s->down[port];
}

/* Adds static or learned routes, but for the prefixes that `preferred` has, if there is that. */
static void add_given(const struct search *s, uint32_t node, const struct weir_routes *given,
		      const struct weir_routes *preferred, struct weir_routes *routes)
{
	const uint32_t first_group = routes->group_count;
	struct weir_next_hop hops[WEIR_MAX_SWITCH_PORTS];

	for (uint32_t g = 0; g < given->group_count; g++) {
		const struct weir_hop_group *group = &given->groups[g];

		memcpy(hops, &given->hops[group->first_hop], group->hop_count * sizeof(*hops));

		const uint32_t count = weir_lags_expand_hops(s->lab, node, hops, group->hop_count);

		for (uint32_t i = 0; i < count; i++)
			hops[i].live_weight = is_live(s, node, &hops[i]) ? hops[i].weight : 0;
		weir_routes_append_group(routes, hops, count);
	}
	for (uint32_t i = 0; i < given->route_count; i++) {
		const struct weir_route *route = &given->routes[i];

		if (preferred == NULL || !weir_routes_have(preferred, &route->prefix))
			weir_routes_add(routes, route->prefix, first_group + route->group);
	}
}

static bool next_destination(struct search *s)
{
	const struct weir_route_target *end = s->graph.targets + s->graph.target_count;
	const struct weir_route_target *first = s->targets_end, *at = first;

	while (at < end && at->shared == first->shared &&
	       (first->shared ? weir_prefix_compare(&at->prefix, &first->prefix) == 0
			      : at->node == first->node))
		at++;
	s->targets = first;
	s->targets_end = at;
	return first < end;
}

static void add_all(struct search *s, struct weir_routes *routes)
{
	uint32_t count = s->graph.switch_count;

	for (uint32_t node = 0; node < count; node++) {
		const struct weir_routes *given = &s->lab->nodes[node].sw.given_routes;

		add_given(s, node, given, NULL, &routes[node]);
		if (learned_by(s, node) != NULL)
			add_given(s, node, learned_by(s, node), given, &routes[node]);
	}
	if (s->lab->direct != NULL)
		weir_direct_routes_add(s->lab, &s->graph, s->down, routes);
	for (s->targets_end = s->graph.targets; s->lab->direct == NULL && next_destination(s);) {
		find_distances(s, NULL, s->distance);
		if (s->down != NULL)
			find_distances(s, s->down, s->live_distance);
		for (uint32_t node = 0; node < count; node++)
			add_computed(s, node, &routes[node]);
	}
	for (uint32_t node = 0; node < count; node++)
		weir_routes_sort(&routes[node]);
	weir_lags_add_groups(s->lab, s->down, routes);
	weir_overlay_add_routes(s->lab, s->learned, routes);
}

void weir_routes_compute(const struct weir_lab *lab, const bool *down, struct weir_routes *routes)
{
	weir_routes_compute_with_learned(lab, down, NULL, routes);
}

void weir_routes_compute_with_learned(const struct weir_lab *lab, const bool *down,
				      struct weir_routes *const *learned,
				      struct weir_routes *routes)
{
	bool *all_down = down != NULL ? weir_lags_enforce_min_links(lab, down) : NULL;
	uint32_t *room = g_new0(uint32_t, (size_t)3 * lab->node_count);
	struct search s = {.lab = lab, .down = all_down, .learned = learned, .queue = room};

	s.distance = room + lab->node_count;
	s.live_distance = down != NULL ? s.distance + lab->node_count : s.distance;
	memset(routes, 0, lab->node_count * sizeof(*routes));
	weir_route_graph_make(&s.graph, lab, all_down);
	add_all(&s, routes);
	weir_route_graph_free(&s.graph);
	free(room);
	g_free(all_down);
}
