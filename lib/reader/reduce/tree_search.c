/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/reduce/tree_search.h"

#include <glib.h>
#include <sys/param.h>

#include "routing/segments.h"

/* A switch that is so many links from a rank's own cannot be the root. */
#define TOO_FAR WEIR_REDUCTION_LEVELS
#define NO_SWITCH UINT32_MAX

void weir_tree_search_init(struct weir_tree_search *search, const struct weir_lab *lab)
{
	uint32_t count = 0;

	while (count < lab->node_count && lab->nodes[count].kind == WEIR_NODE_SWITCH)
		count++;
	*search = (struct weir_tree_search){
		.lab = lab,
		.switch_count = count,
		.distances = g_new0(uint8_t *, count),
		.trees_at_port = g_new0(uint32_t, lab->port_count),
		.trees_at_switch = g_new0(uint32_t, count),
		.hops = g_new0(struct weir_reduction_hop, count),
	};
}

void weir_tree_search_free(struct weir_tree_search *search)
{
	for (uint32_t i = 0; i < search->switch_count; i++)
		g_free(search->distances[i]);
	g_free(search->distances);
	g_free(search->trees_at_port);
	g_free(search->trees_at_switch);
	g_free(search->hops);
}

const struct weir_node_spec *weir_far_switch(const struct weir_lab *lab, uint32_t port)
{
	const uint32_t far = weir_port_far_end(lab, port);
	const struct weir_node_spec *node =
		far != WEIR_NO_PORT ? &lab->nodes[lab->ports[far].node] : NULL;

	return node != NULL && node->kind == WEIR_NODE_SWITCH ? node : NULL;
}

/* The switch that reduces at the far end of a port's link, or NO_SWITCH. */
static uint32_t neighbour(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_node_spec *far = weir_far_switch(lab, port);

	return far != NULL && far->sw.reduction.enabled && !far->sw.external
		       ? (uint32_t)(far - lab->nodes)
		       : NO_SWITCH;
}

static uint32_t own_switch(const struct weir_lab *lab, const struct weir_tree_end *end)
{
	return neighbour(lab, lab->nodes[end->rank.node].first_port);
}

#define FOR_EACH_PORT(port, node) \
	for (uint32_t(port) = (node)->first_port; \
	     (port) < (node)->first_port + (node)->port_count; (port)++)

static const uint8_t *distances_from(struct weir_tree_search *search, uint32_t origin)
{
	uint8_t *distances = search->distances[origin];

	if (distances != NULL)
		return distances;
	distances = search->distances[origin] = g_malloc(search->switch_count);
	memset(distances, TOO_FAR, search->switch_count);
	distances[origin] = 0;
	for (uint8_t links = 1; links < TOO_FAR; links++) {
		for (uint32_t near = 0; near < search->switch_count; near++) {
			if (distances[near] != links - 1)
				continue;
			FOR_EACH_PORT(port, &search->lab->nodes[near])
			{
				const uint32_t far = neighbour(search->lab, port);

				if (far != NO_SWITCH)
					distances[far] = MIN(distances[far], links);
			}
		}
	}
	return distances;
}

/* A switch's port towards the root: to a switch that is in the tree already, and the least used. */
static uint32_t uplink(struct weir_tree_search *search, uint32_t node, uint32_t root)
{
	const uint8_t *distances = distances_from(search, root);
	uint64_t best_cost = UINT64_MAX;
	uint32_t best = WEIR_NO_PORT;

	FOR_EACH_PORT(port, &search->lab->nodes[node])
	{
		const uint32_t far = neighbour(search->lab, port);

		if (far == NO_SWITCH || distances[far] + 1 != distances[node])
			continue;

		const uint64_t cost = (uint64_t)(search->hops[far].children == 0) << 32 |
				      search->trees_at_port[port];

		if (cost < best_cost) {
			best_cost = cost;
			best = port;
		}
	}
	return best;
}

/* How many trees share the links from a switch to a root, and then how many share the root. */
static uint64_t load_of(struct weir_tree_search *search, uint32_t node, uint32_t root)
{
	uint64_t trees = 0;

	while (node != root) {
		const uint32_t port = uplink(search, node, root);

		trees += search->trees_at_port[port];
		node = neighbour(search->lab, port);
	}
	return trees << 32 | search->trees_at_switch[root];
}

/* The least loaded of the switches whose farthest rank is nearest, or NO_SWITCH. */
static uint32_t choose_root(struct weir_tree_search *search, const struct weir_tree_end *ends,
			    uint32_t count)
{
	uint8_t *heights = g_malloc0(search->switch_count);
	uint32_t root = NO_SWITCH, last_leaf = NO_SWITCH;
	uint64_t least_load = UINT64_MAX;
	uint8_t lowest = TOO_FAR;

	for (uint32_t i = 0; i < count; i++) {
		const uint32_t leaf = own_switch(search->lab, &ends[i]);
		const uint8_t *distances = distances_from(search, leaf);

		for (uint32_t node = 0; leaf != last_leaf && node < search->switch_count; node++)
			heights[node] = MAX(heights[node], distances[node]);
		last_leaf = leaf;
	}
	for (uint32_t node = 0; node < search->switch_count; node++)
		lowest = MIN(lowest, heights[node]);
	for (uint32_t node = 0; lowest < TOO_FAR && node < search->switch_count; node++) {
		const uint64_t load =
			heights[node] == lowest ? load_of(search, last_leaf, node) : UINT64_MAX;

		if (load < least_load) {
			least_load = load;
			root = node;
		}
	}
	g_free(heights);
	return root;
}

/* Gives a switch one more child. If that is its first, the switch becomes a child itself. */
static void join(struct weir_tree_search *search, uint32_t node, uint32_t root)
{
	while (search->hops[node].children++ == 0) {
		search->trees_at_switch[node]++;
		search->hops[node].port = WEIR_REDUCTION_ROOT;
		if (node == root)
			return;

		const uint32_t port = uplink(search, node, root);

		search->trees_at_port[port]++;
		search->hops[node].port = (uint16_t)(port - search->lab->nodes[node].first_port);
		node = neighbour(search->lab, port);
	}
}

static void write_route(const struct weir_tree_search *search, struct weir_tree_end *end)
{
	for (uint32_t node = own_switch(search->lab, end);;) {
		const struct weir_reduction_hop hop = search->hops[node];

		end->switches[end->depth] = node;
		end->route[end->depth++] = hop;
		if (hop.port == WEIR_REDUCTION_ROOT)
			return;
		node = neighbour(search->lab, search->lab->nodes[node].first_port + hop.port);
	}
}

bool weir_tree_search_lay(struct weir_tree_search *search, struct weir_tree_end *ends,
			  uint32_t count)
{
	memset(search->hops, 0, search->switch_count * sizeof(*search->hops));

	const uint32_t root = choose_root(search, ends, count);

	if (root == NO_SWITCH)
		return false;
	for (uint32_t i = 0; i < count; i++)
		join(search, own_switch(search->lab, &ends[i]), root);
	for (uint32_t i = 0; i < count; i++)
		write_route(search, &ends[i]);
	return true;
}
