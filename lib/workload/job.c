/* SPDX-License-Identifier: BSD-3-Clause */
/* One job: its flows, and the barrier between its iterations. */
#include "base/alloc.h"
#include "workload/state.h"

void weir_job_release(struct weir_job *job, uint64_t start_ps)
{
	job->start_ps = start_ps;
	atomic_store(&job->open_flows, job->flow_count);
	atomic_fetch_add(&job->released, 1);
	weir_workload_announce(job->workload);
}

static void end(struct weir_job *job, const struct weir_flow *failed_flow, const char *why,
		uint64_t now_ps)
{
	if (atomic_exchange(&job->ended, true))
		return;
	job->end_ps = now_ps;
	job->failed_flow = failed_flow;
	job->failure = why;
	if (atomic_fetch_sub(&job->workload->open_jobs, 1) == 1)
		weir_workload_stop(job->workload);
}

void weir_flow_failed(void *context, const char *why, uint64_t now_ps)
{
	struct weir_flow *flow = context;

	end(flow->job, flow, why, now_ps);
}

void weir_flow_finished(void *context, uint64_t now_ps)
{
	struct weir_flow *flow = context;
	struct weir_job *job = flow->job;

	/* What completes while a stopped run drains was not done in time. */
	if (job->workload->workers[flow->worker].stopped_ps != WEIR_NEVER)
		return;
	flow->iterations++;
	flow->busy_ps += weir_time_before(now_ps, job->shares[flow->worker].start_ps);
	if (atomic_fetch_sub(&job->open_flows, 1) != 1)
		return;
	job->busy_ps += weir_time_before(now_ps, job->start_ps);
	if (++job->iterations == job->graph.iterations)
		end(job, NULL, NULL, now_ps);
	else
		weir_job_release(job, now_ps + job->spec->messages.gap_ps);
}

void weir_job_poll(struct weir_job *job, unsigned int worker, uint64_t now_ps)
{
	struct weir_job_share *share = &job->shares[worker];
	uint32_t released = atomic_load(&job->released);

	if (share->begun == released || !share->drives)
		return;
	/* This cannot change under us: the iteration needs our flows in order to end. */
	share->start_ps = job->start_ps;
	share->begun = released;
	for (uint32_t i = 0; i < job->flow_count; i++) {
		struct weir_flow *flow = &job->flows[i];

		if (flow->worker != worker)
			continue;
		if (flow->stream != NULL)
			weir_stream_start(flow->stream, share->start_ps, now_ps);
		else if (flow->storm != NULL)
			weir_storm_start(flow->storm, share->start_ps, now_ps);
		else
			weir_messages_advance(flow, now_ps);
	}
}

static int connect_flow(struct weir_flow *flow, struct weir_rng *rng)
{
	const struct weir_job *job = flow->job;
	const struct weir_edge *edge = &job->graph.edges[flow->edge];
	struct weir_host *const *hosts = job->workload->options.hosts;

	if (job->graph.steps > 0)
		return weir_messages_connect(flow, rng);
	flow->worker = job->workload->options.workers[edge->from.node];
	if (job->spec->pattern == WEIR_PATTERN_PAUSE_STORM) {
		flow->storm = weir_storm_create(hosts[edge->from.node], job->spec,
						weir_flow_finished, flow);
		return flow->storm != NULL ? 0 : -ENOMEM;
	}
	flow->stream = weir_stream_create(&(struct weir_stream_options){
		.job = job->spec,
		.hosts = {hosts[edge->from.node], hosts[edge->to.node]},
		.endpoints = {edge->from.endpoint, edge->to.endpoint},
		.traffic = {weir_job_traffic(job, edge->from), weir_job_traffic(job, edge->to)},
		.finished = weir_flow_finished,
		.context = flow,
	});
	return flow->stream != NULL ? 0 : -ENOMEM;
}

int weir_job_init(struct weir_job *job, struct weir_workload *workload,
		  const struct weir_job_spec *spec, uint64_t seed)
{
	struct weir_rng rng = {seed};

	job->workload = workload;
	job->spec = spec;
	if (weir_graph_build(&job->graph, spec, weir_rng_next(&rng)) != 0)
		return -ENOMEM;

	const uint32_t channels = job->graph.steps > 0 ? spec->messages.qps : 1;
	const uint64_t flow_count = (uint64_t)job->graph.edge_count * channels;

	job->flows = flow_count <= UINT32_MAX ? calloc(flow_count, sizeof(*job->flows)) : NULL;
	job->shares = weir_alloc_lines(workload->options.worker_count, sizeof(*job->shares));
	if (job->flows == NULL || job->shares == NULL)
		return -ENOMEM;
	for (; job->flow_count < flow_count; job->flow_count++) {
		struct weir_flow *flow = &job->flows[job->flow_count];
		uint32_t input = job->graph.edges[job->flow_count / channels].input;

		flow->job = job;
		flow->edge = job->flow_count / channels;
		flow->channel = job->flow_count % channels;
		if (input != WEIR_NO_EDGE) {
			flow->input = &job->flows[(size_t)input * channels + flow->channel];
			flow->input->output = flow;
		}
		if (connect_flow(flow, &rng) != 0)
			return -ENOMEM;
		job->shares[flow->worker].drives = true;
	}
	return 0;
}

void weir_job_free(struct weir_job *job)
{
	weir_graph_free(&job->graph);
	free(job->flows);
	free(job->shares);
}
