/* SPDX-License-Identifier: BSD-3-Clause */
/* Patterns in which no sender waits for another: incast, permutation, microburst and checkpoint. */
#include "workload/patterns.h"

static struct weir_step whole_size(const struct weir_graph *graph, G_GNUC_UNUSED uint32_t edge,
				   G_GNUC_UNUSED uint32_t iteration, G_GNUC_UNUSED uint32_t step)
{
	return (struct weir_step){.bytes = graph->job->messages.size_bytes};
}

void weir_pattern_incast(struct weir_graph *graph)
{
	graph->step = whole_size;
}

static void swap_targets(struct weir_edge *a, struct weir_edge *b)
{
	const struct weir_edge old = *a;

	a->to = b->to;
	a->receiver = b->receiver;
	b->to = old.to;
	b->receiver = old.receiver;
}

/*
 * A random shuffle, then repaired so that no rank sends within its own host. An edge that does
 * swaps targets with one that does not touch that host. There is one, as no host has over half the
 * ranks.
 */
void weir_pattern_permutation(struct weir_graph *graph)
{
	struct weir_rng rng = weir_rng_seed(graph->seed, WEIR_RNG_JOB, 0);
	struct weir_edge *edges = graph->edges;
	uint32_t count = graph->edge_count;

	for (uint32_t i = 1; i < count; i++)
		swap_targets(&edges[i], &edges[weir_rng_below(&rng, i + 1)]);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t host = edges[i].from.node;

		while (edges[i].to.node == host) {
			struct weir_edge *other = &edges[weir_rng_below(&rng, count)];

			if (other->from.node != host && other->to.node != host)
				swap_targets(&edges[i], other);
		}
	}
	weir_pattern_incast(graph);
}

static uint32_t bursts(const struct weir_graph *graph, G_GNUC_UNUSED uint32_t edge,
		       G_GNUC_UNUSED uint32_t phase)
{
	return graph->job->messages.iterations;
}

/* Senders that are not synchronized each have a phase within the period, and their own jitter. */
static struct weir_step burst(const struct weir_graph *graph, uint32_t edge,
			      G_GNUC_UNUSED uint32_t iteration, uint32_t step)
{
	const struct weir_messages_spec *spec = &graph->job->messages;
	const uint32_t stripes = graph->job->fanout;
	const uint64_t sender = spec->synchronized ? 0 : (uint64_t)graph->edges[edge].sender << 32;
	const uint64_t phase_ps =
		spec->synchronized ? 0
				   : weir_graph_draw(graph, sender | UINT32_MAX, spec->period_ps);

	return (struct weir_step){
		.bytes = weir_even_split(spec->size_bytes, stripes, edge % stripes),
		.delay_ps = phase_ps + step * spec->period_ps +
			    weir_graph_draw(graph, sender | step, spec->jitter_ps),
	};
}

/* All bursts are steps of one iteration, so each starts on time even if the last is unfinished. */
void weir_pattern_bursts(struct weir_graph *graph)
{
	graph->iterations = 1;
	graph->equal_steps = weir_graph_remaining_steps;
	graph->steps = bursts;
	graph->step = burst;
}
