/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Reduce-scatter and all-gather on a ring, and allreduce as one after the other. In each round a
 * rank passes on the piece that it got in the round before, chunk by chunk.
 */
#include <sys/param.h>

#include "workload/patterns.h"

static uint32_t steps(const struct weir_graph *graph, G_GNUC_UNUSED uint32_t edge, uint32_t phase)
{
	const uint32_t laps = graph->job->pattern == WEIR_PATTERN_ALLREDUCE ? 2 : 1;

	return laps * (graph->channel_edges - 1) * graph->chunks[phase];
}

/* The piece that the edge at this position of its ring carries in a round. */
static uint32_t piece_of(const struct weir_graph *graph, uint32_t position, uint32_t round)
{
	const uint32_t ranks = graph->channel_edges;
	/* A reduce-scatter starts one piece back, so as to leave each rank with its own. */
	const uint32_t back = round + (graph->job->pattern == WEIR_PATTERN_REDUCE_SCATTER);

	return (position + 2 * ranks - back) % ranks;
}

static struct weir_step pass_on(const struct weir_graph *graph, uint32_t edge, uint32_t iteration,
				uint32_t step)
{
	const uint32_t phase = weir_graph_phase(graph, iteration);
	const uint32_t ranks = graph->channel_edges, chunks = graph->chunks[phase];
	const uint32_t position = edge < ranks ? edge : edge % ranks;
	const uint64_t piece_bytes = weir_even_split(graph->sizes_bytes[phase], ranks,
						     piece_of(graph, position, step / chunks));
	const uint64_t chunk_bytes =
		chunks > 1 ? weir_even_split(piece_bytes, chunks, step % chunks) : piece_bytes;

	return (struct weir_step){
		.bytes = weir_graph_channel_bytes(graph, edge, chunk_bytes),
		.need_count = step >= chunks,
		.needs = {{WEIR_NEED_ARRIVED, position > 0 ? edge - 1 : edge + ranks - 1,
			   step + 1 - chunks}},
	};
}

/* A buffer's first pieces are a byte longer than the rest. An edge goes backwards through all. */
static struct weir_equal_steps equal_steps(const struct weir_graph *graph, uint32_t edge,
					   uint32_t phase, uint32_t step)
{
	const uint32_t ranks = graph->channel_edges, chunks = graph->chunks[phase];
	const uint64_t size_bytes = graph->sizes_bytes[phase];
	const uint32_t piece = piece_of(graph, edge % ranks, step / chunks);
	const uint32_t long_pieces = size_bytes % ranks;
	const uint32_t last_equal_piece = piece < long_pieces ? 0 : long_pieces;
	const uint32_t rounds_left = steps(graph, edge, phase) / chunks - step / chunks;

	return weir_equal_chunks(weir_even_split(size_bytes, ranks, piece), chunks,
				 MIN(piece - last_equal_piece + 1, rounds_left), step);
}

void weir_pattern_ring(struct weir_graph *graph)
{
	weir_graph_cut(graph, graph->channel_edges);
	graph->steps = steps;
	graph->step = pass_on;
	graph->equal_steps = equal_steps;
}
