/* SPDX-License-Identifier: BSD-3-Clause */
/* What the device itself counted during a case: read by gNMI, or in virtual time from the model. */
#pragma once

#include "dut/span.h"
#include "qualify/harness/test.h"

enum weir_count {
	WEIR_COUNT_RX_DROPS, /* the ingress's discards, for any reason */
	WEIR_COUNT_TRIMS,
	WEIR_COUNT_TRIMS_TX,
	WEIR_COUNT_RX,
	WEIR_COUNT_TX,
	/* The rest are of one priority, or of the queue that carried it. */
	WEIR_COUNT_QUEUED,
	WEIR_COUNT_DROPS,
	WEIR_COUNT_MARKS,
	WEIR_COUNT_PFC_RX,
	WEIR_COUNT_PFC_TX,
	WEIR_COUNTS,
};

struct weir_counts {
	const struct weir_tester_setup *tester;
	unsigned int priority;
	struct weir_dut_span span;
	double at[WEIR_TRIAL_PORTS][WEIR_COUNTS]; /* by port; NAN where the device does not say */
};

/*
 * This and weir_counts_read() fail with -ENODATA if the device cannot be read. It skips the case
 * if the device has other ports than the lab. Free the counts even if it fails.
 */
int weir_counts_begin(struct weir_counts *counts, struct weir_case *c, unsigned int priority);
/* Call it after each trial. */
void weir_counts_add_trial(struct weir_counts *counts);
/* Fills `at` as of `since_s` or later. Fails with -EAGAIN if counters were cleared meanwhile. */
int weir_counts_read(struct weir_counts *counts, double since_s, struct weir_error *err);
void weir_counts_free(struct weir_counts *counts);
