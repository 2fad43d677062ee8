/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs one test on several groups of ports at once. A test is sequential code, so each copy gets a
 * thread, and stops whenever it asks for a trial. When all have stopped or ended, the calling
 * thread plays their trials as one. Only one thread runs at a time, and always in the same order,
 * so the copies need no locks and a run repeats exactly.
 */
#pragma once

#include "qualify/harness/bench.h"

struct weir_trial_part;
typedef void weir_trials_fn(struct weir_trial_part *const *parts, unsigned int count);

struct weir_parallel_case {
	struct weir_bench *bench; /* it shares no port with another task's */
	void (*run)(void *context);
	void *context;
};

/* Returns when every task has ended.  */
void weir_parallel_cases_run(const struct weir_parallel_case *tasks, unsigned int count,
			     weir_trials_fn *run_together);

/* For a task's own thread: waits until its part has run with those of the others. */
void weir_parallel_case_run(struct weir_case_thread *thread, struct weir_trial_part *part);
