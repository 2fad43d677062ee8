/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One run of a profile on a network: its jobs, and what is recorded while they run. A network has
 * a run of its own, which lasts as long as it does. Under `weir serve`, others come and go.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "stats/series.h"

/* What a live worker tells the main thread of a run, about once a millisecond. */
struct weir_run_status {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tx_frames;
	_Atomic uint64_t rx_frames;
	_Atomic double jobs_done;
	atomic_bool idle_waiting;
	_Atomic uint64_t longest_gap_cycles; /* between two of its polls */
};

struct weir_run {
	struct weir_run *next; /* workers follow this, so it changes only while they all wait */
	const struct weir_profile *profile;
	json_t *profile_settings; /* borrowed; or NULL */
	struct weir_workload *workload; /* NULL without hosts or jobs */
	struct weir_series series; /* for the runner to sample */
	json_t *log;
	uint64_t start_ps; /* the lab's time from which the times of its result count */

	/* The rest matters only live. */
	struct weir_run_status *statuses; /* by worker */
	/* The main thread's, for telling when the run is over. */
	uint64_t seen_frames; /* sent and received by its jobs, at the last look */
	double quiet_s; /* of the wall clock since that last changed, less weir's own stalls */
	uint64_t moved_ps; /* the lab's time when it did */
	double switch_stall_s; /* the longest that the other weir process has been silent */
	bool is_over; /* its jobs have stopped, and their frames have arrived or are lost */
};

/* Starts a run that has no workload or series yet. Returns 0 or -ENOMEM; free it either way. */
int weir_run_init(struct weir_run *run, const struct weir_profile *profile, json_t *settings,
		  unsigned int workers);
/* Also frees its workload and its series. Takes one that is all zeros. */
void weir_run_free(struct weir_run *run);

/* Adds an entry of weir_log_entry_json() to its log, with the time counted from its start. */
void weir_run_log(struct weir_run *run, json_t *entry);
