/* SPDX-License-Identifier: BSD-3-Clause */
/* Gather and scatter: each rank's piece of the root's buffer goes directly, and all at once. */
#include "workload/patterns.h"

static struct weir_step move_piece(const struct weir_graph *graph, uint32_t index,
				   uint32_t iteration, G_GNUC_UNUSED uint32_t step)
{
	const struct weir_job_spec *job = graph->job;
	const struct weir_edge *edge = &graph->edges[index];
	const uint32_t piece = job->pattern == WEIR_PATTERN_GATHER ? edge->sender : edge->receiver;
	const uint64_t size_bytes = graph->sizes_bytes[weir_graph_phase(graph, iteration)];

	return (struct weir_step){.bytes = weir_even_split(size_bytes, job->from.count, piece)};
}

void weir_pattern_gather_scatter(struct weir_graph *graph)
{
	graph->step = move_piece;
}
