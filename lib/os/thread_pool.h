/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Threads that share batches of short tasks, thousands of batches a second. Each task has a home
 * thread, whose cache is likely to hold its data, and a thread that runs out of its own steals from
 * the others. So a batch never waits for a thread that has no CPU, unless it is in mid-task.
 */
#pragma once

#include <stdint.h>

struct weir_thread_pool;

/* `thread` counts from 0, which is the caller of weir_thread_pool_run(). */
typedef void weir_task_fn(void *context, uint32_t task, unsigned int thread);

/* How many CPUs this process may run on. */
unsigned int weir_usable_cpus(void);

/* `threads` includes the caller. A batch has at most `most_tasks`. */
struct weir_thread_pool *weir_thread_pool_create(unsigned int threads, uint32_t most_tasks,
						 weir_task_fn *run, void *context);
/* Takes NULL. */
void weir_thread_pool_destroy(struct weir_thread_pool *pool);

/* Adds a task to the next batch. Its home thread takes the first added, and others the last. */
void weir_thread_pool_add(struct weir_thread_pool *pool, uint32_t task, unsigned int home);
/* Runs the batch, and returns when all of it is done. */
void weir_thread_pool_run(struct weir_thread_pool *pool);
