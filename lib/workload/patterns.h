/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The builders of each pattern's steps. Each is given a graph with an edge for each of the job's
 * pairs, in the order of spec/pairs.h, and one step an edge. An int result is 0 or -ENOMEM.
 */
#pragma once

#include <errno.h>
#include <glib.h>

#include "base/macros.h"
#include "base/rng.h"
#include "spec/pairs.h"
#include "workload/graph.h"

void weir_pattern_incast(struct weir_graph *graph);
void weir_pattern_permutation(struct weir_graph *graph);
void weir_pattern_bursts(struct weir_graph *graph);
void weir_pattern_ring(struct weir_graph *graph);
int weir_pattern_tree(struct weir_graph *graph);
void weir_pattern_in_network(struct weir_graph *graph);
void weir_pattern_halving(struct weir_graph *graph);
void weir_pattern_all_to_all(struct weir_graph *graph);
void weir_pattern_gather_scatter(struct weir_graph *graph);
int weir_pattern_rpc(struct weir_graph *graph);
int weir_pattern_background(struct weir_graph *graph, const struct weir_lab *lab);
void weir_pattern_matrix(struct weir_graph *graph);

/* Has each pair of a skewed all-to-all send the bytes that would have come the other way. */
void weir_all_to_all_reverse(struct weir_graph *graph);
/* Has a collective's ranks compute before each iteration, if the job asks for that. */
void weir_graph_add_training(struct weir_graph *graph);
/* Grows the graph to `count` edges. The new ones are all zeros. */
int weir_graph_grow(struct weir_graph *graph, uint32_t count);
/* The `equal_steps` of a pattern in which all of an edge's steps have the same bytes. */
struct weir_equal_steps weir_graph_remaining_steps(const struct weir_graph *graph, uint32_t edge,
						   uint32_t phase, uint32_t step);
/* That of so many transfers in a row, each of `bytes` in `chunks` steps. `step` is in the first. */
struct weir_equal_steps weir_equal_chunks(uint64_t bytes, uint32_t chunks, uint32_t transfers,
					  uint32_t step);
/* Sets `chunks` for a collective whose longest transfer is its size divided by `parts`. */
void weir_graph_cut(struct weir_graph *graph, uint32_t parts);

/* A random number below `bound` that depends only on the seed and on `what`. */
static inline uint64_t weir_graph_draw(const struct weir_graph *graph, uint64_t what,
				       uint64_t bound)
{
	struct weir_rng rng = weir_rng_seed(graph->seed, WEIR_RNG_JOB, what);

	return weir_rng_below(&rng, bound);
}

static inline uint32_t weir_graph_phase(const struct weir_graph *graph, uint32_t iteration)
{
	return graph->phases > 1 ? iteration / graph->iterations : 0;
}

/* The share of a step's bytes that an edge carries, where the graph holds several channels. */
static inline uint64_t weir_graph_channel_bytes(const struct weir_graph *graph, uint32_t edge,
						uint64_t bytes)
{
	const uint32_t channels = graph->job->collective.layout.channels;

	return channels > 1 ? weir_even_split(bytes, channels, edge / graph->channel_edges) : bytes;
}

static inline void weir_step_need(struct weir_step *step, enum weir_need_kind kind, uint32_t of,
				  uint32_t count)
{
	step->needs[step->need_count++] = (struct weir_need){kind, of, count};
}
