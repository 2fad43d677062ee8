/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pipelines, in which an edge sends a chunk once that chunk has arrived on the edges that feed it:
 * allreduce on a double binary tree, broadcast on such a tree or along a chain, reduce along a
 * chain, and send-receive, whose edges nothing feeds. Each of two trees carries half of the buffer.
 */
#include <stdlib.h>
#include <string.h>

#include "workload/patterns.h"

struct feeders {
	uint32_t count;
	uint32_t edges[3]; /* from two other servers, and from the chain within its own */
};

static uint32_t trees(const struct weir_graph *graph)
{
	return graph->job->collective.algorithm == WEIR_ALGORITHM_TREE ? 2 : 1;
}

static uint32_t steps(const struct weir_graph *graph, G_GNUC_UNUSED uint32_t edge, uint32_t phase)
{
	return graph->chunks[phase];
}

static uint64_t tree_bytes(const struct weir_graph *graph, uint32_t edge, uint32_t phase)
{
	return weir_even_split(graph->sizes_bytes[phase], trees(graph),
			       edge % graph->channel_edges * trees(graph) >= graph->channel_edges);
}

static struct weir_equal_steps equal_steps(const struct weir_graph *graph, uint32_t edge,
					   uint32_t phase, uint32_t step)
{
	return weir_equal_chunks(tree_bytes(graph, edge, phase), graph->chunks[phase], 1, step);
}

static struct weir_step pass_on(const struct weir_graph *graph, uint32_t edge, uint32_t iteration,
				uint32_t chunk)
{
	const struct feeders *feeders = (const struct feeders *)graph->data + edge;
	const uint32_t phase = weir_graph_phase(graph, iteration);
	const uint64_t chunk_bytes =
		weir_even_split(tree_bytes(graph, edge, phase), graph->chunks[phase], chunk);
	struct weir_step step = {.bytes = weir_graph_channel_bytes(graph, edge, chunk_bytes)};

	for (uint32_t i = 0; i < feeders->count; i++)
		weir_step_need(&step, WEIR_NEED_ARRIVED, feeders->edges[i], chunk + 1);
	return step;
}

/* Lists by rank the edges of one pass, up or down a tree, that end at that rank. */
static void list_arrivals(const struct weir_graph *graph, uint32_t first_edge,
			  struct feeders *arrivals)
{
	const uint32_t ranks = graph->job->from.count;

	memset(arrivals, 0, ranks * sizeof(*arrivals));
	for (uint32_t edge = first_edge; edge < first_edge + ranks - 1; edge++) {
		struct feeders *at = &arrivals[graph->edges[edge].receiver];

		at->edges[at->count++] = edge;
	}
}

/*
 * An edge is fed by those of its pass that end where it begins. Nothing comes down to the root of
 * an all-reduce, where the sums that came up turn round.
 */
static void join_edges(struct weir_graph *graph)
{
	const uint32_t ranks = graph->job->from.count;
	struct feeders *feeders = graph->data;
	struct feeders *up = g_new0(struct feeders, 2 * (size_t)ranks);
	struct feeders *down = up + ranks;

	for (uint32_t pass = 0, first = 0; first < graph->edge_count; pass++, first += ranks - 1) {
		const bool goes_up = graph->job->pattern == WEIR_PATTERN_ALLREDUCE && pass % 2 == 0;

		list_arrivals(graph, first, goes_up ? up : down);
		for (uint32_t edge = first; edge < first + ranks - 1; edge++) {
			const uint32_t sender = graph->edges[edge].sender;

			feeders[edge] =
				goes_up || down[sender].count == 0 ? up[sender] : down[sender];
		}
	}
	g_free(up);
}

int weir_pattern_tree(struct weir_graph *graph)
{
	graph->data = calloc(graph->edge_count, sizeof(struct feeders));
	if (graph->data == NULL)
		return -ENOMEM;
	if (graph->job->pattern != WEIR_PATTERN_SEND_RECEIVE)
		join_edges(graph);
	weir_graph_cut(graph, trees(graph));
	graph->steps = steps;
	graph->step = pass_on;
	graph->equal_steps = equal_steps;
	return 0;
}
