/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses a flow's path, and creates its queue pairs or its stream. */
#include "base/macros.h"
#include "program/program.h"
#include "spec/rank_path.h"
#include "workload/state.h"

/* Enough to keep a link busy with small messages. */
#define MAX_DEPTH 256

/* The most that a flow sends in any one iteration, or in a program's largest call. */
struct survey {
	uint64_t messages;
	uint64_t frames;
	uint64_t step_bytes;
	uint64_t all_messages; /* but this is of all iterations */
};

/* In a program, each step ends with a short message, which may be an empty one. */
static uint64_t messages_in_step(const struct weir_job *job, uint64_t bytes)
{
	const uint64_t longest = job->spec->messages.message_bytes;

	return job->program != NULL || bytes == 0 ? bytes / longest + 1
						  : WEIR_DIV_CEIL(bytes, longest);
}

/* A program's steps are those of its largest call, and an iteration has many calls. */
static uint64_t bytes_in_iteration(const struct weir_job_flow *flow, uint64_t bytes)
{
	return flow->job->program != NULL
		       ? (uint64_t)((double)bytes * weir_flow_communicator(flow)->expected_calls)
		       : bytes;
}

/* Goes through the flow's steps, to size its queues. Also adds its bytes to *total_bytes. */
static struct survey survey(const struct weir_job_flow *flow, uint64_t *total_bytes)
{
	const struct weir_job *job = flow->job;
	const struct weir_graph *graph = &job->graph;
	struct survey most = {0};

	for (uint32_t phase = 0; phase < graph->phases; phase++) {
		const uint32_t steps = graph->steps(graph, flow->edge, phase);
		uint64_t bytes = 0, messages = 0;

		for (struct weir_equal_steps alike = {0}; alike.next < steps;) {
			uint64_t step_bytes =
				weir_flow_step(flow, phase * graph->iterations, alike.next).bytes;

			alike = graph->equal_steps(graph, flow->edge, phase, alike.next);
			most.step_bytes = RTE_MAX(most.step_bytes, step_bytes);
			bytes += alike.count * step_bytes;
			messages += alike.count * messages_in_step(job, step_bytes);
		}
		*total_bytes += bytes_in_iteration(flow, bytes) * graph->iterations;
		most.all_messages += messages * graph->iterations;
		most.messages = RTE_MAX(most.messages, messages);
		most.frames =
			RTE_MAX(most.frames, messages + bytes / job->spec->transport.pmtu_bytes);
	}
	return most;
}

/* Where one end of a flow runs. */
struct place {
	struct weir_host *host; /* or the shard of it; NULL at a real NIC */
	unsigned int worker;
	struct weir_traffic *traffic;
};

static struct place place_end(const struct weir_job_flow *flow, uint32_t node, bool sends)
{
	const struct weir_workload *workload = flow->job->workload;
	struct weir_host *host = weir_flow_choose_shard(flow, node, sends);
	const unsigned int worker = host != NULL ? weir_workload_worker_of(workload, host)
						 : workload->options.workers[node];

	return (struct place){host, worker, &flow->job->shards[worker].traffic};
}

/* The flow's job, or in a program that of its communicator. */
static const struct weir_job_spec *collective_of(const struct weir_job_flow *flow)
{
	return flow->job->program != NULL ? weir_flow_communicator(flow)->job : flow->job->spec;
}

static const struct weir_tree_end *find_tree_end(const struct weir_job_flow *flow)
{
	const uint32_t edge =
		flow->job->program != NULL ? weir_flow_communicator_edge(flow) : flow->edge;

	return weir_layout_tree_end(&collective_of(flow)->collective.layout, edge,
				    flow->channel * flow->job->qps + flow->qp_index);
}

/* Changes `ranks` to those whose NICs the flow uses. Returns false if it uses none. */
static bool choose_path(struct weir_job_flow *flow, struct weir_rank ranks[2])
{
	const struct weir_lab *lab = flow->job->workload->lab;
	const struct weir_job_spec *spec = collective_of(flow);
	const struct weir_rank_path path = weir_rank_path_find(
		lab, spec, ranks[0], ranks[1], flow->job->graph.edges[flow->edge].nic_node);

	flow->crosses_server = path.crosses_server;
	flow->nic_node = path.nic_node;
	weir_rank_path_ends(lab, path, ranks);
	if (path.on_wire && weir_job_is_in_network(spec)) {
		flow->tree_end = find_tree_end(flow);
		ranks[0] = ranks[1] = flow->tree_end->rank;
	} else if (path.on_wire && flow->channel % 2 != 0) {
		weir_rank_path_change_plane(lab, ranks);
	}
	return path.on_wire;
}

uint64_t weir_flow_reorder_bytes(struct weir_job_flow *flow)
{
	const struct weir_job *job = flow->job;
	struct weir_rank ranks[2] = {job->graph.edges[flow->edge].from,
				     job->graph.edges[flow->edge].to};
	struct weir_connection connection = {.transport = &job->spec->transport};
	uint64_t bytes = 0;

	if (!choose_path(flow, ranks) || flow->tree_end != NULL)
		return 0;
	connection.most_frames = survey(flow, &bytes).frames;
	return (uint64_t)weir_connection_reorder_slots(&connection) *
	       job->transport->slot_bytes(connection.transport);
}

