/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A workload whose hosts are divided among processes that share a clock. Each process builds all of
 * every job, so all number the queue pairs alike, but it drives only its own flows. Steps depend on
 * other processes only through frames on the wire. The caller relays the rest between the
 * processes: the start, the end of each iteration, and failures.
 *
 * One thread makes these calls, and need not be a worker.
 */
#pragma once

#include <stdio.h>

#include "workload/workload.h"

#define WEIR_JOB_EVENT_TEXT_BYTES 128
#define WEIR_NO_FLOW UINT32_MAX
#define WEIR_FAULT_OF_NO_FLOW (UINT32_MAX - 1)

/* A process's flows have finished an iteration of a job, or one of them has failed. */
struct weir_job_event {
	uint32_t job;
	uint32_t failed_flow; /* WEIR_NO_FLOW if nothing has failed */
	uint64_t at_ps;
	char why[WEIR_JOB_EVENT_TEXT_BYTES];
};

/* Whether all of our hosts have found their neighbours. */
bool weir_workload_is_ready(const struct weir_workload *workload);
/* Once all processes are ready: starts the jobs and the events at `start_ps`, in the future. */
void weir_workload_begin(struct weir_workload *workload, uint64_t start_ps);

/* Takes the next event of this process's own flows, to be relayed. False if the job has none. */
bool weir_workload_take_job_event(struct weir_workload *workload, uint32_t job,
				  struct weir_job_event *event);
/*
 * Applies a failure in any process, or the end of an iteration once all have finished it. The next
 * iteration starts no sooner than `soonest_ps`. Returns how much that delays it beyond its gap.
 */
uint64_t weir_workload_apply_job_event(struct weir_workload *workload,
				       const struct weir_job_event *event, uint64_t soonest_ps);
/* Whether a start or a barrier is still to come, so that slow relaying would lengthen a job. */
bool weir_workload_awaits_barrier(const struct weir_workload *workload);

bool weir_workload_is_stopping(const struct weir_workload *workload);
bool weir_workload_has_given_up(const struct weir_workload *workload);

const struct weir_graph *weir_workload_graph(const struct weir_workload *workload, uint32_t job);

/* The rest may be called only while no worker runs. */

/* How far apart the workers were in starting, which a result reports as skew. */
struct weir_start_skew {
	/* When the first and the last worker saw the start; WEIR_NEVER if one never did. */
	uint64_t first_ps;
	uint64_t last_ps;
	uint64_t late_ps; /* the longest that any iteration had begun before a worker heard of it */
};

struct weir_start_skew weir_workload_start_skew(const struct weir_workload *workload);

/* Writes this process's measurements as raw structs. The caller checks the stream for errors. */
void weir_workload_export(const struct weir_workload *workload, FILE *out);
/* Adds another process's export to our reports. Returns 0, -ENOMEM or -EPROTO. */
int weir_workload_import(struct weir_workload *workload, FILE *in);
