/* SPDX-License-Identifier: BSD-3-Clause */
/* A trial as the stage plays it. */
#pragma once

#include "qualify/trial.h"

#define WEIR_TRIAL_ALL_JOBS (WEIR_TRIAL_STREAMS + WEIR_TRIAL_STORMS + WEIR_TRIAL_JOBS)

/* Its jobs are the streams, then the storms, then those of the profile. */
struct weir_trial_state {
	struct weir_spec spec; /* borrows all of the lab but its ports */
	struct weir_spec loaded; /* the profile's own */
	struct weir_job_spec jobs[WEIR_TRIAL_ALL_JOBS];
	struct weir_rank ranks[WEIR_TRIAL_PORTS];
	struct weir_traces traces;
	struct weir_stream_trace stream_traces[WEIR_TRIAL_ALL_JOBS];
	struct weir_host_trace *host_traces; /* by node */
	struct weir_job_report *reports;
};

/* Call weir_trial_state_free() even if this fails. */
int weir_trial_prepare(struct weir_trial_state **state, const struct weir_bench *bench,
		       const struct weir_trial *trial, struct weir_error *err);
