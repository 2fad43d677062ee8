/* SPDX-License-Identifier: BSD-3-Clause */
/* What each rank of a job did and when, for a timeline. Only a run that is asked to keeps these. */
#pragma once

#include "workload/workload.h"

/* Of one job in one process. Those that end later are counted, and not kept. */
#define WEIR_MAX_SPANS (1 << 20)
#define WEIR_COMPUTE_TRACK 0
/* A sample has at most this many of a job's ranks, evenly spaced. */
#define WEIR_SAMPLED_RANKS 32

struct weir_communicator;

struct weir_span {
	uint64_t start_ps;
	uint64_t end_ps;
	uint64_t bytes;
	uint64_t tag; /* a program's own; otherwise the iteration */
	const char *name; /* or NULL */
	uint32_t rank; /* an index into the job's `from` */
	/* 1 + a program's communicator. Any other job has track 1, with a span for each flow. */
	uint32_t track;
};

struct weir_spans {
	struct weir_span *at; /* NULL if none are kept */
	uint32_t count;
	uint32_t capacity;
	uint32_t rank_stride; /* only ranks that are a multiple of this are kept */
	uint64_t lost;
};

static inline void weir_spans_add(struct weir_spans *spans, const struct weir_span *span)
{
	if (span->rank % spans->rank_stride != 0)
		return;
	if (spans->count < spans->capacity)
		spans->at[spans->count++] = *span;
	else
		spans->lost++;
}

/* While no worker runs: a job's spans by rank, track and start. The caller frees `at`. */
struct weir_spans weir_workload_spans(const struct weir_workload *workload, uint32_t index);

/* The step from one rank of a sample to the next. */
uint32_t weir_sample_stride(const struct weir_job_spec *job);
/* The communicator of a track. NULL for the GPU, and for a job that is no program. */
const struct weir_communicator *weir_track_communicator(const struct weir_job_spec *job,
							uint32_t track);
/* What a track does, such as "compute" or "allreduce". It names the spans that have no name. */
const char *weir_track_activity(const struct weir_job_spec *job, uint32_t track);
