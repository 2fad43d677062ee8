/* SPDX-License-Identifier: BSD-3-Clause */
/* Unfolds a graph's steps into RC messages. */
#include "base/macros.h"
#include "workload/state.h"

/* Enough to keep a link busy with small messages. */
#define MAX_DEPTH 256

static struct weir_step step_at(const struct weir_flow *flow, uint64_t count)
{
	const struct weir_graph *graph = &flow->job->graph;
	struct weir_step step = graph->step(graph, flow->edge, (uint32_t)(count % graph->steps));

	step.bytes = weir_share(step.bytes, flow->job->spec->messages.qps, flow->channel);
	return step;
}

/* Moves a cursor over a message. Returns whether that ends a step. */
static bool pass(const struct weir_flow *flow, struct weir_cursor *cursor, uint64_t bytes)
{
	cursor->bytes += bytes;
	if (cursor->bytes < step_at(flow, cursor->step).bytes)
		return false;
	*cursor = (struct weir_cursor){.step = cursor->step + 1};
	return true;
}

static void complete(struct weir_flow *flow, uint64_t bytes, uint64_t now_ps)
{
	if (pass(flow, &flow->completed, bytes) &&
	    flow->completed.step % flow->job->graph.steps == 0)
		weir_flow_finished(flow, now_ps);
}

static struct weir_qp *requester_of(const struct weir_flow *flow)
{
	return flow->qps[flow->job->spec->messages.verb == WEIR_VERB_READ];
}

/* Returns whether it could post the flow's next message. */
static bool post_next(struct weir_flow *flow, uint64_t now_ps)
{
	const struct weir_messages_spec *spec = &flow->job->spec->messages;
	const struct weir_job_share *share = &flow->job->shares[flow->worker];
	const uint64_t steps = flow->job->graph.steps;

	if (flow->posted.step == share->begun * steps)
		return false;

	const struct weir_step step = step_at(flow, flow->posted.step);
	const struct weir_message message = {
		.start_ps = RTE_MAX(now_ps, share->start_ps + step.delay_ps),
		.bytes = (uint32_t)RTE_MIN(step.bytes - flow->posted.bytes, spec->message_bytes),
		.verb = spec->verb,
		.immediate = spec->immediate,
	};

	if (flow->input != NULL &&
	    flow->input->arrived.step < (share->begun - 1) * steps + step.needs)
		return false;
	if (requester_of(flow) == NULL) {
		pass(flow, &flow->arrived, message.bytes);
		complete(flow, message.bytes, message.start_ps);
	} else if (!weir_qp_post(requester_of(flow), &message, now_ps)) {
		return false;
	}
	pass(flow, &flow->posted, message.bytes);
	return true;
}

void weir_messages_advance(struct weir_flow *flow, uint64_t now_ps)
{
	while (flow != NULL && post_next(flow, now_ps)) {
		while (post_next(flow, now_ps))
			continue;
		/* What went to an endpoint of the same host has arrived already. */
		flow = requester_of(flow) == NULL ? flow->output : NULL;
	}
}

static void completed(void *context, const struct weir_message *message, uint64_t now_ps)
{
	struct weir_flow *flow = context;

	weir_histogram_add(&flow->job->shares[flow->worker].message_ps,
			   weir_time_before(now_ps, message->start_ps));
	complete(flow, message->bytes, now_ps);
	weir_messages_advance(flow, now_ps);
}

static void received(void *context, uint32_t bytes, uint64_t now_ps)
{
	struct weir_flow *flow = context;

	if (flow->output != NULL && pass(flow, &flow->arrived, bytes))
		weir_messages_advance(flow->output, now_ps);
}

static const struct weir_qp_observer observer = {
	.completed = completed,
	.received = received,
	.failed = weir_flow_failed,
};

/* Adds the flow's bytes to the job's, and returns how many messages it has in an iteration. */
static uint64_t survey(struct weir_flow *flow, bool local)
{
	struct weir_job *job = flow->job;
	uint64_t bytes = 0, messages = 0;

	for (uint32_t i = 0; i < job->graph.steps; i++) {
		uint64_t step_bytes = step_at(flow, i).bytes;

		bytes += step_bytes;
		messages += WEIR_DIV_CEIL(step_bytes, job->spec->messages.message_bytes);
	}
	*(local ? &job->local_bytes : &job->offered_bytes) += bytes * job->graph.iterations;
	return messages;
}

int weir_messages_connect(struct weir_flow *flow, struct weir_rng *rng)
{
	const struct weir_job *job = flow->job;
	const struct weir_workload_options *options = &job->workload->options;
	const struct weir_edge *edge = &job->graph.edges[flow->edge];
	const struct weir_rank ranks[2] = {edge->from, edge->to};
	const uint32_t first_psn = job->spec->transport.first_psn;
	const bool local = edge->from.node == edge->to.node;
	const uint64_t messages = survey(flow, local);
	struct weir_connection connection = {
		.transport = &job->spec->transport,
		.priority = job->spec->priority,
		.dscp = job->spec->dscp,
		.reads = job->spec->messages.verb == WEIR_VERB_READ,
		.observer = &observer,
		.context = flow,
	};

	flow->worker = options->workers[ranks[connection.reads].node];
	if (local)
		return 0;
	for (unsigned int side = 0; side < 2; side++) {
		connection.ends[side] = (struct weir_qp_end){
			.host = options->hosts[ranks[side].node],
			.endpoint = ranks[side].endpoint,
			.depth = side == connection.reads
					 ? (uint32_t)RTE_MIN(messages, (uint64_t)MAX_DEPTH)
					 : 0,
			.first_psn = first_psn != WEIR_PSN_RANDOM
					     ? first_psn
					     : weir_rng_next(rng) & WEIR_PSN_MASK,
			.traffic = weir_job_traffic(job, ranks[side]),
		};
	}
	return weir_qp_connect(&connection, flow->qps);
}
