/* SPDX-License-Identifier: BSD-3-Clause */
/* The patterns. */
#include "workload/graph.h"

#include <errno.h>
#include <stdlib.h>

#include "base/rng.h"

static uint32_t steps(const struct weir_graph *graph, uint32_t edge, uint32_t phase)
{
	(void)edge;
	(void)phase;
	if (graph->job->pattern == WEIR_PATTERN_ALLREDUCE)
		return 2 * (graph->edge_count - 1);
	return graph->job->pattern == WEIR_PATTERN_MICROBURST ? graph->job->messages.iterations : 1;
}

static struct weir_step whole_size(const struct weir_graph *graph, uint32_t edge,
				   uint32_t iteration __attribute__((unused)), uint32_t step)
{
	(void)edge;
	(void)step;
	return (struct weir_step){.bytes = graph->job->messages.size_bytes};
}

/* A number below `bound` that depends only on the seed and on `what`. */
static uint64_t draw(const struct weir_graph *graph, uint64_t what, uint64_t bound)
{
	struct weir_rng rng = weir_rng_seed(graph->seed, WEIR_RNG_JOB, what);

	return weir_rng_below(&rng, bound);
}

/* Senders that are not synchronized each have a phase within the period, and their own jitter. */
static struct weir_step burst(const struct weir_graph *graph, uint32_t edge,
			      uint32_t iteration __attribute__((unused)), uint32_t step)
{
	const struct weir_messages_spec *spec = &graph->job->messages;
	uint64_t sender = spec->synchronized ? 0 : (uint64_t)edge << 32;
	uint64_t phase_ps =
		spec->synchronized ? 0 : draw(graph, sender | UINT32_MAX, spec->period_ps);

	return (struct weir_step){
		.bytes = spec->size_bytes,
		.delay_ps = phase_ps + step * spec->period_ps +
			    draw(graph, sender | step, spec->jitter_ps),
	};
}

/* Reduce-scatter, then all-gather: a rank passes on the piece that it got in the step before. */
static struct weir_step ring_piece(const struct weir_graph *graph, uint32_t edge,
				   uint32_t iteration __attribute__((unused)), uint32_t step)
{
	uint32_t ranks = graph->edge_count;

	return (struct weir_step){
		.bytes = weir_share(graph->job->messages.size_bytes, ranks,
				    (edge + 2 * ranks - step) % ranks),
		.need_count = 1,
		.needs = {{WEIR_NEED_ARRIVED, (edge + ranks - 1) % ranks, step}},
	};
}

static void join_ring(struct weir_graph *graph)
{
	uint32_t ranks = graph->edge_count;

	for (uint32_t i = 0; i < ranks; i++)
		graph->edges[i].to = graph->edges[(i + 1) % ranks].from;
	graph->step = ring_piece;
}

static void swap_targets(struct weir_edge *a, struct weir_edge *b)
{
	struct weir_rank to = a->to;

	a->to = b->to;
	b->to = to;
}

/*
 * A shuffle, mended so that no rank sends within its own host. An edge that does is swapped with
 * one that does not touch that host, and there is one, since no host has over half of the ranks.
 */
static void permute(struct weir_graph *graph)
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
}

int weir_graph_build(struct weir_graph *graph, const struct weir_lab *lab __attribute__((unused)),
		     const struct weir_job_spec *job, uint64_t seed)
{
	const struct weir_ranks *to = job->to.count > 0 ? &job->to : &job->from;

	*graph = (struct weir_graph){
		.job = job,
		.seed = seed,
		.edges = calloc(job->from.count, sizeof(*graph->edges)),
		.edge_count = job->from.count,
		.phases = 1,
		.steps = steps,
		.iterations = job->messages.iterations,
		.step = whole_size,
	};
	if (graph->edges == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < graph->edge_count; i++)
		graph->edges[i] =
			(struct weir_edge){.from = job->from.at[i], .to = to->at[i % to->count]};

	switch (job->pattern) {
	case WEIR_PATTERN_INCAST:
		break;
	case WEIR_PATTERN_MICROBURST:
		/* Bursts keep to the clock, whether or not the last one is through. */

		graph->iterations = 1;
		graph->step = burst;
		graph->uniform = true;
		break;
	case WEIR_PATTERN_ALLREDUCE:
		join_ring(graph);
		break;
	case WEIR_PATTERN_PERMUTATION:
		permute(graph);
		break;
	case WEIR_PATTERN_STREAM:
	case WEIR_PATTERN_PAUSE_STORM:
		graph->steps = NULL;
		graph->step = NULL;
		graph->iterations = 1;
		break;
	}
	return 0;
}

void weir_graph_free(struct weir_graph *graph)
{
	free(graph->edges);
	free(graph->data);
	*graph = (struct weir_graph){0};
}
