/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdbool.h>
#include <unistd.h>

#include "os/thread_pool.h"

#define THREADS 3
#define TASKS 50
#define BATCHES 2000

static void count_run(void *context, uint32_t task, unsigned int thread)
{
	unsigned int *runs = context;

	runs[task] += thread < THREADS;
}

static void each_task_runs_once_before_its_batch_ends(UNUSED void **state)
{
	unsigned int runs[TASKS] = {0}, expected[TASKS] = {0};
	struct weir_thread_pool *pool = weir_thread_pool_create(THREADS, TASKS, count_run, runs);

	for (unsigned int batch = 0; batch < BATCHES; batch++) {
		/* Some batches are empty, and in some all tasks have one home. */
		for (uint32_t task = 0; task < batch % TASKS; task++) {
			weir_thread_pool_add(pool, task, (batch % 2 * task + batch) % THREADS);
			expected[task]++;
		}
		weir_thread_pool_run(pool);
		assert_memory_equal(runs, expected, sizeof(runs));
		/* Long enough for the other threads to fall asleep. */
		if (batch % 100 == 0)
			usleep(1000);
	}
	weir_thread_pool_destroy(pool);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_task_runs_once_before_its_batch_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
