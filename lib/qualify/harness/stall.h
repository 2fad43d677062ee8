/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Live, the device may be a process that loses its CPU, which the tester's own polls do not show.
 * What it then does late or out of order must not count against it. So a trickle of lossy frames
 * crosses it during a trial, and their latency shows the stalls of either side.
 */
#pragma once

#include "qualify/harness/test.h"

/* One try at a measurement and its verdict. */
struct weir_attempt {
	struct weir_case *c;
	const void *context;
	uint64_t stall_ps; /* the longest in its trials */
	uint64_t
		excuse_ps; /* a stall this long could explain its failure; by default, a settling */
};

/* A traced stream of the shortest frames, one in each interval. It still needs a duration. */
struct weir_trial_stream weir_trial_probes(const struct weir_bench *bench, unsigned int from,
					   unsigned int to, uint64_t interval_ps);

/* Runs a trial whose storms spare port 0, and sets *stall_ps. That is 0 in virtual time. */
int weir_case_run_watched(struct weir_case *c, struct weir_trial *trial, uint64_t *stall_ps);
int weir_attempt_run(struct weir_attempt *attempt, struct weir_trial *trial);

/* Of such a trial: by when the device had surely dealt with a frame that was sent at `sent_ps`. */
uint64_t weir_trial_handled_ps(const struct weir_bench *bench, const struct weir_trial *trial,
			       uint64_t sent_ps);

/* Fails with -EAGAIN, for a test that stalls have kept from a verdict. */
int weir_case_give_up(struct weir_case *c, uint64_t stall_ps);

/*
 * Calls `body`, which measures and judges. Live, a failure is taken back and tried again, until
 * there is one that no stall explains.
 */
int weir_case_insist(struct weir_case *c, int (*body)(struct weir_attempt *attempt),
		     const void *context);
