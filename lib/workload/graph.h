/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every pattern as one thing: a graph. An edge joins two ranks, and makes the same number of
 * transfers, its steps, in each iteration. A step may wait for a time, and for steps to arrive
 * over an edge that ends where this one begins. Steps are worked out when they are needed, so a
 * graph takes memory only for its edges.
 */
#pragma once

#include "spec/profile.h"

#define WEIR_NO_EDGE UINT32_MAX

struct weir_edge {
	struct weir_rank from;
	struct weir_rank to;
	uint32_t input; /* the edge that it waits for, or WEIR_NO_EDGE. No two edges share one */
};

struct weir_step {
	uint64_t bytes;
	uint64_t delay_ps; /* from the start of the iteration */
	uint32_t needs; /* how many of this iteration's steps must have arrived over the input */
};

struct weir_graph {
	const struct weir_job_spec *job;
	uint64_t seed;
	struct weir_edge *edges;
	uint32_t edge_count;
	uint32_t steps;
	uint32_t iterations; /* each begins when all of the one before is complete */
	struct weir_step (*step)(const struct weir_graph *graph, uint32_t edge, uint32_t step);
};

/* Returns 0 or -ENOMEM. A stream's and a storm's graph has edges and no steps. */
int weir_graph_build(struct weir_graph *graph, const struct weir_job_spec *job, uint64_t seed);
void weir_graph_free(struct weir_graph *graph);

/* Share number `index` of `total` split `ways` ways, as evenly as it can be. */
static inline uint64_t weir_share(uint64_t total, uint32_t ways, uint32_t index)
{
	return total / ways + (index < total % ways);
}
