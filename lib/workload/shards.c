/* SPDX-License-Identifier: BSD-3-Clause */
/* Divides the jobs' flows among the shards of hosts that run on several workers. */
#include "host/shards.h"
#include "port/shards.h"
#include "workload/state.h"

static bool has_node(const struct weir_ranks *ranks, uint32_t node)
{
	for (uint32_t i = 0; i < ranks->count; i++) {
		if (ranks->at[i].node == node)
			return true;
	}
	return false;
}

/* Whether the host sends anything in the job's class, be it only ACKs, or gets raw frames. */
static bool sends_in(const struct weir_job_spec *job, uint32_t node)
{
	return job->pattern != WEIR_PATTERN_PAUSE_STORM &&
	       (has_node(&job->from, node) ||
		((job->pattern != WEIR_PATTERN_STREAM || job->stream.headers != NULL) &&
		 has_node(&job->to, node)));
}

const char *weir_workload_why_undivided(const struct weir_lab *lab,
					const struct weir_profile *profile, uint32_t node)
{
	const struct weir_host_spec *host = &lab->nodes[node].host;
	unsigned int priorities = 0;

	if (host->server_size > 1 || host->second_plane_node != 0 || host->is_second_plane)
		return "it shares a server with other hosts";
	if (lab->nodes[node].port_count > 1)
		return "it is a member of a LAG";
	for (uint32_t i = 0; i < profile->job_count; i++) {
		const struct weir_job_spec *job = &profile->jobs[i];

		if (!sends_in(job, node))
			continue;
		if (job->pattern == WEIR_PATTERN_REPLAY)
			return "it takes part in a replay";
		if (job->program != NULL)
			return "each of its ranks runs a graph of its own";
		if (job->pattern < WEIR_PATTERN_STREAM &&
		    job->transport.protocol == WEIR_PROTOCOL_UET)
			return "it takes part in a UET job";
		if (job->stream.headers != NULL)
			return "it takes part in a raw stream";
		priorities |= 1U << job->priority;
	}
	/* Each shard has its own scheduler, so none could weigh its classes against another's. */
	return __builtin_popcount(priorities) > 1 ? "it sends in several classes" : NULL;
}

unsigned int weir_workload_worker_of(const struct weir_workload *workload, struct weir_host *shard)
{
	const struct weir_port *port = weir_host_port(shard);

	return port->attachment.shard > 0 ? port->attachment.worker
					  : workload->options.workers[port->spec->node];
}

void weir_workload_list_host(struct weir_workload *workload, struct weir_host *host)
{
	for (struct weir_host *shard = host; shard != NULL; shard = weir_host_next_shard(shard))
		g_ptr_array_add(workload->workers[weir_workload_worker_of(workload, shard)].hosts,
				shard);
}

/* Whether no step of the job waits for another edge, so that its flows share no signal. */
static bool has_independent_flows(const struct weir_job *job)
{
	switch (job->spec->pattern) {
	case WEIR_PATTERN_INCAST:
	case WEIR_PATTERN_MICROBURST:
	case WEIR_PATTERN_PERMUTATION:
	case WEIR_PATTERN_GATHER:
	case WEIR_PATTERN_SCATTER:
	case WEIR_PATTERN_CHECKPOINT:
	case WEIR_PATTERN_BACKGROUND:
	case WEIR_PATTERN_STREAM:
		return true;
	case WEIR_PATTERN_MATRIX:
		return job->graph.gate_count == 0;
	case WEIR_PATTERN_ALL_TO_ALL:
		return !job->spec->collective.pairwise;
	default:
		return false;
	}
}

/*
 * A host serves its senders round robin, so a stream in two parts would get twice the share of
 * another. It is split only if its hosts send nothing else.
 */
static uint32_t stream_parts(const struct weir_job *job, const struct weir_profile *profile)
{
	const struct weir_workload *workload = job->workload;
	const struct weir_stream_spec *stream = &job->spec->stream;
	bool is_sender[WEIR_MAX_NODES] = {false};
	uint32_t parts = stream->frames == 0 || stream->frames >= stream->flows ? stream->flows : 1;

	/* The order of its sizes, fields and bursts is that of one sender. */
	if (stream->sizes != NULL || stream->field_count > 0 || stream->burst_frames != 0)
		return 1;
	for (uint32_t i = 0; i < job->graph.edge_count && parts > 1; i++) {
		const uint32_t node = job->graph.edges[i].from.node;
		struct weir_port *port = weir_host_port(workload->options.hosts[node]);

		if (is_sender[node] ||
		    weir_stream_rate_bps(stream, port->spec) / stream->flows < WEIR_PACER_MIN_BPS)
			return 1;
		is_sender[node] = true;
		for (uint32_t other = 0; other < profile->job_count; other++) {
			if (&profile->jobs[other] != job->spec &&
			    sends_in(&profile->jobs[other], node))
				return 1;
		}
		parts = RTE_MIN(parts, weir_port_shard_count(port));
	}
	return parts;
}

void weir_job_plan_shards(struct weir_job *job)
{
	job->has_independent_flows = has_independent_flows(job);
	job->stream_parts = job->spec->pattern == WEIR_PATTERN_STREAM
				    ? stream_parts(job, job->workload->profile)
				    : 1;
}

struct weir_host *weir_flow_choose_shard(const struct weir_job_flow *flow, uint32_t node,
					 bool sends)
{
	struct weir_host *host = flow->job->workload->options.hosts[node];

	if (host == NULL)
		return NULL;
	/* A host's PDCs share one endpoint, and a packet with SYN names no shard. */
	if (flow->job->transport == &weir_uet_transport && weir_graph_has_steps(&flow->job->graph))
		return host;
	/* A step waits only for edges of its own channel, and each signal must have one worker. */
	return flow->job->has_independent_flows ? weir_host_deal_shard(host, sends)
						: weir_host_shard(host, flow->channel);
}
