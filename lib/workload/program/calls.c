/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A member's calls, as iterations of its flows. Data may arrive before the receiver has entered the
 * call, and so before it knows the size. Each step therefore ends with a message that is shorter
 * than the longest, if need be an empty one, and the receiver counts such steps until it enters.
 */
#include "workload/program/engine.h"

static const struct weir_edge_members *members_of(const struct weir_graph *graph, uint32_t edge)
{
	return (const struct weir_edge_members *)graph->data + edge;
}

static uint32_t member_steps(const struct weir_member *member, uint32_t edge)
{
	return member->graph.steps(&member->graph, edge - member->first_edge, 0);
}

static uint32_t steps(const struct weir_graph *graph, uint32_t edge, G_GNUC_UNUSED uint32_t phase)
{
	return member_steps(members_of(graph, edge)->sender, edge);
}

static struct weir_equal_steps equal_steps(const struct weir_graph *graph, uint32_t edge,
					   G_GNUC_UNUSED uint32_t phase, uint32_t index)
{
	const struct weir_member *sender = members_of(graph, edge)->sender;

	return sender->graph.equal_steps(&sender->graph, edge - sender->first_edge, 0, index);
}

static struct weir_step step_of_call(const struct weir_graph *graph, uint32_t edge,
				     G_GNUC_UNUSED uint32_t call, uint32_t index)
{
	const struct weir_member *sender = members_of(graph, edge)->sender;
	const uint32_t own_edge = edge - sender->first_edge;
	struct weir_step step = sender->graph.step(&sender->graph, own_edge, 0, index);

	for (uint32_t i = 0; i < step.need_count; i++)
		step.needs[i].of += sender->first_edge;
	if (sender->first_call != NULL && sender->first_call->op.splits != NULL)
		step.bytes = sender->first_call->op.splits[sender->graph.edges[own_edge].receiver];
	return step;
}

void weir_calls_install(struct weir_graph *graph)
{
	graph->steps = steps;
	graph->step = step_of_call;
	graph->equal_steps = equal_steps;
}

const struct weir_communicator *weir_flow_communicator(const struct weir_job_flow *flow)
{
	const struct weir_member *sender = flow->job->program->edges[flow->edge].sender;

	return &flow->job->spec->program->communicators[sender->communicator];
}

uint32_t weir_flow_communicator_edge(const struct weir_job_flow *flow)
{
	return flow->edge - flow->job->program->edges[flow->edge].sender->first_edge;
}

static void count_down(struct weir_member *member, uint64_t now_ps)
{
	WEIR_DEBUG_ASSERT(member->open_flows > 0);
	if (--member->open_flows == 0)
		weir_rank_finish_call(member->first_call, now_ps);
}

/* Takes the steps that have arrived on a flow, as far as its receiver has entered their calls. */
static void take_arrivals(struct weir_job_flow *flow, struct weir_member *receiver, uint64_t now_ps)
{
	while (flow->early_steps > 0 && flow->arrived.iteration < receiver->entered) {
		const bool is_last = ++flow->arrived.step == member_steps(receiver, flow->edge);

		flow->early_steps--;
		if (is_last)
			flow->arrived = (struct weir_cursor){.iteration = receiver->entered};
		weir_flow_publish(flow, true, now_ps);
		if (is_last)
			count_down(receiver, now_ps);
	}
}

void weir_call_step_arrived(struct weir_job_flow *flow, uint64_t now_ps)
{
	struct weir_member *receiver = flow->job->program->edges[flow->edge].receiver;

	flow->early_steps++;
	take_arrivals(flow, receiver, now_ps);
	if (flow->early_steps > 0 && receiver->called <= receiver->entered) {
		receiver->called = receiver->entered + 1;
		weir_rank_ask_again(receiver->rank, now_ps);
	}
}

void weir_member_take_arrived(const struct weir_member *member, uint64_t *bytes)
{
	const struct weir_job *job = member->rank->job;
	const size_t per_edge = (size_t)job->channels * job->qps;

	for (uint32_t i = 0; i < member->receive_count; i++) {
		const uint32_t edge = member->receives[i];
		uint64_t *sum = &bytes[member->graph.edges[edge - member->first_edge].sender];

		*sum = 0;
		for (size_t flow = edge * per_edge; flow < (edge + 1) * per_edge; flow++) {
			*sum += job->flows[flow].arrived_bytes;
			job->flows[flow].arrived_bytes = 0;
		}
	}
}

void weir_call_step_begun(const struct weir_job_flow *flow, uint64_t bytes)
{
	struct weir_member_figures *figures =
		&flow->job->program->edges[flow->edge].sender->figures;

	if (flow->copies != NULL)
		figures->local_bytes += bytes;
	else
		figures->offered_bytes += bytes;
}

void weir_call_sent(struct weir_job_flow *flow, uint64_t now_ps)
{
	flow->busy_ps += weir_time_before(now_ps, flow->began_ps);
	flow->began_ps = WEIR_NEVER;
	count_down(flow->job->program->edges[flow->edge].sender, now_ps);
}

static uint64_t size_of(const struct weir_member *member, const struct weir_op *op)
{
	uint64_t bytes = 0;

	for (uint32_t i = 0; op->splits != NULL && i < member->graph.job->from.count; i++)
		bytes += op->splits[i];
	return op->splits != NULL ? bytes : op->bytes;
}

void weir_member_enter(struct weir_member *member, uint64_t now_ps)
{
	const struct weir_job *job = member->rank->job;
	const size_t per_edge = (size_t)job->channels * job->qps;

	member->call_bytes = size_of(member, &member->first_call->op);
	weir_graph_resize(&member->graph, &member->call_bytes);
	member->entered++;
	/* The extra one keeps the call open until all of its flows have been told. */
	member->open_flows =
		(uint32_t)((member->send_count + member->receive_count) * per_edge + 1);
	for (size_t i = 0; i < member->send_count * per_edge; i++) {
		struct weir_job_flow *flow =
			&job->flows[member->sends[i / per_edge] * per_edge + i % per_edge];

		flow->released = member->entered;
		weir_messages_advance(flow, now_ps);
	}
	for (size_t i = 0; i < member->receive_count * per_edge; i++)
		take_arrivals(&job->flows[member->receives[i / per_edge] * per_edge + i % per_edge],
			      member, now_ps);
	count_down(member, now_ps);
}
