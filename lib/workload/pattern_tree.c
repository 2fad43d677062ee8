/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pipelines, in which an edge sends a chunk once that chunk has arrived on the edges that feed it:
 * allreduce on a double binary tree, broadcast on such a tree or along a chain, and send-receive,
 * whose edges nothing feeds. Each of two trees carries half of the buffer.
 */
#include <stdlib.h>

#include "workload/patterns.h"

struct feeders {
	uint32_t count;
	uint32_t edges[2];
};

static uint32_t trees(const struct weir_graph *graph)
{
	return graph->job->collective.algorithm == WEIR_ALGORITHM_TREE ? 2 : 1;
}

static uint32_t steps(const struct weir_graph *graph, WEIR_UNUSED uint32_t edge, uint32_t phase)
{
	return graph->chunks[phase];
}

static struct weir_step pass_on(const struct weir_graph *graph, uint32_t edge, uint32_t iteration,
				uint32_t chunk)
{
	const struct feeders *feeders = (const struct feeders *)graph->data + edge;
	const uint32_t phase = weir_graph_phase(graph, iteration);
	const uint64_t tree_bytes =
		weir_share(graph->job->collective.sizes_bytes[phase], trees(graph),
			   edge * trees(graph) >= graph->edge_count);
	struct weir_step step = {.bytes = weir_share(tree_bytes, graph->chunks[phase], chunk)};

	for (uint32_t i = 0; i < feeders->count; i++)
		weir_step_need(&step, WEIR_NEED_ARRIVED, feeders->edges[i], chunk + 1);
	return step;
}

static void feed(struct weir_graph *graph, uint32_t edge, uint32_t feeder)
{
	struct feeders *feeders = (struct feeders *)graph->data + edge;

	feeders->edges[feeders->count++] = feeder;
}

/* Sums go up, and turn round at the root, which has one child. */
static void join_allreduce(struct weir_graph *graph, uint32_t first_edge)
{
	const uint32_t ranks = graph->job->from.count;
	const uint32_t up = first_edge, down = first_edge + ranks - 1;

	for (uint32_t node = 1; node < ranks; node++) {
		const uint32_t parent = weir_tree_parent(node, ranks);

		if (parent == 0) {
			feed(graph, down + node - 1, up + node - 1);
			continue;
		}
		feed(graph, up + parent - 1, up + node - 1);
		feed(graph, down + node - 1, down + parent - 1);
	}
}

static void join_broadcast(struct weir_graph *graph, uint32_t first_edge)
{
	const uint32_t others = graph->job->from.count - 1;

	for (uint32_t node = 1; node < others; node++)
		feed(graph, first_edge + node,
		     first_edge + (trees(graph) > 1 ? weir_tree_parent(node, others) : node - 1));
}

int weir_pattern_tree(struct weir_graph *graph)
{
	graph->data = calloc(graph->edge_count, sizeof(struct feeders));
	if (graph->data == NULL)
		return -ENOMEM;
	for (uint32_t tree = 0; tree < trees(graph); tree++) {
		if (graph->job->pattern == WEIR_PATTERN_ALLREDUCE)
			join_allreduce(graph, tree * graph->edge_count / 2);
		else if (graph->job->pattern == WEIR_PATTERN_BROADCAST)
			join_broadcast(graph, tree * graph->edge_count / 2);
	}
	weir_graph_cut(graph, trees(graph));
	graph->steps = steps;
	graph->step = pass_on;
	return 0;
}
