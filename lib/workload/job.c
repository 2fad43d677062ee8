/* SPDX-License-Identifier: BSD-3-Clause */
/* One job: its flows, and the barrier between its iterations. */
#include <glib.h>

#include "base/alloc.h"
#include "spec/rank_path.h"
#include "workload/state.h"

void weir_job_release(struct weir_job *job, uint64_t start_ps)
{
	job->start_ps = start_ps;
	atomic_store(&job->open_flows, job->own_flow_count);
	atomic_fetch_add(&job->released, 1);
	if (job->own_flow_count == 0)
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

	const uint32_t open_jobs = atomic_fetch_sub(&job->workload->open_jobs, 1);

	WEIR_ASSERT(open_jobs > 0);
	if (open_jobs == 1)
		weir_workload_stop(job->workload);
}

void weir_flow_failed(void *context, const char *why, uint64_t now_ps)
{
	struct weir_job_flow *flow = context;

	if (flow->job->workload->options.distributed)
		weir_job_note_failure(flow, why, now_ps);
	else
		weir_job_end(flow->job, flow, why, now_ps);
}

void weir_job_end_iteration(struct weir_job *job, uint64_t now_ps, uint64_t soonest_ps)
{
	WEIR_ASSERT(job->iterations / job->graph.iterations < job->graph.phases);
	job->phase_ps[job->iterations / job->graph.iterations] +=
		weir_time_before(now_ps, job->start_ps);
	if (++job->iterations / job->graph.iterations == job->graph.phases)
		weir_job_end(job, NULL, NULL, now_ps);
	else
		weir_job_release(job, RTE_MAX(now_ps + job->spec->messages.gap_ps, soonest_ps));
}

void weir_flow_finished(void *context, uint64_t now_ps)
{
	struct weir_job_flow *flow = context;
	struct weir_job *job = flow->job;

	/*
	 * What completes during the drain, after the job was stopped, does not count as finished.
	 */
	if (job->shards[flow->worker].is_stopped)
		return;
	flow->busy_ps += weir_time_before(now_ps, flow->began_ps);
	flow->lag_ps += weir_time_before(now_ps, job->shards[flow->worker].start_ps);
	flow->began_ps = WEIR_NEVER;

	const uint32_t open_flows = atomic_fetch_sub(&job->open_flows, 1);

	WEIR_DEBUG_ASSERT(open_flows > 0);
	if (open_flows != 1)
		return;
	if (job->workload->options.distributed)
		weir_job_note_finished(job, now_ps);
	else
		weir_job_end_iteration(job, now_ps, 0);
}

