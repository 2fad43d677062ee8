/* SPDX-License-Identifier: BSD-3-Clause */
/* The trials that run together, as the testbed's one profile. */
#pragma once

#include "qualify/harness/trial.h"

/* Its jobs are the first trial's streams, storms and RC jobs, and then the next trial's. */
struct weir_trial_state {
	struct weir_spec spec; /* borrows all of the lab but its ports */
	struct weir_profile loaded; /* owns the RC jobs */
	struct weir_event_spec event;
	struct weir_traces traces;
	struct weir_rank *ranks; /* by node */
	struct weir_host_trace *host_traces; /* by node */
	struct weir_stream_trace *stream_traces; /* by job */
	struct weir_job_report *reports; /* by job */
};

/* Call weir_trial_state_free() even if this fails. */
int weir_trial_prepare(struct weir_trial_state **state, struct weir_trial_request *const *requests,
		       unsigned int count, struct weir_error *err);
