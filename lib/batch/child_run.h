/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Work that is done in a child process and answered in JSON. Each run of a batch is made so,
 * because DPDK starts only once in a process. The parent must have no other thread,
 * but for those of MPI, which the child never calls.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct weir_child_run {
	pid_t pid; /* 0 unless it is running */
	int answer_fd;
	bool was_told_to_stop;
	int wait_status; /* once it has ended */
	uint64_t peak_memory_bytes; /* likewise */
};

/* Forks. The child calls `work`, and ends when it has written what that returns. */
int weir_child_run_start(struct weir_child_run *child, json_t *(*work)(const void *context),
			 const void *context, struct weir_error *err);

/* Does not wait. If `stop` is set, a child that is still running is asked once to finish early. */
bool weir_child_run_has_ended(struct weir_child_run *child, bool stop);

/* Must be called once when the child has ended. The caller owns *answer. */
int weir_child_run_take_answer(struct weir_child_run *child, json_t **answer,
			       struct weir_error *err);

/* Kills the child, if it is running, and throws its answer away. */
void weir_child_run_cancel(struct weir_child_run *child);
