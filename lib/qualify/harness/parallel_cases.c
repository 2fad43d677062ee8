/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/parallel_cases.h"

#include <pthread.h>
#include <semaphore.h>

struct weir_case_thread {
	const struct weir_parallel_case *task;
	pthread_t id;
	sem_t resumed;
	sem_t stopped;
	struct weir_trial_part *part; /* that it is waiting for; NULL once it has ended */
};

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		assert(errno == EINTR);
}

void weir_parallel_case_run(struct weir_case_thread *thread, struct weir_trial_part *part)
{
	thread->part = part;
	sem_post(&thread->stopped);
	wait_for(&thread->resumed);
}

static void *run_task(void *context)
{
	struct weir_case_thread *thread = context;

	thread->task->bench->thread = thread;
	thread->task->run(thread->task->context);
	thread->task->bench->thread = NULL;
	thread->part = NULL;
	sem_post(&thread->stopped);
	return NULL;
}

/* Lets the task run until it asks for its first trial, or ends. Returns an errno, or 0. */
static int start(struct weir_case_thread *thread, const struct weir_parallel_case *task)
{
	thread->task = task;
	sem_init(&thread->resumed, 0, 0);
	sem_init(&thread->stopped, 0, 0);

	const int code = pthread_create(&thread->id, NULL, run_task, thread);

	if (code == 0)
		wait_for(&thread->stopped);
	return code;
}

/* Plays the trials that the threads are waiting for. Returns false once all have ended. */
static bool step(struct weir_case_thread *threads, unsigned int count,
		 struct weir_trial_part **parts)
{
	unsigned int waiting = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (threads[i].part != NULL)
			parts[waiting++] = threads[i].part;
	}
	if (waiting == 0)
		return false;
	weir_trial_run_together(parts, waiting);
	for (unsigned int i = 0; i < count; i++) {
		if (threads[i].part == NULL)
			continue;
		sem_post(&threads[i].resumed);
		wait_for(&threads[i].stopped);
	}
	return true;
}

int weir_parallel_cases_run(const struct weir_parallel_case *tasks, unsigned int count,
			    struct weir_error *err)
{
	if (count == 1) {
		tasks->run(tasks->context);
		return 0;
	}

	struct weir_case_thread *threads = calloc(count, sizeof(*threads));
	struct weir_trial_part **parts = calloc(count, sizeof(struct weir_trial_part *));
	int code = threads == NULL || parts == NULL ? ENOMEM : 0;
	unsigned int started = 0;

	while (code == 0 && started < count &&
	       (code = start(&threads[started], &tasks[started])) == 0)
		started++;
	while (step(threads, started, parts))
		continue;
	for (unsigned int i = 0; i < started; i++) {
		pthread_join(threads[i].id, NULL);
		sem_destroy(&threads[i].resumed);
		sem_destroy(&threads[i].stopped);
	}
	free(threads);
	free(parts);
	return code == 0 ? 0
			 : WEIR_FAIL(err, ENOMEM, "cannot start a thread for a test: %s",
				     strerror(code));
}
