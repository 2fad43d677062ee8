/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A generator that is several processes, which an MPI launcher has started. Process 0 leads, and
 * the others talk only to it. Every wait is bounded, and ends if any process has failed; every
 * later call then fails alike. Main thread only, in this order:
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

/* Sets NULL, and does not load MPI, unless a launcher has started several processes. */
int weir_comm_join(struct weir_comm **joined, struct weir_error *err);

/* These four take NULL, for a process that is alone. */

/* Whether this process is the one that runs the hooks, and writes the result and the errors. */
bool weir_comm_leads(const struct weir_comm *comm);
/* Allows for this much longer in each wait for the leader. */
void weir_comm_allow(struct weir_comm *comm, double seconds);
/*
 * Takes this process's exit status or negative errno, and returns that of the whole communicator.
 * Only a process that has an error to print gets a negative one. The leader may call it more than
 * once.
 */
int weir_comm_conclude(struct weir_comm *comm, int status, struct weir_error *err);
/* Once all output is written. Does not return if a process was lost and must be ended by force. */
void weir_comm_leave(struct weir_comm *comm, int exit_status);

/* team_setup.c */

/* Checks that all have the same input, and cuts `options` down to our CPUs and our captures. */
int weir_comm_divide(struct weir_comm *comm, const struct weir_spec *spec,
		     struct weir_run_options *options, struct weir_error *err);
bool weir_comm_runs(const struct weir_comm *comm, uint32_t node);
/* The same in every process of one launch, and not 0. */
uint64_t weir_comm_id(const struct weir_comm *comm);
/* Returns when all have come this far. Takes NULL. */
int weir_comm_barrier(struct weir_comm *comm, struct weir_error *err);

/* team_clock.c */

/* Tells the lab's time, which in lockstep is not that of the clock. */
struct weir_lab_time {
	uint64_t (*now_ps)(const void *context);
	const void *context;
};

/* In place of weir_clock_start(): starts one clock in every process. */
int weir_comm_share_clock(struct weir_comm *comm, struct weir_clock *clock,
			  struct weir_lab_time lab_time, struct weir_error *err);

/* team_run.c */

/* Of one process, or of all: counts are summed, and a flag holds if it does anywhere. */
struct weir_comm_status {
	uint64_t port_rx_frames;
	uint64_t job_tx_frames;
	uint64_t job_rx_frames;
	double jobs_done;
	bool idle_waiting;
	bool sending; /* its hosts had not stopped when the counts were taken */
	bool switch_left;
	bool told_to_stop;
	/* The communicator's own. */
	bool stopping;
	bool stuck;
	bool drained; /* nobody sends, and all that was sent has arrived */
	bool over; /* the leader has called weir_comm_dismiss() */
};

/*
 * While the workers run: starts, synchronises and stops the jobs. Turns *status into that of all.
 */
int weir_comm_look(struct weir_comm *comm, struct weir_workload *workload,
		   struct weir_comm_status *status, struct weir_error *err);
/* The leader ends the run. */
void weir_comm_dismiss(struct weir_comm *comm);

/* team_result.c */

/* Once the workers have stopped: turns *end_ps into the latest of all, and checks the clocks. */
int weir_comm_end(struct weir_comm *comm, uint64_t *end_ps, struct weir_error *err);
/* As weir_result_collect(), of all processes. Only the leader gets a result. */
int weir_comm_collect(struct weir_comm *comm, struct weir_network *network,
		      const struct weir_observed *observed, json_t **result,
		      struct weir_error *err);
