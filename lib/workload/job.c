/* SPDX-License-Identifier: BSD-3-Clause */
/* One job: its flows, and its iterations. */
#include <glib.h>

#include "base/alloc.h"
#include "host/bond.h"
#include "host/state.h"
#include "os/memory.h"
#include "spec/rank_path.h"
#include "spec/telemetry.h"
#include "workload/state.h"

#define TRIFLING_BYTES (64 << 20)

void weir_job_release(struct weir_job *job, uint64_t start_ps)
{
	job->start_ps = start_ps;
	atomic_store(&job->open_workers, job->driving_workers);
	atomic_fetch_add(&job->released, 1);
	if (job->driving_workers == 0)
		weir_job_note_finished(job, 0);
	weir_workload_wake_workers(job->workload);
}

void weir_job_end(struct weir_job *job, const struct weir_job_flow *failed_flow, const char *why,
		  uint64_t now_ps)
{
	if (atomic_exchange(&job->ended, true))
		return;
	job->end_ps = now_ps;
	job->failed_flow = failed_flow;
	job->failure = why;
	weir_job_free_followers(job);
	weir_workload_count_ended(job->workload);
}

void weir_job_end_iteration(struct weir_job *job, uint64_t now_ps, uint64_t soonest_ps)
{
	WEIR_ASSERT(job->iterations / job->graph.iterations < job->graph.phases);
	job->phase_ps[job->iterations / job->graph.iterations] +=
		weir_time_before(now_ps, job->start_ps);
	job->soonest_ps = soonest_ps;
	if (++job->iterations / job->graph.iterations == job->graph.phases)
		weir_job_end(job, NULL, NULL, now_ps);
	else
		weir_job_release(job, RTE_MAX(now_ps + job->spec->messages.gap_ps, soonest_ps));
}

void *weir_job_alloc_lines(const struct weir_job *job, size_t count, size_t bytes)
{
	return (job->workload->options.live ? weir_alloc_lines : weir_alloc_sparse_lines)(count,
											  bytes);
}

void weir_job_poll(struct weir_job *job, unsigned int worker, uint64_t now_ps)
{
	struct weir_job_shard *shard = &job->shards[worker];
	uint64_t *late_ps = &job->workload->workers[worker].late_ps;
	uint32_t released = atomic_load(&job->released);

	if (unlikely(shard->teardown.flow != NULL))
		weir_job_tell_of_teardown(job, worker, now_ps);
	/* A worker that drives no flow may still receive. */
	if (shard->traffic.steady_from_ps == WEIR_NEVER && released > 0)
		shard->traffic.steady_from_ps = job->first_start_ps + job->spec->warmup_ps;
	if (shard->begun == released || shard->task_count == 0 || shard->is_stopped)
		return;
	/* Safe to read: no other iteration can be released until our flows have finished. */
	shard->start_ps = job->start_ps;
	shard->begun = released;
	*late_ps = RTE_MAX(*late_ps, weir_time_before(now_ps, shard->start_ps));
	shard->open_tasks = shard->task_count;
	if (job->program != NULL) {
		weir_program_start(shard);
		return;
	}
	for (struct weir_job_flow *flow = shard->flows; flow != NULL; flow = flow->next_of_worker) {
		if (weir_graph_has_steps(&job->graph)) {
			flow->released = released;
			weir_messages_advance(flow, now_ps);
			continue;
		}
		flow->began_ps = shard->start_ps;
		flow->ends[0]->ops->start(flow->ends[0], shard->start_ps, now_ps);
	}
}

/* Where a GPU has a port on each of two planes, each channel is doubled, and the two alternate. */
static uint32_t planes(const struct weir_job *job)
{
	for (uint32_t i = 0; i < job->graph.edge_count; i++) {
		struct weir_rank ends[2] = {job->graph.edges[i].from, job->graph.edges[i].to};

		if (weir_rank_path_change_plane(job->workload->lab, ends))
			return 2;
	}
	return 1;
}

/* A shard hears of few of the ports, and the pages of the others are never touched. */
static int allocate_hops(struct weir_job *job)
{
	const size_t ports = weir_lab_switch_ports(job->workload->lab);

	for (unsigned int w = 0; w < job->workload->shard_count; w++) {
		job->shards[w].traffic.hops = calloc(ports + 1, sizeof(struct weir_hop_sums));
		if (job->shards[w].traffic.hops == NULL)
			return -ENOMEM;
	}
	return 0;
}

