/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An all-reduce in the network. In each server a chain of edges leads to the channel's head, an
 * edge from the head to itself stands for the switches' tree, and a chain leads back. Each passes
 * on what the one before it has brought, chunk by chunk.
 */
#include "workload/patterns.h"

static uint32_t steps(const struct weir_graph *graph, G_GNUC_UNUSED uint32_t edge, uint32_t phase)
{
	return graph->chunks[phase];
}

static struct weir_step pass_on(const struct weir_graph *graph, uint32_t edge, uint32_t iteration,
				uint32_t step)
{
	const uint32_t phase = weir_graph_phase(graph, iteration);
	const uint64_t bytes =
		weir_even_split(graph->sizes_bytes[phase], graph->chunks[phase], step);

	return (struct weir_step){
		.bytes = weir_graph_channel_bytes(graph, edge, bytes),
		.need_count =
			edge > 0 && graph->edges[edge - 1].receiver == graph->edges[edge].sender,
		.needs = {{WEIR_NEED_ARRIVED, edge - 1, step + 1}},
	};
}

static struct weir_equal_steps equal_steps(const struct weir_graph *graph,
					   G_GNUC_UNUSED uint32_t edge, uint32_t phase,
					   uint32_t step)
{
	return weir_equal_chunks(graph->sizes_bytes[phase], graph->chunks[phase], 1, step);
}

void weir_pattern_in_network(struct weir_graph *graph)
{
	weir_graph_cut(graph, 1);
	graph->steps = steps;
	graph->step = pass_on;
	graph->equal_steps = equal_steps;
}
