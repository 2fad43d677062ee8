/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One run of a profile on a network: its jobs, and what is recorded while they run. A network has
 * a run of its own, which lasts as long as it does. Under `weir serve`, others come and go.
 */
#pragma once

#include <jansson.h>
#include <stdatomic.h>

#include "stats/series.h"

struct weir_snapshot;

/* What a live worker tells the main thread of a run, about once a millisecond. */
struct weir_run_status {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tx_frames;
	_Atomic uint64_t rx_frames;
	_Atomic double jobs_done;
	atomic_bool idle_waiting;
	_Atomic uint64_t longest_gap_cycles; /* between two of its polls */
	atomic_bool is_after_stop; /* it counted those frames after all of the jobs had stopped */
	uint64_t read_end_ps; /* when it read its ports into `ports_at_end`; 0 until then */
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
	/*
	 * NULL, unless other runs keep the ports busy. Each worker then reads its ports into this
	 * as soon as the run's last frame has arrived, since the main thread would come too late.
	 */
	struct weir_snapshot *ports_at_end;
	/* The main thread's, for telling when the run is over. */
	uint64_t seen_frames; /* sent and received by its jobs, when last checked */
	double quiet_s; /* of the wall clock since that last changed, less weir's own stalls */
	uint64_t moved_ps; /* the lab's time when it did */
	double switch_stall_s; /* the longest that the other weir process has been silent */
	bool is_over; /* its jobs have stopped, and their frames have arrived or are lost */
};

/* Starts a run that has no workload or series yet. */
void weir_run_init(struct weir_run *run, const struct weir_profile *profile, json_t *settings,
		   unsigned int workers);
/* Also frees its workload and its series. Accepts one that is all zeros. */
void weir_run_free(struct weir_run *run);

/* By the workers' statuses: whether its jobs have received fewer frames than they have sent. */
bool weir_run_misses_frames(const struct weir_run *run, unsigned int workers);
/* For a worker: reads its ports into `ports_at_end`, unless it has, and ends their series. */
void weir_run_read_end(struct weir_run *run, unsigned int worker, uint64_t now_ps);

/*
 * Adds an entry of weir_log_entry_json() to its log, with the time counted from its start. See
 * weir_log_json_add() for `kept_changes`.
 */
void weir_run_log(struct weir_run *run, json_t *entry, unsigned int kept_changes);