static int allocate(struct weir_job *job)
{
	const struct weir_graph *graph = &job->graph;
	const bool has_steps = weir_graph_has_steps(graph);

	job->channels = has_steps ? job->spec->messages.channels * planes(job) : 1;
	job->qps = has_steps ? job->spec->messages.qps : job->stream_parts;

	const uint64_t channel_edges = (uint64_t)graph->edge_count * job->channels;

	if (channel_edges * job->qps > UINT32_MAX)
		return -ENOMEM;
	job->flows = calloc(channel_edges * job->qps + 1, sizeof(*job->flows));
	job->channel_edges = calloc(channel_edges + 1, sizeof(*job->channel_edges));
	job->gates = calloc((size_t)graph->gate_count * job->channels + 1, sizeof(*job->gates));
	job->phase_ps = g_new0(uint64_t, graph->phases);
	job->shards = weir_job_alloc_lines(job, job->workload->shard_count, sizeof(*job->shards));
	if (job->shards == NULL || job->flows == NULL || job->channel_edges == NULL ||
	    job->gates == NULL)
		return -ENOMEM;
	job->flow_count = (uint32_t)(channel_edges * job->qps);
	for (unsigned int w = 0; job->spec->warmup_ps > 0 && w < job->workload->shard_count; w++)
		job->shards[w].traffic.steady_from_ps = WEIR_NEVER;
	return job->spec->transport.has_telemetry ? allocate_hops(job) : 0;
}

static void name_flows(struct weir_job *job)
{
	for (uint32_t i = 0; i < job->flow_count; i++)
		job->flows[i] = (struct weir_job_flow){
			.job = job,
			.edge = i / job->qps / job->channels,
			.channel = i / job->qps % job->channels,
			.qp_index = i % job->qps,
			.step_start_ps = WEIR_NEVER,
			.began_ps = WEIR_NEVER,
		};
}

/* These tables can be 40 times the rest of a connection, and their size depends on its messages. */
static int check_reorder_memory(struct weir_job *job, struct weir_error *err)
{
	const struct weir_transport_spec *transport = &job->spec->transport;
	const uint64_t most_slots =
		weir_connection_reorder_slots(&(struct weir_connection){.transport = transport});
	uint64_t bytes = 0;

	if (!weir_graph_has_steps(&job->graph) ||
	    job->flow_count * most_slots * job->transport->slot_bytes(transport) < TRIFLING_BYTES)
		return 0;
	for (uint32_t i = 0; i < job->flow_count; i++)
		bytes += weir_flow_reorder_bytes(&job->flows[i]);
	if (bytes < TRIFLING_BYTES || weir_memory_check(bytes, err) == 0)
		return 0;
	weir_error_prefix(err, "job %s has %u connections with a reorder_window of %u",
			  job->spec->name, job->flow_count, transport->reorder_frames);
	return -ENOMEM;
}

/* Only UET can run out of numbers, since a PDC ID has 16 bits. */
static int check_qpn(const struct weir_job *job, const struct weir_flow_end *end,
		     struct weir_error *err)
{
	if (!weir_graph_has_steps(&job->graph) || end->qpn <= job->transport->last_qpn)
		return 0;
	return WEIR_FAIL(err, EINVAL,
			 "with job %s, %s would have more than %u PDCs and other QPs, which is all "
			 "that UET can number",
			 job->spec->name,
			 job->workload->lab->nodes[weir_host_port(end->host)->spec->node].name,
			 job->transport->last_qpn + 1 - WEIR_FIRST_QPN);
}

static int lack_memory(const struct weir_job *job, struct weir_error *err)
{
	return WEIR_FAIL(err, ENOMEM, "out of memory for the queue pairs of job %s",
			 job->spec->name);
}

static int connect_flows(struct weir_job *job, struct weir_rng *rng, struct weir_error *err)
{
	for (uint32_t i = 0; i < job->flow_count; i++) {
		struct weir_job_flow *flow = &job->flows[i];

		if (weir_flow_connect(flow, rng) != 0)
			return lack_memory(job, err);
		for (unsigned int side = 0; side < 2; side++) {
			if (flow->ends[side] == NULL)
				continue;
			if (check_qpn(job, flow->ends[side], err) != 0)
				return -EINVAL;
			weir_bond_choose_member(flow->ends[side], side == 0);
		}
	}
	return 0;
}

