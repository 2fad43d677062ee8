/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs one test on several groups of ports at once. A test is sequential code, so each case gets a
 * thread, which blocks whenever it asks for a trial. When all have blocked or ended, the calling
 * thread runs their trials together. Only one thread runs at a time, and always in the same order,
 * so cases need no locks and a run repeats exactly.
 */
#pragma once

#include "qualify/harness/tester.h"

struct weir_trial_request;
typedef void weir_trials_fn(struct weir_trial_request *const *requests, unsigned int count);

struct weir_parallel_case {
	struct weir_tester_setup *tester; /* it shares no port with another task's */
	void (*run)(void *context);
	void *context;
};

/* Returns when every task has ended.  */
void weir_parallel_cases_run(const struct weir_parallel_case *tasks, unsigned int count,
			     weir_trials_fn *run_together);

/* Called from a task's thread. Blocks until its trial has run, together with the other tasks'. */
void weir_parallel_case_run(struct weir_case_thread *thread, struct weir_trial_request *request);
