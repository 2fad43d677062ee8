/* SPDX-License-Identifier: BSD-3-Clause */
/* Running one task in a child process, as both the leader and its followers do. */
#pragma once

#include "batch/batch.h"
#include "batch/child_run.h"

#define WEIR_BATCH_SLEEP_US 2000

/* Returns NULL, or the reply of a task that could not start. */
json_t *weir_task_start(struct weir_child_run *child, const struct weir_batch_options *options,
			const json_t *task, bool is_alone);
/* Returns the reply, which the caller owns, once the child has ended. */
json_t *weir_task_reply(struct weir_child_run *child);
