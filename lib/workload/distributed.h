/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A workload whose hosts are divided among processes that share a clock. Each process unfolds all
 * of every job, and so numbers every queue pair alike, but drives only its own flows. No step waits
 * for another process except through the wire. What is left is the start, the end of an iteration
 * and a failure, and the caller carries those between the processes.
 *
 * One thread makes these calls, and need not be a worker.
 */
#pragma once

#include <stdio.h>

#include "workload/workload.h"

#define WEIR_NEWS_TEXT_BYTES 128
#define WEIR_NO_FLOW UINT32_MAX

/* Some flows have done their part of a job's iteration, or one has failed. */
struct weir_job_news {
	uint32_t job;
	uint32_t failed_flow; /* or WEIR_NO_FLOW */
	uint64_t at_ps;
	char why[WEIR_NEWS_TEXT_BYTES];
};

/* Whether all of our hosts have found their neighbours. */
bool weir_workload_is_ready(const struct weir_workload *workload);
/* Once that is so everywhere: starts the jobs and the events at a time that is yet to come. */
void weir_workload_begin(struct weir_workload *workload, uint64_t start_ps);

/* Gives each piece of news of our own flows once. False if the job has none. */
bool weir_workload_take_news(struct weir_workload *workload, uint32_t job,
			     struct weir_job_news *news);
/*
 * Takes the news of a failure anywhere, or the latest of the news that every process has given of
 * an iteration. Returns how much longer than its gap the next iteration waits for `soonest_ps`.
 */
uint64_t weir_workload_give_news(struct weir_workload *workload, const struct weir_job_news *news,
				 uint64_t soonest_ps);
/* Whether anything still waits for one of those calls, so that their delay would lengthen a job. */
bool weir_workload_is_pressed(const struct weir_workload *workload);

bool weir_workload_is_stopping(const struct weir_workload *workload);
bool weir_workload_has_given_up(const struct weir_workload *workload);

const struct weir_graph *weir_workload_graph(const struct weir_workload *workload, uint32_t job);

/* The rest may be called only while no worker runs. */

struct weir_punctuality {
	/*
	 * When the first and the last worker saw that the start had come; WEIR_NEVER if one never
	 * did.
	 */
	uint64_t first_ps;
	uint64_t last_ps;
	uint64_t late_ps; /* the longest that any iteration had begun before a worker heard of it */
};

struct weir_punctuality weir_workload_punctuality(const struct weir_workload *workload);

/*
 * Writes what this process has measured, for the same build of weir. Check the stream for errors.
 */
void weir_workload_export(const struct weir_workload *workload, FILE *out);
/* Adds that to what our reports say. Returns 0, -ENOMEM or -EPROTO. */
int weir_workload_import(struct weir_workload *workload, FILE *in);