/* Both sides are weir's, so each can learn the other's identity without a connection manager. */
static int connect_own_hosts(struct weir_job_flow *flow, const struct weir_connection *connection)
{
	const struct weir_transport_ops *transport = flow->job->transport;
	struct weir_qp_identity identities[2];

	for (unsigned int side = 0; side < 2; side++) {
		flow->ends[side] = transport->open(connection, side, &identities[side]);
		if (flow->ends[side] == NULL)
			return -ENOMEM;
	}
	if (connection->transport->connect == WEIR_CONNECT_CM)
		return weir_handshake_create(flow, connection, identities);
	for (unsigned int side = 0; side < 2; side++)
		transport->connect(flow->ends[side], &identities[!side]);
	return 0;
}

static int join_tree(struct weir_job_flow *flow, const struct weir_connection *connection)
{
	const struct weir_workload *workload = flow->job->workload;
	const struct weir_trees *trees = collective_of(flow)->collective.layout.trees;

	flow->ends[0] = weir_reduction_open(&(struct weir_reduction_options){
		.connection = connection,
		.end = flow->tree_end,
		.job_id = workload->options.first_job_id + (uint32_t)(flow->job - workload->jobs),
		.place = (uint32_t)((flow->tree_end - trees->ends) % trees->ends_per_tree),
		.rank_count = trees->ends_per_tree,
	});
	return flow->ends[0] != NULL ? 0 : -ENOMEM;
}

static int connect_messages(struct weir_job_flow *flow, struct weir_rng *rng)
{
	struct weir_job *job = flow->job;
	const uint32_t first_psn = job->spec->transport.first_psn;
	struct weir_rank ranks[2] = {job->graph.edges[flow->edge].from,
				     job->graph.edges[flow->edge].to};
	const bool on_wire = choose_path(flow, ranks);
	const struct survey most = survey(flow, on_wire ? &job->offered_bytes : &job->local_bytes);
	const struct place places[2] = {place_end(flow, ranks[0].node, true),
					place_end(flow, ranks[1].node, false)};
	struct weir_connection connection = {
		.transport = &job->spec->transport,
		.priority = job->spec->priority,
		.dscp = job->spec->dscp,
		.reads = job->spec->messages.verb == WEIR_VERB_READ,
		.most_frames = most.frames,
		.observer = &weir_messages_observer,
		.context = flow,
	};

	flow->worker = places[connection.reads].worker;
	if ((!on_wire || flow->crosses_server) &&
	    weir_timers_reserve(&job->workload->workers[flow->worker].timers, 1) != 0)
		return -ENOMEM;
	if (!on_wire)
		return weir_copies_init(flow, most.messages);
	for (unsigned int side = 0; side < 2; side++) {
		connection.sides[side] = (struct weir_connection_side){
			.host = places[side].host,
			.rank = ranks[side],
			.depth = side == connection.reads
					 ? (uint32_t)RTE_MIN(most.messages, (uint64_t)MAX_DEPTH)
					 : 0,
			.first_psn = first_psn != WEIR_PSN_RANDOM
					     ? first_psn
					     : weir_rng_next(rng) & WEIR_PSN_MASK,
			.traffic = places[side].traffic,
		};
		if (connection.transport->marks.are_given)
			connection.sides[side].first_psn =
				connection.transport->marks.sides[side].first_psn;
	}
	if (flow->tree_end != NULL)
		return join_tree(flow, &connection);
	if (weir_workload_has_peer(job->workload, ranks[0].node) ||
	    weir_workload_has_peer(job->workload, ranks[1].node))
		return weir_peer_flow_connect(
			flow, &connection, most.all_messages,
			(uint32_t)RTE_MIN(most.step_bytes, job->spec->messages.message_bytes));
	return connect_own_hosts(flow, &connection);
}

int weir_flow_connect(struct weir_job_flow *flow, struct weir_rng *rng)
{
	const struct weir_job *job = flow->job;
	const struct weir_edge *edge = &job->graph.edges[flow->edge];
	struct weir_stream_trace *traces = job->workload->options.traces;

	if (weir_graph_has_steps(&job->graph))
		return connect_messages(flow, rng);

	const struct place from = place_end(flow, edge->from.node, true);

	flow->worker = from.worker;
	if (job->spec->pattern == WEIR_PATTERN_PAUSE_STORM) {
		flow->ends[0] = weir_storm_create(from.host, job->spec, weir_flow_finished, flow);
		return flow->ends[0] != NULL ? 0 : -ENOMEM;
	}

	const struct place to = place_end(flow, edge->to.node, false);
	const struct weir_stream_options options = {
		.job = job->spec,
		.hosts = {from.host, to.host},
		.endpoints = {edge->from.endpoint, edge->to.endpoint},
		.traffic = {from.traffic, to.traffic},
		.trace = traces != NULL ? &traces[job - job->workload->jobs] : NULL,
		.seed = weir_mix64(job->graph.seed + flow->edge),
		.part = flow->qp_index,
		.parts = job->stream_parts,
		.first_part = (flow - flow->qp_index)->ends[0],
		.finished = weir_flow_finished,
		.context = flow,
	};

	if (job->spec->pattern == WEIR_PATTERN_REPLAY)
		return weir_replay_create(&options, &job->shards[flow->worker].message_ps,
					  flow->ends);
	return weir_stream_create(&options, flow->ends);
}
