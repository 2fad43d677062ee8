/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Many runs, each in a child process, on several cores or MPI processes. A run is described by a
 * task, which is any JSON, and gives a reply: {summary, error, status}. Replies come in the order
 * of the tasks, and are the same however many ran at once.
 */
#pragma once

#include <jansson.h>
#include <signal.h>
#include <stdbool.h>

#include "base/error.h"
#include "mpi/comm.h"

struct weir_batch_options {
	/*
	 * Does a task in its own process, which ends without freeing anything and must not call
	 * MPI. It may set *summary also when it fails. `is_alone`: no other task is running.
	 */
	int (*work)(const json_t *task, bool is_alone, const void *context, json_t **summary,
		    struct weir_error *err);
	/* Optional: told in the leader's process as each task starts. */
	void (*starting)(const json_t *task, const void *context);
	const void *context;
	struct weir_comm *comm; /* NULL without an MPI launcher */
	unsigned int threads; /* 0: as many as the CPUs and free memory allow */
	bool is_serial; /* the runs could disturb each other, so only one may run at a time */
	const volatile sig_atomic_t *signalled; /* once set, the runs are asked to finish early */
};

/* Refuses options that contradict each other. */
int weir_batch_check(const struct weir_batch_options *options, struct weir_error *err);

struct weir_batch;

/* For the leader, or without a launcher. */
struct weir_batch *weir_batch_create(const struct weir_batch_options *options);
/* Ends what is still running, and frees the batch. Fails if an MPI process was lost. */
int weir_batch_close(struct weir_batch *batch, struct weir_error *err);

/* Takes over an array of tasks, in the place of any earlier ones. It starts none yet. */
void weir_batch_submit(struct weir_batch *batch, json_t *tasks);
/* Runs tasks until all have ended, one has had an error, or a signal has come. */
void weir_batch_run_all(struct weir_batch *batch);
/*
 * Runs tasks until the next reply is there, and returns it. Returns NULL after the last, and when a
 * signal or a lost process has kept that task from running. Tasks that follow an error start only
 * when their replies are asked for. A run that a signal cut short has the status 0.
 */
json_t *weir_batch_next(struct weir_batch *batch);
/* For a leader that is busy between tasks: shows the other MPI processes that it lives. */
void weir_batch_keep_alive(struct weir_batch *batch);
/* Whether this or another process has had a signal. */
bool weir_batch_is_stopping(const struct weir_batch *batch);

/* For every other process: runs what the leader asks for, until the leader ends the work. */
int weir_batch_follow(const struct weir_batch_options *options, struct weir_error *err);
