/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Running a generator as several processes under an MPI launcher. Process 0 is the leader, and the
 * others talk only to it. Every wait has a timeout, and ends if any process has failed; every later
 * call then returns the same failure. Main thread only, in this order:
 *
 *   weir_comm_join()
 *   weir_runtime_run(), which calls the rest of this file
 *   weir_comm_conclude()   however far the run got
 *   weir_comm_leave()
 */
#pragma once

#include "engine/network.h"
#include "ethdev/clock.h"

struct weir_comm;

/* Starts MPI. Unless a launcher started several processes, it only sets *joined to NULL. */
int weir_comm_join(struct weir_comm **joined, struct weir_error *err);

/* These four accept a NULL `comm`, for a process that runs alone. */

/* Whether this process is the one that runs the hooks, and writes the result and the errors. */
bool weir_comm_leads(const struct weir_comm *comm);
/* Lengthens a follower's timeout for the leader, which may be busy running hooks. */
void weir_comm_allow(struct weir_comm *comm, double seconds);
/*
 * Takes this process's exit status or negative errno, and returns the one that all agree on. It is
 * negative only in a process that has an error to print. The leader may call it more than once.
 */
int weir_comm_conclude(struct weir_comm *comm, int status, struct weir_error *err);
/* Shuts MPI down, after all output. If a process was lost, it may abort them all instead. */
void weir_comm_leave(struct weir_comm *comm, int exit_status);

/* comm_setup.c */

/* Checks that all processes have the same input, and divides the hosts, CPUs and captures. */
int weir_comm_divide(struct weir_comm *comm, const struct weir_spec *spec,
		     struct weir_run_options *options, struct weir_error *err);
bool weir_comm_runs(const struct weir_comm *comm, uint32_t node);
/* A random number that is the same in every process of one launch, and is never 0. */
uint64_t weir_comm_id(const struct weir_comm *comm);
/* Waits until every process has called it. Accepts NULL. */
int weir_comm_barrier(struct weir_comm *comm, struct weir_error *err);

/* comm_clock.c */

/* Reads the lab's time. In lockstep, that may be behind the slowed wall clock. */
struct weir_lab_time {
	uint64_t (*now_ps)(const void *context);
	const void *context;
};

/* Replaces weir_clock_start(): gives every process a clock that is synchronized to the leader's. */
int weir_comm_share_clock(struct weir_comm *comm, struct weir_clock *clock,
			  struct weir_lab_time lab_time, struct weir_error *err);

/* comm_run.c */

/* The status of one process, or of all together: counts are summed, and flags are ORed. */
struct weir_comm_status {
	uint64_t port_rx_frames;
	uint64_t job_tx_frames;
	uint64_t job_rx_frames;
	double jobs_done;
	bool idle_waiting;
	bool sending; /* its hosts had not stopped when the counts were taken */
	bool switch_left;
	bool told_to_stop;
	/* The rest is filled in by weir_comm_exchange(). */
	bool stopping;
	bool stuck;
	bool drained; /* nobody sends, and all that was sent has arrived */
	bool over; /* the leader has called weir_comm_end_run() */
};

/*
 * Call often while the workers run. It relays job starts, iteration barriers, failures and
 * heartbeats. *status is this process's on entry, and that of all processes on return.
 */
int weir_comm_exchange(struct weir_comm *comm, struct weir_workload *workload,
		       struct weir_comm_status *status, struct weir_error *err);
/* For the leader: tells the other processes that the run is over. */
void weir_comm_end_run(struct weir_comm *comm);

/* comm_result.c */

/* Once the workers have stopped: sets *end_ps to the latest of all, and measures clock drift. */
int weir_comm_end(struct weir_comm *comm, uint64_t *end_ps, struct weir_error *err);
/* Like weir_result_collect(), but merges all processes' figures. Only the leader gets a result. */
int weir_comm_collect(struct weir_comm *comm, struct weir_network *network,
		      const struct weir_observed *observed, json_t **result,
		      struct weir_error *err);
