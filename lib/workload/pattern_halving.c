/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Allreduce by recursive halving and doubling, after Thakur, Rabenseifner and Gropp. At level k a
 * rank swaps with rank xor 2^k: first half of what it still reduces, and on the way back all that
 * it has gathered. Each rank beyond a power of two hands its buffer to a partner first, and gets
 * the result from it last. Each chunk of the buffer goes through all of this by itself.
 */
#include "workload/patterns.h"

struct shape {
	uint32_t levels;
	uint32_t folds; /* the first edge from an extra rank */
	uint32_t extra;
};

static struct shape shape_of(const struct weir_graph *graph)
{
	const uint32_t ranks = graph->job->from.count, levels = weir_halving_levels(ranks);

	return (struct shape){levels, levels << levels, ranks - (1U << levels)};
}

static uint32_t steps(const struct weir_graph *graph, uint32_t edge, uint32_t phase)
{
	return graph->chunks[phase] * (edge < shape_of(graph).folds ? 2 : 1);
}

/* Waits for both directions of a swap: only its own send shows that it had the earlier levels. */
static void need_swap(struct weir_step *step, struct shape shape, uint32_t rank, uint32_t level,
		      uint32_t count)
{
	weir_step_need(step, WEIR_NEED_ARRIVED, (rank ^ 1U << level) * shape.levels + level, count);
	weir_step_need(step, WEIR_NEED_COMPLETED, rank * shape.levels + level, count);
}

static struct weir_step swap(const struct weir_graph *graph, uint32_t edge, uint32_t iteration,
			     uint32_t index)
{
	const struct shape shape = shape_of(graph);
	const uint32_t phase = weir_graph_phase(graph, iteration), chunks = graph->chunks[phase];
	const uint32_t rank = graph->edges[edge].sender, peer = graph->edges[edge].receiver;
	struct weir_step step = {
		.bytes = weir_even_split(graph->sizes_bytes[phase], chunks, index % chunks)};

	if (edge >= shape.folds) {
		if (rank < peer)
			need_swap(&step, shape, rank, 0, chunks + index + 1);
		return step;
	}

	const uint32_t level = edge - rank * shape.levels, parts = 2U << level;
	const bool halving = index < chunks;

	step.bytes = weir_even_split(step.bytes, parts, (halving ? peer : rank) & (parts - 1));
	if (halving && level > 0)
		need_swap(&step, shape, rank, level - 1, index + 1);
	else if (halving && rank < shape.extra)
		weir_step_need(&step, WEIR_NEED_ARRIVED, shape.folds + rank, index + 1);
	else if (!halving && level + 1 < shape.levels)
		need_swap(&step, shape, rank, level + 1, index + 1);
	else if (!halving)
		weir_step_need(&step, WEIR_NEED_ARRIVED, peer * shape.levels + level,
			       index - chunks + 1);
	return step;
}

static struct weir_equal_steps equal_steps(const struct weir_graph *graph,
					   G_GNUC_UNUSED uint32_t edge, uint32_t phase,
					   uint32_t step)
{
	return weir_equal_chunks(graph->sizes_bytes[phase], graph->chunks[phase], 1, step);
}

void weir_pattern_halving(struct weir_graph *graph)
{
	weir_graph_cut(graph, 1);
	graph->steps = steps;
	graph->step = swap;
	graph->equal_steps = equal_steps;
}
