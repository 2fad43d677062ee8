/* SPDX-License-Identifier: BSD-3-Clause */
/* What the graphs of all patterns share. */
#include <stdlib.h>

#include "workload/patterns.h"

static uint32_t one_step(G_GNUC_UNUSED const struct weir_graph *graph, G_GNUC_UNUSED uint32_t edge,
			 G_GNUC_UNUSED uint32_t phase)
{
	return 1;
}

static struct weir_equal_steps only_this_step(G_GNUC_UNUSED const struct weir_graph *graph,
					      G_GNUC_UNUSED uint32_t edge,
					      G_GNUC_UNUSED uint32_t phase, uint32_t step)
{
	return (struct weir_equal_steps){1, step + 1};
}

struct weir_equal_steps weir_graph_remaining_steps(const struct weir_graph *graph, uint32_t edge,
						   uint32_t phase, uint32_t step)
{
	const uint32_t steps = graph->steps(graph, edge, phase);

	return (struct weir_equal_steps){steps - step, steps};
}

/* The first chunks of a transfer are a byte longer than the rest. */
struct weir_equal_steps weir_equal_chunks(uint64_t bytes, uint32_t chunks, uint32_t transfers,
					  uint32_t step)
{
	const uint32_t long_chunks = bytes % chunks, chunk = step % chunks;

	if (chunk < long_chunks)
		return (struct weir_equal_steps){transfers * long_chunks, step + long_chunks};
	return (struct weir_equal_steps){transfers * (chunks - chunk),
					 step - chunk + transfers * chunks};
}

int weir_graph_grow(struct weir_graph *graph, uint32_t count)
{
	struct weir_edge *edges = reallocarray(graph->edges, (size_t)count + 1, sizeof(*edges));

	if (edges == NULL)
		return -ENOMEM;
	graph->edges = edges;
	while (graph->edge_count < count)
		edges[graph->edge_count++] = (struct weir_edge){0};
	return 0;
}

void weir_graph_cut(struct weir_graph *graph, uint32_t parts)
{
	const struct weir_collective_spec *spec = &graph->job->collective;
	/* The channels share each step. */
	const uint64_t step_bytes =
		spec->chunk_bytes * (spec->layout.channels ?: graph->job->messages.channels);

	graph->parts = parts;
	for (uint32_t phase = 0; phase < graph->phases; phase++) {
		const uint64_t part_bytes =
			weir_even_split(graph->sizes_bytes[phase], parts, 0) ?: 1;

		graph->chunks[phase] =
			step_bytes != 0 ? (uint32_t)WEIR_DIV_CEIL(part_bytes, step_bytes) : 1;
	}
}

void weir_graph_resize(struct weir_graph *graph, const uint64_t *sizes_bytes)
{
	graph->sizes_bytes = sizes_bytes;
	if (graph->parts != 0)
		weir_graph_cut(graph, graph->parts);
}

static int add_steps(struct weir_graph *graph, const struct weir_lab *lab)
{
	switch (graph->job->pattern) {
	case WEIR_PATTERN_INCAST:
		weir_pattern_incast(graph);
		break;
	case WEIR_PATTERN_PERMUTATION:
		weir_pattern_permutation(graph);
		break;
	case WEIR_PATTERN_MICROBURST:
	case WEIR_PATTERN_CHECKPOINT:
		weir_pattern_bursts(graph);
		break;
	case WEIR_PATTERN_ALLREDUCE:
	case WEIR_PATTERN_ALL_GATHER:
	case WEIR_PATTERN_REDUCE_SCATTER:
		if (graph->job->collective.algorithm == WEIR_ALGORITHM_TREE)
			return weir_pattern_tree(graph);
		if (graph->job->collective.algorithm == WEIR_ALGORITHM_RING)
			weir_pattern_ring(graph);
		else if (weir_job_is_in_network(graph->job))
			weir_pattern_in_network(graph);
		else
			weir_pattern_halving(graph);
		break;
	case WEIR_PATTERN_BROADCAST:
	case WEIR_PATTERN_REDUCE:
	case WEIR_PATTERN_SEND_RECEIVE:
		return weir_pattern_tree(graph);
	case WEIR_PATTERN_GATHER:
	case WEIR_PATTERN_SCATTER:
		weir_pattern_gather_scatter(graph);
		break;
	case WEIR_PATTERN_ALL_TO_ALL:
		weir_pattern_all_to_all(graph);
		break;
	case WEIR_PATTERN_RPC:
		return weir_pattern_rpc(graph);
	case WEIR_PATTERN_BACKGROUND:
		return weir_pattern_background(graph, lab);
	case WEIR_PATTERN_MATRIX:
		weir_pattern_matrix(graph);
		break;
	default: /* a stream, a storm or a replay. A program has a graph for each communicator */
		graph->steps = NULL;
		break;
	}
	return 0;
}

int weir_graph_build(struct weir_graph *graph, const struct weir_lab *lab,
		     const struct weir_job_spec *job, uint64_t seed)
{
	*graph = (struct weir_graph){
		.job = job,
		.seed = seed,
		.phases = job->collective.size_count ?: 1,
		.iterations = job->messages.iterations,
		.sizes_bytes = job->collective.sizes_bytes,
		.steps = one_step,
		.equal_steps = only_this_step,
	};
	if (weir_graph_grow(graph, (uint32_t)weir_pair_count(job)) != 0)
		return -ENOMEM;
	for (uint32_t i = 0; i < graph->edge_count; i++) {
		const struct weir_pair pair = weir_pair_at(job, i);

		graph->edges[i] = (struct weir_edge){.from = pair.from,
						     .to = pair.to,
						     .sender = pair.sender,
						     .receiver = pair.receiver,
						     .nic_node = pair.nic_node};
	}
	graph->channel_edges = graph->edge_count / (job->collective.layout.channels ?: 1);
	if (add_steps(graph, lab) != 0)
		return -ENOMEM;
	weir_graph_add_training(graph);
	return 0;
}

void weir_graph_free(struct weir_graph *graph)
{
	free(graph->edges);
	free(graph->data);
	*graph = (struct weir_graph){0};
}
