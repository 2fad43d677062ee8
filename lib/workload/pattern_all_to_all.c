/* SPDX-License-Identifier: BSD-3-Clause */
/* All-to-all: even, or skewed as the routing of tokens to experts is. */
#include <math.h>

#include "base/time.h"
#include "workload/patterns.h"

/* The weight of the most popular receiver. All ranks' weights add up within 64 bits. */
#define TOP_WEIGHT 0x1p46

/* A sender sends as much in all as in an even exchange, split by the receivers' weights. */
static uint64_t skewed_bytes(const struct weir_graph *graph, const struct weir_edge *edge,
			     uint64_t size_bytes)
{
	const uint32_t ranks = graph->job->from.count;
	const uint64_t *before = graph->data; /* by rank: the weight of those before it */
	const uint64_t own = before[edge->sender + 1] - before[edge->sender];
	const uint64_t skipped = edge->receiver > edge->sender ? own : 0;
	const uint64_t bytes = size_bytes - weir_even_split(size_bytes, ranks, edge->sender);

	return weir_muldiv(bytes, before[edge->receiver + 1] - skipped, before[ranks] - own) -
	       weir_muldiv(bytes, before[edge->receiver] - skipped, before[ranks] - own);
}

static struct weir_step exchange(const struct weir_graph *graph, uint32_t index, uint32_t iteration,
				 G_GNUC_UNUSED uint32_t step_index)
{
	const struct weir_collective_spec *spec = &graph->job->collective;
	const struct weir_edge *edge = &graph->edges[index];
	const uint32_t ranks = graph->job->from.count;
	const uint64_t size_bytes = graph->sizes_bytes[weir_graph_phase(graph, iteration)];
	struct weir_step step = {
		.bytes = spec->skew > 0 ? skewed_bytes(graph, edge, size_bytes)
					: weir_even_split(size_bytes, ranks, edge->receiver)};

	if (spec->pairwise && index >= ranks) {
		/* Waits for the last round, whose partners were `distance` ranks away. */
		const uint32_t distance = index / ranks;

		weir_step_need(&step, WEIR_NEED_COMPLETED, index - ranks, 1);
		weir_step_need(&step, WEIR_NEED_ARRIVED,
			       (distance - 1) * ranks + (edge->sender + ranks - distance) % ranks,
			       1);
	}
	return step;
}

static struct weir_step give_back(const struct weir_graph *graph, uint32_t index,
				  uint32_t iteration, G_GNUC_UNUSED uint32_t step_index)
{
	const struct weir_edge back = {.sender = graph->edges[index].receiver,
				       .receiver = graph->edges[index].sender};

	return (struct weir_step){
		.bytes = skewed_bytes(graph, &back,
				      graph->sizes_bytes[weir_graph_phase(graph, iteration)])};
}

/* Returns the running sums of Zipf's weights, which the ranks get in a seeded random order. */
static uint64_t *zipf_weights(const struct weir_graph *graph)
{
	struct weir_rng rng = weir_rng_seed(graph->seed, WEIR_RNG_JOB, UINT64_MAX);
	const uint32_t ranks = graph->job->from.count;
	uint64_t *weights = g_new0(uint64_t, ranks + 1);

	for (uint32_t i = 1; i <= ranks; i++) {
		const uint64_t other = 1 + weir_rng_below(&rng, i);

		weights[i] = weights[other];
		weights[other] = (uint64_t)ceil(TOP_WEIGHT / pow(i, graph->job->collective.skew));
	}
	for (uint32_t i = 1; i <= ranks; i++)
		weights[i] += weights[i - 1];
	return weights;
}

void weir_pattern_all_to_all(struct weir_graph *graph)
{
	graph->step = exchange;
	if (graph->job->collective.skew > 0)
		graph->data = zipf_weights(graph);
}

void weir_all_to_all_reverse(struct weir_graph *graph)
{
	graph->step = give_back;
}
