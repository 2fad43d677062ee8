/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists of flows: those of a matrix, whose edges are its connections, and background flows. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/time.h"
#include "spec/rank_path.h"
#include "workload/patterns.h"

static const struct weir_matrix_flow *matrix_flow(const struct weir_graph *graph, uint32_t edge,
						  uint32_t step)
{
	const struct weir_matrix_spec *matrix = &graph->job->matrix;

	return &matrix->flows[matrix->first_flows[edge] + step];
}

static uint32_t matrix_steps(const struct weir_graph *graph, uint32_t edge,
			     G_GNUC_UNUSED uint32_t phase)
{
	const uint32_t *first_flows = graph->job->matrix.first_flows;

	return first_flows[edge + 1] - first_flows[edge];
}

static struct weir_step matrix_step(const struct weir_graph *graph, uint32_t edge,
				    G_GNUC_UNUSED uint32_t iteration, uint32_t step)
{
	const struct weir_matrix_flow *flow = matrix_flow(graph, edge, step);

	return (struct weir_step){
		.bytes = flow->bytes,
		.delay_ps = flow->start_ps,
		.need_count = flow->trigger != 0,
		.needs = {{WEIR_NEED_GATE, flow->trigger, flow->signals}},
	};
}

static uint32_t matrix_gate(const struct weir_graph *graph, uint32_t edge, uint32_t step,
			    bool arrival)
{
	const struct weir_matrix_flow *flow = matrix_flow(graph, edge, step);

	return arrival ? flow->recv_done_trigger : flow->send_done_trigger;
}

void weir_pattern_matrix(struct weir_graph *graph)
{
	graph->gate_count = graph->job->matrix.trigger_count;
	graph->steps = matrix_steps;
	graph->step = matrix_step;
	graph->gate = matrix_gate;
}

/* A uniform random number above 0, and up to 1. */
static double draw_uniform(struct weir_rng *rng)
{
	return (double)((weir_rng_next(rng) >> 11) + 1) * 0x1p-53;
}

/* Draws a flow's size from the CDF, interpolating linearly between its points. */
static uint64_t draw_bytes(const struct weir_background_spec *spec, struct weir_rng *rng)
{
	const double share = draw_uniform(rng);
	uint32_t low = 0, high = spec->point_count - 1;

	while (low < high) {
		const uint32_t middle = (low + high) / 2;

		if (spec->points[middle].share < share)
			low = middle + 1;
		else
			high = middle;
	}

	const struct weir_cdf_point above = spec->points[low];
	const struct weir_cdf_point below =
		low > 0 ? spec->points[low - 1] : (struct weir_cdf_point){above.bytes, 0};

	return (uint64_t)fmax(
		1, rint(below.bytes + (above.bytes - below.bytes) * (share - below.share) /
					      (above.share - below.share)));
}

static uint32_t draw_receiver(const struct weir_ranks *ranks, uint32_t sender, struct weir_rng *rng)
{
	uint32_t receiver = sender;

	while (ranks->at[receiver].node == ranks->at[sender].node)
		receiver = (uint32_t)weir_rng_below(rng, ranks->count);
	return receiver;
}

/* Each rank is a Poisson source. Returns how many flows there are, and lists them unless NULL. */
static uint32_t draw_flows(const struct weir_graph *graph, const struct weir_lab *lab,
			   struct weir_matrix_flow *flows)
{
	const struct weir_job_spec *job = graph->job;
	struct weir_rng rng = weir_rng_seed(graph->seed, WEIR_RNG_JOB, 0);
	uint16_t sharers[WEIR_MAX_NODES] = {0}; /* by host: how many ranks share its port */
	uint32_t count = 0;

	for (uint32_t i = 0; i < job->from.count; i++)
		sharers[job->from.at[i].node]++;
	for (uint32_t i = 0; i < job->from.count; i++) {
		const struct weir_rank rank = job->from.at[i];
		const double rate_bps = job->background.load *
					(double)weir_host_speed_bps(lab, rank.node) /
					sharers[rank.node];
		const double mean_gap_ps =
			8 * job->background.mean_bytes / rate_bps * (double)WEIR_S;
		double at_ps = 0;

		while ((at_ps -= mean_gap_ps * log(draw_uniform(&rng))) <
		       (double)job->duration_ps) {
			struct weir_matrix_flow flow = {.sender = i, .start_ps = (uint64_t)at_ps};

			flow.receiver = draw_receiver(&job->from, i, &rng);
			flow.bytes = draw_bytes(&job->background, &rng);
			if (flows != NULL)
				flows[count] = flow;
			count++;
		}
	}
	return count;
}

static struct weir_step background_step(const struct weir_graph *graph, uint32_t edge,
					G_GNUC_UNUSED uint32_t iteration,
					G_GNUC_UNUSED uint32_t step)
{
	const struct weir_matrix_flow *flow = (const struct weir_matrix_flow *)graph->data + edge;

	return (struct weir_step){.bytes = flow->bytes, .delay_ps = flow->start_ps};
}

int weir_pattern_background(struct weir_graph *graph, const struct weir_lab *lab)
{
	const uint32_t count = draw_flows(graph, lab, NULL);
	struct weir_matrix_flow *flows = calloc((size_t)count + 1, sizeof(*flows));

	graph->data = flows;
	if (flows == NULL || weir_graph_grow(graph, count) != 0)
		return -ENOMEM;
	draw_flows(graph, lab, flows);
	for (uint32_t i = 0; i < count; i++) {
		graph->edges[i] = (struct weir_edge){
			.from = graph->job->from.at[flows[i].sender],
			.to = graph->job->from.at[flows[i].receiver],
			.sender = flows[i].sender,
			.receiver = flows[i].receiver,
		};
	}
	graph->step = background_step;
	return 0;
}
