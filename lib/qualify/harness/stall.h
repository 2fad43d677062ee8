/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Live, the DUT may be a software switch that loses its CPU for a while, and what it then does late
 * is not a failure. The tester's own polling cannot show such a stall. So sparse probes of a lossy
 * class cross the DUT during a trial, and their latency shows the stalls of either side.
 */
#pragma once

#include "qualify/harness/test.h"

/* One try at a measurement and its verdict. */
struct weir_attempt {
	struct weir_case *c;
	const void *context;
	uint64_t stall_ps; /* the longest in its trials */
	uint64_t relevant_stall_ps; /* the least stall that could explain a failure */
};

/* A traced stream of the shortest frames, one in each interval. It still needs a duration. */
struct weir_trial_stream weir_trial_probes(const struct weir_tester_setup *tester,
					   unsigned int from, unsigned int to,
					   uint64_t interval_ps);

/*
 * Runs a trial with stall probes to port 0, which must not be paused. Sets *stall_ps to the
 * longest.
 */
int weir_case_run_watched(struct weir_case *c, struct weir_trial *trial, uint64_t *stall_ps);
int weir_attempt_run(struct weir_attempt *attempt, struct weir_trial *trial);

/* After such a trial: the time by which the DUT had surely handled a frame sent at `sent_ps`. */
uint64_t weir_trial_handled_ps(const struct weir_tester_setup *tester,
			       const struct weir_trial *trial, uint64_t sent_ps);

/* Fails with -EAGAIN, which makes the case invalid: stalls spoiled every attempt. */
int weir_case_give_up(struct weir_case *c, uint64_t stall_ps);

/*
 * Calls `body`, which measures and judges. Live, a failure that a stall could explain is discarded,
 * and `body` is called again.
 */
int weir_case_retry_on_stall(struct weir_case *c, int (*body)(struct weir_attempt *attempt),
			     const void *context);
