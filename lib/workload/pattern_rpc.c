/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Closed-loop RPCs. A call is a request to each of a client's servers, and ends when all have
 * answered. Where there are more answers than one step can wait for, an empty edge from the client
 * to itself collects them, a few in each of its steps.
 */
#include <sys/param.h>

#include "workload/patterns.h"

/* How many edges carry requests. As many then carry responses, and the collectors come last. */
static uint32_t requests(const struct weir_graph *graph)
{
	return graph->job->from.count * graph->job->fanout;
}

static uint32_t batches(const struct weir_graph *graph)
{
	return WEIR_DIV_CEIL(graph->job->fanout, WEIR_MAX_NEEDS);
}

static uint32_t steps(const struct weir_graph *graph, uint32_t edge, G_GNUC_UNUSED uint32_t phase)
{
	return graph->job->rpc.calls * (edge < 2 * requests(graph) ? 1 : batches(graph));
}

static void need_batch(const struct weir_graph *graph, struct weir_step *step, uint32_t client,
		       uint32_t batch, uint32_t calls)
{
	const uint32_t fanout = graph->job->fanout, first = batch * WEIR_MAX_NEEDS;

	for (uint32_t i = first; i < MIN(first + WEIR_MAX_NEEDS, fanout); i++)
		weir_step_need(step, WEIR_NEED_ARRIVED, requests(graph) + client * fanout + i,
			       calls);
}

static struct weir_step request(const struct weir_graph *graph, uint32_t client, uint32_t call)
{
	struct weir_step step = {.bytes = graph->job->messages.size_bytes};

	if (call < graph->job->rpc.outstanding)
		return step;

	const uint32_t ended = call + 1 - graph->job->rpc.outstanding;

	if (batches(graph) == 1)
		need_batch(graph, &step, client, 0, ended);
	else
		weir_step_need(&step, WEIR_NEED_ARRIVED, 2 * requests(graph) + client,
			       ended * batches(graph));
	return step;
}

static struct weir_step exchange(const struct weir_graph *graph, uint32_t edge,
				 G_GNUC_UNUSED uint32_t iteration, uint32_t index)
{
	const uint32_t sender = graph->edges[edge].sender;
	struct weir_step step = {0};

	if (edge < requests(graph))
		return request(graph, sender, index);
	if (edge >= 2 * requests(graph)) {
		need_batch(graph, &step, sender, index % batches(graph),
			   index / batches(graph) + 1);
		return step;
	}
	step.bytes = graph->job->rpc.response_bytes;
	step.wait_ps = graph->job->rpc.service_ps;
	weir_step_need(&step, WEIR_NEED_ARRIVED, edge - requests(graph), index + 1);
	return step;
}

int weir_pattern_rpc(struct weir_graph *graph)
{
	const struct weir_ranks *clients = &graph->job->from;

	graph->equal_steps = weir_graph_remaining_steps;
	graph->steps = steps;
	graph->step = exchange;
	if (batches(graph) == 1)
		return 0;
	if (weir_graph_grow(graph, graph->edge_count + clients->count) != 0)
		return -ENOMEM;
	for (uint32_t i = 0; i < clients->count; i++)
		graph->edges[2 * requests(graph) + i] = (struct weir_edge){
			.from = clients->at[i], .to = clients->at[i], .sender = i, .receiver = i};
	return 0;
}