/* Lists, for each worker and in the job's order, its flow ends and the flows that it drives. */
static void list_by_worker(struct weir_job *job)
{
	for (unsigned int w = 0; w < job->workload->shard_count; w++)
		job->shards[w].ends = g_ptr_array_new();
	for (uint32_t i = 0; i < job->flow_count; i++) {
		for (unsigned int side = 0; side < 2; side++) {
			struct weir_flow_end *end = job->flows[i].ends[side];

			if (end == NULL)
				continue;

			const unsigned int worker =
				weir_workload_worker_of(job->workload, end->host);

			g_ptr_array_add(job->shards[worker].ends, end);
		}
	}
	for (uint32_t i = job->flow_count; i-- > 0;) {
		struct weir_job_flow *flow = &job->flows[i];
		struct weir_job_shard *shard = &job->shards[flow->worker];

		flow->next_of_worker = shard->flows;
		shard->flows = flow;
		shard->task_count += job->program == NULL;
	}
}

static int list_tasks(struct weir_job *job, struct weir_error *err)
{
	const struct weir_workload_options *options = &job->workload->options;
	const int rc = job->program != NULL ? weir_program_open_ranks(job, err) : 0;

	for (unsigned int w = 0; w < options->worker_count; w++)
		job->driving_workers += job->shards[w].task_count > 0;
	if (rc == 0 && weir_graph_has_steps(&job->graph) && weir_job_keep_spans(job) != 0)
		return WEIR_NO_MEMORY(err);
	return rc;
}

static int build_graph(struct weir_job *job, uint64_t seed)
{
	return job->spec->program != NULL
		       ? weir_program_build_graph(job, seed)
		       : weir_graph_build(&job->graph, job->workload->lab, job->spec, seed);
}

int weir_job_init(struct weir_job *job, struct weir_workload *workload,
		  const struct weir_job_spec *spec, uint64_t seed, struct weir_error *err)
{
	struct weir_rng rng = {seed};

	job->workload = workload;
	job->spec = spec;
	job->transport = spec->transport.protocol == WEIR_PROTOCOL_UET ? &weir_uet_transport
								       : &weir_rc_transport;
	job->holds = 1 + spec->after_count;
	if (build_graph(job, weir_rng_next(&rng)) != 0)
		return WEIR_NO_MEMORY(err);
	if (job->graph.edge_count == 0 && job->program == NULL)
		return WEIR_FAIL(err, EINVAL, "job %s has nothing to send with this seed",
				 spec->name);
	if (job->graph.gate_count > 0 && workload->shard_count > 1)
		return WEIR_FAIL(err, EINVAL, "job %s has triggers, which work only with one %s",
				 spec->name, workload->options.distributed ? "process" : "worker");
	weir_job_plan_shards(job);
	if (allocate(job) != 0)
		return lack_memory(job, err);
	name_flows(job);

	const int rc = check_reorder_memory(job, err) ?: connect_flows(job, &rng, err);

	if (rc != 0)
		return rc;
	list_by_worker(job);
	return list_tasks(job, err);
}

void weir_job_for_each_end(const struct weir_job *job, unsigned int worker,
			   void (*act)(struct weir_flow_end *end))
{
	const GPtrArray *ends = job->shards[worker].ends;

	for (unsigned int i = 0; i < ends->len; i++)
		act(ends->pdata[i]);
}

void weir_job_free_flows(struct weir_job *job)
{
	for (uint32_t i = 0; i < job->flow_count; i++) {
		weir_flow_end_free(job->flows[i].ends[0]);
		weir_flow_end_free(job->flows[i].ends[1]);
		free(job->flows[i].copies);
		free(job->flows[i].handshake);
	}
	for (unsigned int w = 0; job->shards != NULL && w < job->workload->shard_count; w++) {
		g_clear_pointer(&job->shards[w].ends, g_ptr_array_unref);
		job->shards[w].flows = NULL;
	}
	free(job->flows);
	job->flows = NULL;
	job->flow_count = 0;
}

void weir_job_free(struct weir_job *job)
{
	for (unsigned int w = 0; job->shards != NULL && w < job->workload->shard_count; w++) {
		free(job->shards[w].spans.at);
		free(job->shards[w].traffic.hops);
	}
	weir_program_close(job);
	weir_graph_free(&job->graph);
	free(job->channel_edges);
	free(job->gates);
	free(job->phase_ps);
	free(job->shards);
	free(job->sync_state.elsewhere);
}