void weir_job_poll(struct weir_job *job, unsigned int worker, uint64_t now_ps)
{
	struct weir_job_shard *shard = &job->shards[worker];
	uint64_t *late_ps = &job->workload->workers[worker].late_ps;
	uint32_t released = atomic_load(&job->released);

	/* A worker that drives no flow may still receive. */
	if (shard->traffic.steady_from_ps == WEIR_NEVER && released > 0)
		shard->traffic.steady_from_ps = job->first_start_ps + job->spec->warmup_ps;
	if (shard->begun == released || !shard->drives || shard->is_stopped)
		return;
	/* Safe to read: no other iteration can be released until our flows have finished. */
	shard->start_ps = job->start_ps;
	shard->begun = released;
	*late_ps = RTE_MAX(*late_ps, weir_time_before(now_ps, shard->start_ps));
	for (uint32_t i = 0; i < job->flow_count; i++) {
		struct weir_job_flow *flow = &job->flows[i];

		if (flow->worker != worker)
			continue;
		if (weir_graph_has_steps(&job->graph)) {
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

static int allocate(struct weir_job *job)
{
	const struct weir_graph *graph = &job->graph;
	const bool has_steps = weir_graph_has_steps(graph);

	job->channels = has_steps ? job->spec->messages.channels * planes(job) : 1;
	job->qps = has_steps ? job->spec->messages.qps : 1;

	const uint64_t channel_edges = (uint64_t)graph->edge_count * job->channels;

	if (channel_edges * job->qps > UINT32_MAX)
		return -ENOMEM;
	job->flows = calloc(channel_edges * job->qps, sizeof(*job->flows));
	job->channel_edges = calloc(channel_edges, sizeof(*job->channel_edges));
	job->gates = calloc((size_t)graph->gate_count * job->channels + 1, sizeof(*job->gates));
	job->phase_ps = g_new0(uint64_t, graph->phases);
	job->shards = weir_new_lines(job->workload->shard_count, sizeof(*job->shards));
	if (job->flows == NULL || job->channel_edges == NULL || job->gates == NULL)
		return -ENOMEM;
	job->flow_count = (uint32_t)(channel_edges * job->qps);
	for (unsigned int w = 0; job->spec->warmup_ps > 0 && w < job->workload->shard_count; w++)
		job->shards[w].traffic.steady_from_ps = WEIR_NEVER;
	return 0;
}

static int connect_flows(struct weir_job *job, struct weir_rng *rng)
{
	for (uint32_t i = 0; i < job->flow_count; i++) {
		struct weir_job_flow *flow = &job->flows[i];

		*flow = (struct weir_job_flow){
			.job = job,
			.edge = i / job->qps / job->channels,
			.channel = i / job->qps % job->channels,
			.qp_index = i % job->qps,
			.step_start_ps = WEIR_NEVER,
			.began_ps = WEIR_NEVER,
		};
		if (weir_flow_connect(flow, rng) != 0)
			return -ENOMEM;
		job->shards[flow->worker].drives = true;
		job->own_flow_count += flow->worker < job->workload->options.worker_count;
	}
	return 0;
}

int weir_job_init(struct weir_job *job, struct weir_workload *workload,
		  const struct weir_job_spec *spec, uint64_t seed, struct weir_error *err)
{
	struct weir_rng rng = {seed};

	job->workload = workload;
	job->spec = spec;
	job->transport = &weir_rc_transport;
	if (weir_graph_build(&job->graph, workload->lab, spec, weir_rng_next(&rng)) != 0)
		return WEIR_NO_MEMORY(err);
	if (job->graph.edge_count == 0)
		return WEIR_FAIL(err, EINVAL, "job %s has nothing to send with this seed",
				 spec->name);
	if (job->graph.gate_count > 0 && workload->shard_count > 1)
		return WEIR_FAIL(err, EINVAL, "job %s has triggers, which work only with one %s",
				 spec->name, workload->options.distributed ? "process" : "worker");
	if (allocate(job) != 0 || connect_flows(job, &rng) != 0)
		return WEIR_FAIL(err, ENOMEM, "out of memory for the queue pairs of job %s",
				 spec->name);
	return 0;
}

void weir_job_for_each_end(const struct weir_job *job, unsigned int worker,
			   void (*act)(struct weir_flow_end *end))
{
	const unsigned int *workers = job->workload->options.workers;

	for (uint32_t i = 0; i < job->flow_count; i++) {
		for (unsigned int side = 0; side < 2; side++) {
			struct weir_flow_end *end = job->flows[i].ends[side];

			if (end != NULL && workers[weir_host_port(end->host)->spec->node] == worker)
				act(end);
		}
	}
}

void weir_job_free_flows(struct weir_job *job)
{
	for (uint32_t i = 0; i < job->flow_count; i++) {
		weir_flow_end_free(job->flows[i].ends[0]);
		weir_flow_end_free(job->flows[i].ends[1]);
		free(job->flows[i].copies);
	}
	free(job->flows);
	job->flows = NULL;
	job->flow_count = 0;
}

void weir_job_free(struct weir_job *job)
{
	weir_graph_free(&job->graph);
	free(job->channel_edges);
	free(job->gates);
	free(job->phase_ps);
	free(job->shards);
	free(job->sync_state.elsewhere);
}
