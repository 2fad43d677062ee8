/* SPDX-License-Identifier: BSD-3-Clause */
/* The state that the parts of a workload share. */
#pragma once

#include <stdatomic.h>

#include "base/rng.h"
#include "host/qp.h"
#include "host/storm.h"
#include "host/stream.h"
#include "workload/graph.h"
#include "workload/workload.h"

/* A place in a flow's transfers. Steps count on through all iterations. */
struct weir_cursor {
	uint64_t step;
	uint64_t bytes; /* of that step, that are behind it */
};

/* One queue pair's share of an edge, or one stream, or one storm. */
struct weir_flow {
	struct weir_job *job;
	uint32_t edge;
	uint32_t channel; /* which of the edge's queue pairs */
	/* By the worker that drives it: its requester's, or its sender's. */
	unsigned int worker;
	struct weir_cursor posted;
	struct weir_cursor completed;
	uint32_t iterations; /* that it has done its part of */
	uint64_t busy_ps; /* in those */
	/* By the worker of the edge's end, which also drives the output. */
	struct weir_cursor arrived;
	struct weir_flow *input;
	struct weir_flow *output; /* the flow whose input this is */
	/* One of these, or none for an edge within a host. */
	struct weir_qp *qps[2]; /* where the edge begins and ends */
	struct weir_stream *stream;
	struct weir_storm *storm;
};

/* One worker's part of a job. */
struct weir_job_share {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_traffic traffic;
	struct weir_histogram message_ps;
	bool drives; /* whether any flow is its own */
	uint32_t begun; /* iterations that this worker has set going */
	uint64_t start_ps; /* of the last of those */
};

struct weir_job {
	struct weir_workload *workload;
	const struct weir_job_spec *spec;
	struct weir_graph graph;
	struct weir_flow *flows;
	uint32_t flow_count;
	struct weir_job_share *shares;
	uint64_t offered_bytes;
	uint64_t local_bytes;

	_Atomic uint32_t open_flows; /* in this iteration */
	_Atomic uint32_t released; /* iterations that may begin */
	atomic_bool ended;
	/* By whoever ends an iteration, before it releases the next. */
	uint64_t first_start_ps;
	uint64_t start_ps;
	uint64_t busy_ps;
	uint32_t iterations;
	/* By whoever sets `ended`. */
	uint64_t end_ps;
	const struct weir_flow *failed_flow;
	const char *failure;
};

struct weir_workload_worker {
	_Alignas(RTE_CACHE_LINE_SIZE) uint32_t seen_news;
	uint64_t stopped_ps; /* WEIR_NEVER until it has stopped its hosts */
};

struct weir_workload {
	const struct weir_lab *lab;
	struct weir_workload_options options;
	struct weir_job *jobs;
	uint32_t job_count;
	struct weir_workload_worker *workers;

	_Atomic uint32_t news; /* changes when there is something for workers to do */
	_Atomic uint32_t unready_hosts;
	_Atomic uint32_t open_jobs;
	_Atomic uint32_t running_workers;
	atomic_bool stopping;
	_Atomic(struct weir_host *) lonely_host; /* the first whose neighbour did not answer */
	struct weir_ip missing;
};

/* job.c */
int weir_job_init(struct weir_job *job, struct weir_workload *workload,
		  const struct weir_job_spec *spec, uint64_t seed);
void weir_job_free(struct weir_job *job);
/* Lets the next iteration begin. */
void weir_job_release(struct weir_job *job, uint64_t start_ps);
/* Sets this worker's flows going if an iteration has been released. */
void weir_job_poll(struct weir_job *job, unsigned int worker, uint64_t now_ps);
/* A flow has done its part of the iteration. */
void weir_flow_finished(void *context, uint64_t now_ps);
void weir_flow_failed(void *context, const char *why, uint64_t now_ps);

/* messages.c */
int weir_messages_connect(struct weir_flow *flow, struct weir_rng *rng);
/* Posts what the flow can, and what that lets other flows of the host post. */
void weir_messages_advance(struct weir_flow *flow, uint64_t now_ps);

/* workload.c */
void weir_workload_announce(struct weir_workload *workload);

/* What the worker that runs `rank` measures of the job. */
static inline struct weir_traffic *weir_job_traffic(const struct weir_job *job,
						    struct weir_rank rank)
{
	return &job->shares[job->workload->options.workers[rank.node]].traffic;
}
