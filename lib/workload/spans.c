/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "base/array.h"
#include "base/macros.h"
#include "program/program.h"
#include "workload/state.h"

#define MAX_NAME_BYTES 1024
#define SPANS_OF_SAMPLED_RANK 16384

/* An odd stride does not keep meeting the same place in groups whose sizes are powers of two. */
uint32_t weir_sample_stride(const struct weir_job_spec *job)
{
	return WEIR_DIV_CEIL(job->from.count, WEIR_SAMPLED_RANKS) | 1;
}

/* A worker's share of the job's spans. All workers together have `tasks`. */
static uint64_t span_capacity(const struct weir_job *job, unsigned int worker, uint64_t tasks)
{
	const uint64_t own = job->shards[worker].task_count;
	const uint64_t share = WEIR_MAX_SPANS * own / tasks;

	/* A flow has at most two in an iteration: its rank computes, and it sends. */
	if (job->program == NULL)
		return RTE_MIN(share, 2 * own * job->graph.phases * job->graph.iterations);
	return job->workload->options.keeps_spans
		       ? share
		       : SPANS_OF_SAMPLED_RANK * weir_program_sampled_ranks(job, worker);
}

int weir_job_keep_spans(struct weir_job *job)
{
	const struct weir_workload_options *options = &job->workload->options;
	const bool computes = job->program != NULL || job->spec->training.compute_ps > 0;
	uint64_t tasks = 0;

	if (!options->keeps_spans && !(options->samples_spans && computes))
		return 0;
	for (unsigned int w = 0; w < options->worker_count; w++)
		tasks += job->shards[w].task_count;
	for (unsigned int w = 0; tasks > 0 && w < options->worker_count; w++) {
		struct weir_spans *spans = &job->shards[w].spans;

		spans->rank_stride = options->keeps_spans ? 1 : weir_sample_stride(job->spec);
		spans->capacity = (uint32_t)span_capacity(job, w, tasks);
		spans->at = calloc((size_t)spans->capacity + 1, sizeof(*spans->at));
		if (spans->at == NULL)
			return -ENOMEM;
	}
	return 0;
}

const struct weir_communicator *weir_track_communicator(const struct weir_job_spec *job,
							uint32_t track)
{
	return job->program != NULL && track != WEIR_COMPUTE_TRACK
		       ? &job->program->communicators[track - 1]
		       : NULL;
}

const char *weir_track_activity(const struct weir_job_spec *job, uint32_t track)
{
	const struct weir_communicator *communicator = weir_track_communicator(job, track);

	if (track == WEIR_COMPUTE_TRACK)
		return "compute";
	return weir_pattern_name(communicator != NULL ? communicator->pattern : job->pattern);
}

void weir_flow_add_spans(const struct weir_job_flow *flow, uint64_t now_ps)
{
	const struct weir_job *job = flow->job;
	struct weir_job_shard *shard = &job->shards[flow->worker];
	const uint32_t iteration = shard->begun - 1, rank = job->graph.edges[flow->edge].sender;
	const uint64_t compute_ps = job->graph.bare_step != NULL
					    ? weir_graph_compute_ps(&job->graph, rank, iteration)
					    : 0;
	struct weir_span span = {.start_ps = shard->start_ps,
				 .end_ps = shard->start_ps + compute_ps,
				 .tag = iteration,
				 .rank = rank};

	/* The responses of an RPC begin at ranks that are not in `from`. */
	if (rank >= job->spec->from.count ||
	    memcmp(&job->spec->from.at[rank], &job->graph.edges[flow->edge].from,
		   sizeof(struct weir_rank)) != 0)
		return;
	if (compute_ps > 0)
		weir_spans_add(&shard->spans, &span);
	span.track = 1;
	span.start_ps = span.end_ps;
	span.end_ps = RTE_MAX(now_ps, span.start_ps);
	span.bytes = weir_job_is_collective(job->spec)
			     ? job->graph.sizes_bytes[iteration / job->graph.iterations]
			     : 0;
	weir_spans_add(&shard->spans, &span);
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_spans(const void *left, const void *right)
{
	const struct weir_span *a = left, *b = right;
	int order = compare_numbers(a->rank, b->rank) ?: compare_numbers(a->track, b->track);

	order = order ?: compare_numbers(a->start_ps, b->start_ps);
	return order ?: compare_numbers(a->end_ps, b->end_ps) ?: compare_numbers(a->tag, b->tag);
}

/* Of a rank's flows in one iteration, keeps the one that ended last. */
static void merge_flows(struct weir_spans *spans)
{
	uint32_t kept = 0;

	for (const struct weir_span *span = spans->at; span < spans->at + spans->count; span++) {
		const struct weir_span *next = span + 1;

		if (next == spans->at + spans->count || next->rank != span->rank ||
		    next->track != span->track || next->tag != span->tag)
			spans->at[kept++] = *span;
	}
	spans->count = kept;
}

struct weir_spans weir_workload_spans(const struct weir_workload *workload, uint32_t index)
{
	const struct weir_job *job = &workload->jobs[index];
	struct weir_spans all = {0};

	for (unsigned int w = 0; w < workload->shard_count; w++) {
		const struct weir_spans *own = &job->shards[w].spans;

		for (uint32_t i = 0; i < own->count; i++)
			WEIR_APPEND(all.at, all.count, own->at[i]);
		all.lost += own->lost;
	}
	if (all.count == 0)
		return all;
	qsort(all.at, all.count, sizeof(*all.at), compare_spans);
	if (job->program == NULL)
		merge_flows(&all);
	return all;
}

/* A span is followed by its name, which ends with a zero. */
void weir_job_export_spans(const struct weir_job *job, FILE *out)
{
	const struct weir_spans spans =
		weir_workload_spans(job->workload, (uint32_t)(job - job->workload->jobs));
	const uint64_t head[] = {spans.count, spans.lost};

	fwrite(head, sizeof(head), 1, out);
	for (uint32_t i = 0; i < spans.count; i++) {
		fwrite(&spans.at[i], sizeof(spans.at[i]), 1, out);
		fprintf(out, "%.*s%c", MAX_NAME_BYTES, spans.at[i].name ?: "", '\0');
	}
	g_free(spans.at);
}

int weir_job_import_spans(struct weir_job *job, FILE *in)
{
	struct weir_spans *spans = &job->shards[job->workload->options.worker_count].spans;
	g_autofree char *name = NULL;
	size_t name_bytes = 0;
	uint64_t head[2];

	if (fread(head, sizeof(head), 1, in) != 1)
		return -EPROTO;
	spans->lost += head[1];
	for (uint64_t i = 0; i < head[0]; i++) {
		struct weir_span span;

		if (fread(&span, sizeof(span), 1, in) != 1 ||
		    getdelim(&name, &name_bytes, '\0', in) < 0)
			return -EPROTO;
		span.name = name[0] != '\0' ? g_intern_string(name) : NULL;
		WEIR_APPEND(spans->at, spans->count, span);
	}
	return 0;
}
