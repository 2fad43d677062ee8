/* SPDX-License-Identifier: BSD-3-Clause */
/* Turns a graph's steps into messages, and posts each once its step's needs are met. */
#include "workload/state.h"
#include "workload/timeline.h"

struct weir_step weir_flow_step(const struct weir_job_flow *flow, uint32_t iteration,
				uint32_t index)
{
	const struct weir_job *job = flow->job;
	struct weir_step step = job->graph.step(&job->graph, flow->edge, iteration, index);

	if (job->flow_count != job->graph.edge_count)
		step.bytes =
			weir_even_split(weir_even_split(step.bytes, job->channels, flow->channel),
					job->qps, flow->qp_index);
	return step;
}

static inline uint64_t step_bytes(const struct weir_job_flow *flow, struct weir_cursor *cursor)
{
	if (cursor->step_bytes == 0)
		cursor->step_bytes = weir_flow_step(flow, cursor->iteration, cursor->step).bytes;
	return cursor->step_bytes;
}

static void next_step(const struct weir_job_flow *flow, struct weir_cursor *cursor)
{
	const struct weir_graph *graph = &flow->job->graph;

	cursor->bytes = cursor->step_bytes = 0;
	if (++cursor->step ==
	    graph->steps(graph, flow->edge, cursor->iteration / graph->iterations))
		*cursor = (struct weir_cursor){.iteration = cursor->iteration + 1};
}

/* Moves a cursor past one message. Returns whether that was the last of its step. */
static bool move_past(const struct weir_job_flow *flow, struct weir_cursor *cursor, uint32_t bytes)
{
	cursor->bytes += bytes;
	/* Only a step's last message can be shorter than the longest. In a program it must be. */
	if (bytes == flow->job->spec->messages.message_bytes &&
	    (flow->job->program != NULL || cursor->bytes < step_bytes(flow, cursor)))
		return false;
	next_step(flow, cursor);
	return true;
}

static uint64_t position(uint32_t iteration, uint32_t steps)
{
	return (uint64_t)iteration << 32 | steps;
}

static struct weir_channel_edge *channel_edge_of(const struct weir_job_flow *flow, uint32_t edge)
{
	return &flow->job->channel_edges[(size_t)edge * flow->job->channels + flow->channel];
}

static struct weir_signal *gate_of(const struct weir_job_flow *flow, uint32_t gate)
{
	return &flow->job->gates[(size_t)(gate - 1) * flow->job->channels + flow->channel];
}

/* Sets a signal's count, and lets every flow that waited for it try again. */
static void raise_to(struct weir_signal *signal, uint64_t count, uint64_t now_ps)
{
	struct weir_job_flow *waiter = signal->waiters;

	*signal = (struct weir_signal){.count = count};
	while (waiter != NULL) {
		struct weir_job_flow *next = waiter->next_waiter;

		waiter->is_waiting = false;
		weir_messages_advance(waiter, now_ps);
		waiter = next;
	}
}

void weir_flow_publish(const struct weir_job_flow *flow, bool arrival, uint64_t now_ps)
{
	const struct weir_graph *graph = &flow->job->graph;
	struct weir_channel_edge *channel_edge = channel_edge_of(flow, flow->edge);
	struct weir_signal *signal = arrival ? &channel_edge->arrived : &channel_edge->completed;
	uint64_t least = UINT64_MAX;

	/* Starts with the next QP: it is the likeliest to be behind, which ends the loop. */
	for (uint32_t i = 1; i <= flow->job->qps && least > signal->count; i++) {
		const struct weir_job_flow *other =
			flow - flow->qp_index + (flow->qp_index + i) % flow->job->qps;
		const struct weir_cursor *cursor = arrival ? &other->arrived : &other->completed;

		least = RTE_MIN(least, position(cursor->iteration, cursor->step));
	}
	if (least == signal->count)
		return;

	/* The signal's count is that of the steps before this one. */
	const uint32_t gate = graph->gate != NULL ? graph->gate(graph, flow->edge,
								(uint32_t)signal->count, arrival)
						  : 0;

	raise_to(signal, least, now_ps);
	if (gate != 0)
		raise_to(gate_of(flow, gate), gate_of(flow, gate)->count + 1, now_ps);
}

/* Returns true if the need is met. Otherwise it adds the flow to the signal's waiters. */
static bool await(struct weir_job_flow *flow, const struct weir_need *need)
{
	struct weir_signal *signal;

	if (need->kind == WEIR_NEED_GATE)
		signal = gate_of(flow, need->of);
	else if (need->kind == WEIR_NEED_ARRIVED)
		signal = &channel_edge_of(flow, need->of)->arrived;
	else
		signal = &channel_edge_of(flow, need->of)->completed;
	if (signal->count >= position(flow->posted.iteration, need->count))
		return true;
	flow->is_waiting = true;
	flow->next_waiter = signal->waiters;
	signal->waiters = flow;
	return false;
}

