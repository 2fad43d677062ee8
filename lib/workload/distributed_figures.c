/* SPDX-License-Identifier: BSD-3-Clause */
/* Exports one process's measurements of a distributed workload, and imports them in another. */
#include <stdlib.h>

#include "spec/telemetry.h"
#include "workload/state.h"
#include "workload/timeline.h"

/* One flow's measurements. A job's list ends with a record whose `flow` is WEIR_NO_FLOW. */
struct record {
	uint64_t flow;
	uint64_t began_ps;
	struct weir_flow_figures figures;
};

/* The length of each shard's `hops`. */
static uint32_t hop_count(const struct weir_job *job)
{
	return job->spec->transport.has_telemetry ? weir_lab_switch_ports(job->workload->lab) : 0;
}

static void export_job(const struct weir_job *job, uint64_t stopped_ps, FILE *out)
{
	const unsigned int workers = job->workload->options.worker_count;

	for (unsigned int w = 0; w < workers; w++) {
		fwrite(&job->shards[w].traffic, sizeof(job->shards[w].traffic), 1, out);
		fwrite(&job->shards[w].message_ps, sizeof(job->shards[w].message_ps), 1, out);
		if (hop_count(job) > 0)
			fwrite(job->shards[w].traffic.hops, sizeof(struct weir_hop_sums),
			       hop_count(job), out);
	}
	if (job->program != NULL)
		weir_program_export(job, out);
	weir_job_export_spans(job, out);
	for (uint32_t i = 0; i < job->flow_count; i++) {
		const struct weir_job_flow *flow = &job->flows[i];
		const struct record record = {i, flow->began_ps,
					      weir_flow_figures(flow, stopped_ps)};

		if (flow->worker < workers || record.figures.delivered_bytes > 0 ||
		    record.figures.paused_ps > 0)
			fwrite(&record, sizeof(record), 1, out);
	}
	fwrite(&(struct record){.flow = WEIR_NO_FLOW}, sizeof(struct record), 1, out);
}

void weir_workload_export(const struct weir_workload *workload, FILE *out)
{
	const uint64_t stopped_ps = weir_workload_stopped_ps(workload);
	const uint64_t head[] = {workload->options.worker_count, stopped_ps};

	fwrite(head, sizeof(head), 1, out);
	for (uint32_t i = 0; i < workload->job_count; i++)
		export_job(&workload->jobs[i], stopped_ps, out);
	weir_timeline_export(workload->timeline, out);
}

static int import_shards(struct weir_job_shard *sum, uint64_t workers, uint32_t hops, FILE *in)
{
	struct weir_traffic traffic;
	struct weir_hop_sums hop;
	struct weir_histogram message_ps;

	for (uint64_t w = 0; w < workers; w++) {
		if (fread(&traffic, sizeof(traffic), 1, in) != 1 ||
		    fread(&message_ps, sizeof(message_ps), 1, in) != 1)
			return -EPROTO;
		weir_traffic_add(&sum->traffic, &traffic);
		weir_histogram_merge(&sum->message_ps, &message_ps);
		for (uint32_t port = 0; port < hops; port++) {
			if (fread(&hop, sizeof(hop), 1, in) != 1)
				return -EPROTO;
			weir_hop_sums_add(&sum->traffic.hops[port], &hop);
		}
	}
	return 0;
}

static void add_figures(struct weir_flow_figures *sum, const struct weir_flow_figures *part)
{
	sum->busy_ps += part->busy_ps;
	sum->compute_ps += part->compute_ps;
	sum->lag_ps += part->lag_ps;
	sum->paused_ps += part->paused_ps;
	sum->delivered_bytes += part->delivered_bytes;
	sum->sent_wire_bytes += part->sent_wire_bytes;
	sum->shortfall_ps += part->shortfall_ps;
	if (part->storm.frames > 0)
		sum->storm = part->storm;
}

static int import_job(struct weir_job *job, uint64_t workers, FILE *in)
{
	struct weir_job_shard *shard = &job->shards[job->workload->options.worker_count];
	struct weir_job_sync_state *sync_state = &job->sync_state;
	struct record record;
	int rc = import_shards(shard, workers, hop_count(job), in);

	if (rc == 0 && job->program != NULL)
		rc = weir_program_import(job, in);
	rc = rc ?: weir_job_import_spans(job, in);
	if (rc != 0)
		return rc;
	if (sync_state->elsewhere == NULL)
		sync_state->elsewhere =
			calloc((size_t)job->flow_count + 1, sizeof(*sync_state->elsewhere));
	if (sync_state->elsewhere == NULL)
		return -ENOMEM;
	shard->start_ps = job->start_ps;
	while (fread(&record, sizeof(record), 1, in) == 1) {
		if (record.flow >= job->flow_count)
			return record.flow == WEIR_NO_FLOW ? 0 : -EPROTO;

		struct weir_job_flow *flow = &job->flows[record.flow];

		flow->began_ps = RTE_MIN(flow->began_ps, record.began_ps);
		add_figures(&sync_state->elsewhere[record.flow], &record.figures);
	}
	return -EPROTO;
}

int weir_workload_import(struct weir_workload *workload, FILE *in)
{
	uint64_t *stopped_ps = &workload->workers[workload->options.worker_count].stopped_ps;
	uint64_t head[2];
	int rc = 0;

	if (fread(head, sizeof(head), 1, in) != 1)
		return -EPROTO;
	if (*stopped_ps == WEIR_NEVER || head[1] > *stopped_ps)
		*stopped_ps = head[1];
	for (uint32_t i = 0; rc == 0 && i < workload->job_count; i++)
		rc = import_job(&workload->jobs[i], head[0], in);
	return rc ?: weir_timeline_import(workload->timeline, in);
}
