/* SPDX-License-Identifier: BSD-3-Clause */
#include "routing/route_graph.h"

#include <glib.h>
#include <stdlib.h>

#include "routing/segments.h"
#include "spec/lag.h"
#include "spec/prefix.h"
#include "spec/vxlan.h"

/* Routes to links between routers serve only ping, and cost a search for each link. */
#define MAX_ROUTED_LINKS 64

/* Each member of a LAG has edges of its own. They end at the first member of a LAG. */
static void add_edges(struct weir_route_edge **next, const struct weir_lab *lab,
		      const struct weir_segments *live, const bool *down, uint32_t port)
{
	const struct weir_segment *segment = weir_port_segment(lab, port);

	for (uint32_t i = 0; i < segment->router_count; i++) {
		uint32_t far = segment->members[i];

		if (far != weir_port_interface(lab, port) && lab->ports[port].tenant == 0 &&
		    lab->ports[far].tenant == 0)
			*(*next)++ = (struct weir_route_edge){port, far, lab->ports[far].node,
							      live->of_port[port] ==
									      live->of_port[far] &&
								      (down == NULL || !down[port]),
							      lab->ports[port].speed_bps};
	}
}

static void make_edges(struct weir_route_graph *graph, const struct weir_lab *lab,
		       const struct weir_segments *live, const bool *down)
{
	size_t count = 1;

	for (uint32_t port = 0; port < lab->port_count; port++) {
		if (weir_node_is_router(&lab->nodes[lab->ports[port].node]))
			count += weir_port_segment(lab, port)->router_count;
	}
	graph->first_edge = g_new0(uint32_t, graph->switch_count + 1);
	graph->edges = g_new0(struct weir_route_edge, count);

	struct weir_route_edge *next = graph->edges;

	for (uint32_t i = 0; i < graph->switch_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		for (uint32_t p = 0; weir_node_is_router(node) && p < node->port_count; p++)
			add_edges(&next, lab, live, down, node->first_port + p);
		graph->first_edge[i + 1] = next - graph->edges;
	}
}

static bool is_router_link(const struct weir_segment *segment)
{
	return segment->router_count > 1 && segment->router_count == segment->member_count &&
	       !segment->open;
}

static void list_targets(struct weir_route_graph *graph, const struct weir_lab *lab)
{
	uint32_t links = 0;

	for (uint32_t i = 0; i < lab->segments.count; i++)
		links += is_router_link(&lab->segments.at[i]);
	for (uint32_t i = 0; i < lab->port_count; i++) {
		const struct weir_port_spec *port = &lab->ports[i];
		const struct weir_node_spec *node = &lab->nodes[port->node];

		if (weir_node_vtep(node) != NULL && i == node->first_port)
			graph->targets[graph->target_count++] = (struct weir_route_target){
				{node->sw.vtep->source, 32}, i, port->node, false};
		for (unsigned int v = 0; port->tenant == 0 && v < 2; v++) {
			if (port->addresses[v].ip.version != 0 &&
			    weir_port_interface(lab, i) == i &&
			    (links <= MAX_ROUTED_LINKS ||
			     !is_router_link(weir_port_segment(lab, i))))
				graph->targets[graph->target_count++] = (struct weir_route_target){
					weir_prefix_subnet(port->addresses[v]), i, port->node,
					false};
		}
	}
}

static int compare_prefixes(const void *left, const void *right)
{
	const struct weir_route_target *a = left, *b = right;

	return weir_prefix_compare(&a->prefix, &b->prefix) ?: (int)a->node - (int)b->node;
}

static int compare_routers(const void *left, const void *right)
{
	const struct weir_route_target *a = left, *b = right;

	if (a->shared != b->shared)
		return a->shared - b->shared;
	if (!a->shared && a->node != b->node)
		return (int)a->node - (int)b->node;
	return compare_prefixes(a, b);
}

/* Whether the last two targets are the halves of a prefix that is no target itself. */
static bool ends_in_halves(const struct weir_route_target *targets, uint32_t count)
{
	if (count < 2)
		return false;

	const struct weir_route_target *low = &targets[count - 2], *high = &targets[count - 1];
	struct weir_prefix whole = {low->prefix.ip, low->prefix.bits - 1};

	return !low->shared && !high->shared && low->node == high->node &&
	       low->prefix.bits == high->prefix.bits &&
	       weir_prefix_holds(&whole, &high->prefix.ip) &&
	       (count == 2 || weir_prefix_compare(&targets[count - 3].prefix, &whole) != 0);
}

/* Without merging, each of a thousand routers would hold a route for each of 8,192 hosts. */
static void merge_targets(struct weir_route_graph *graph)
{
	struct weir_route_target *targets = graph->targets;
	uint32_t kept = 0;

	qsort(targets, graph->target_count, sizeof(*targets), compare_prefixes);
	for (uint32_t i = 1; i < graph->target_count; i++) {
		if (weir_prefix_compare(&targets[i - 1].prefix, &targets[i].prefix) == 0)
			targets[i - 1].shared = targets[i].shared = true;
	}
	for (uint32_t i = 0; i < graph->target_count; i++) {
		targets[kept++] = targets[i];
		for (; ends_in_halves(targets, kept); kept--)
			targets[kept - 2].prefix.bits--;
	}
	graph->target_count = kept;
	qsort(targets, kept, sizeof(*targets), compare_routers);
}

void weir_route_graph_make(struct weir_route_graph *graph, const struct weir_lab *lab,
			   const bool *down)
{
	struct weir_segments live = {0};

	if (down != NULL)
		weir_segments_find(lab, down, &live);

	*graph = (struct weir_route_graph){
		.targets = g_new0(struct weir_route_target, (size_t)3 * lab->port_count)};
	while (graph->switch_count < lab->node_count &&
	       lab->nodes[graph->switch_count].kind == WEIR_NODE_SWITCH)
		graph->switch_count++;
	make_edges(graph, lab, down != NULL ? &live : &lab->segments, down);
	weir_segments_free(&live);

	list_targets(graph, lab);
	merge_targets(graph);
}

void weir_route_graph_free(struct weir_route_graph *graph)
{
	free(graph->first_edge);
	free(graph->edges);
	free(graph->targets);
}