static bool begin_step(struct weir_job_flow *flow, uint64_t now_ps)
{
	const struct weir_step step =
		weir_flow_step(flow, flow->posted.iteration, flow->posted.step);

	for (uint32_t i = 0; i < step.need_count; i++) {
		if (!await(flow, &step.needs[i]))
			return false;
	}
	flow->posted.step_bytes = step.bytes;
	if (flow->job->program != NULL)
		weir_call_step_begun(flow, step.bytes);
	flow->step_start_ps = RTE_MAX(now_ps + step.wait_ps,
				      flow->job->shards[flow->worker].start_ps + step.delay_ps);
	if (flow->posted.step == 0) {
		flow->began_ps = flow->step_start_ps;
		flow->compute_ps += weir_job_is_collective(flow->job->spec) ? step.delay_ps : 0;
	}
	return true;
}

/* Posts a message to a real NIC, a local copy or the flow's QP. False if the flow must wait. */
static bool send(struct weir_job_flow *flow, struct weir_message *message, uint64_t now_ps)
{
	const struct weir_transport_ops *transport = weir_flow_transport(flow);
	struct weir_flow_end *qp = flow->ends[message->verb == WEIR_VERB_READ];

	if (unlikely(flow->peer != NULL))
		return weir_peer_flow_post(flow, message, now_ps);
	if (qp == NULL)
		return weir_copies_post(flow, message, now_ps);
	if (!transport->has_room(qp))
		return false;
	if (flow->crosses_server) {
		/* Reserves the scale-up link only at the start time, so as not to block others. */
		if (message->start_ps > now_ps) {
			weir_flow_set_timer(flow, message->start_ps);
			return false;
		}
		message->start_ps =
			weir_flow_cross_server(flow, flow->nic_node, message->bytes, now_ps);
	}
	return transport->post(qp, message, now_ps);
}

void weir_messages_advance(struct weir_job_flow *flow, uint64_t now_ps)
{
	const struct weir_messages_spec *spec = &flow->job->spec->messages;
	struct weir_cursor *posted = &flow->posted;

	while (!flow->is_waiting && posted->iteration < flow->released) {
		if (flow->step_start_ps == WEIR_NEVER && !begin_step(flow, now_ps))
			return;

		struct weir_message message = {
			.start_ps = RTE_MAX(now_ps, flow->step_start_ps),
			.bytes = (uint32_t)RTE_MIN(posted->step_bytes - posted->bytes,
						   spec->message_bytes),
			.verb = spec->verb,
			.immediate = spec->immediate,
		};

		if (!send(flow, &message, now_ps))
			return;
		posted->bytes += message.bytes;
		if (posted->bytes == posted->step_bytes &&
		    (flow->job->program == NULL || message.bytes < spec->message_bytes)) {
			next_step(flow, posted);
			flow->step_start_ps = WEIR_NEVER;
		}
	}
}

static void completed(void *context, const struct weir_message *message, uint64_t now_ps)
{
	struct weir_job_flow *flow = context;

	if (flow->copies == NULL)
		weir_histogram_add(&flow->job->shards[flow->worker].message_ps,
				   weir_time_before(now_ps, message->start_ps));
	if (move_past(flow, &flow->completed, message->bytes)) {
		if (!flow->job->has_independent_flows)
			weir_flow_publish(flow, false, now_ps);
		if (flow->completed.step == 0 && flow->job->program != NULL)
			weir_call_sent(flow, now_ps);
		else if (flow->completed.step == 0)
			weir_flow_finished(flow, now_ps);
	}
	weir_messages_advance(flow, now_ps);
}

static void received(void *context, uint32_t bytes, uint64_t now_ps)
{
	struct weir_job_flow *flow = context;
	const struct weir_graph *graph = &flow->job->graph;

	if (flow->job->program != NULL) {
		flow->arrived_bytes += bytes;
		if (bytes < flow->job->spec->messages.message_bytes)
			weir_call_step_arrived(flow, now_ps);
		return;
	}
	/* A real NIC could send more messages than the graph has. */
	if (!flow->job->has_independent_flows &&
	    flow->arrived.iteration / graph->iterations < graph->phases &&
	    move_past(flow, &flow->arrived, bytes))
		weir_flow_publish(flow, true, now_ps);
}

void weir_messages_wake(struct weir_job_flow *flow, uint64_t now_ps)
{
	struct weir_message copy = {0};

	if (flow->copies == NULL || !weir_copies_take(flow, &copy.bytes, now_ps)) {
		weir_messages_advance(flow, now_ps);
		return;
	}
	received(flow, copy.bytes, now_ps);
	completed(flow, &copy, now_ps);
}

static void recovered(void *context, uint64_t noticed_ps, uint64_t now_ps)
{
	const struct weir_job_flow *flow = context;

	weir_timeline_note_recovery(flow->job->workload->timeline, flow->worker, noticed_ps,
				    now_ps);
}

const struct weir_qp_observer weir_messages_observer = {
	.completed = completed,
	.received = received,
	.failed = weir_flow_failed,
	.recovered = recovered,
};
