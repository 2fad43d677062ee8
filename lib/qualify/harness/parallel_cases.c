/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/harness/parallel_cases.h"

#include <glib.h>
#include <semaphore.h>

struct weir_case_thread {
	const struct weir_parallel_case *task;
	GThread *id;
	sem_t resumed;
	sem_t stopped;
	struct weir_trial_request *request; /* that it is waiting for; NULL once it has ended */
};

static void wait_for(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		assert(errno == EINTR);
}

void weir_parallel_case_run(struct weir_case_thread *thread, struct weir_trial_request *request)
{
	thread->request = request;
	sem_post(&thread->stopped);
	wait_for(&thread->resumed);
}

static void *run_task(void *context)
{
	struct weir_case_thread *thread = context;

	thread->task->tester->thread = thread;
	thread->task->run(thread->task->context);
	thread->task->tester->thread = NULL;
	thread->request = NULL;
	sem_post(&thread->stopped);
	return NULL;
}

/* Lets the task run until it asks for its first trial, or ends. */
static void start(struct weir_case_thread *thread, const struct weir_parallel_case *task)
{
	thread->task = task;
	sem_init(&thread->resumed, 0, 0);
	sem_init(&thread->stopped, 0, 0);
	thread->id = g_thread_new("weir-case", run_task, thread);
	wait_for(&thread->stopped);
}

/* Runs the trials that the threads are waiting for. Returns false once all have ended. */
static bool step(struct weir_case_thread *threads, unsigned int count,
		 struct weir_trial_request **requests, weir_trials_fn *run_together)
{
	unsigned int waiting = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (threads[i].request != NULL)
			requests[waiting++] = threads[i].request;
	}
	if (waiting == 0)
		return false;
	run_together(requests, waiting);
	for (unsigned int i = 0; i < count; i++) {
		if (threads[i].request == NULL)
			continue;
		sem_post(&threads[i].resumed);
		wait_for(&threads[i].stopped);
	}
	return true;
}

void weir_parallel_cases_run(const struct weir_parallel_case *tasks, unsigned int count,
			     weir_trials_fn *run_together)
{
	if (count == 1) {
		tasks->run(tasks->context);
		return;
	}

	struct weir_case_thread *threads = g_new0(struct weir_case_thread, count);
	struct weir_trial_request **requests = g_new0(struct weir_trial_request *, count);

	for (unsigned int i = 0; i < count; i++)
		start(&threads[i], &tasks[i]);
	while (step(threads, count, requests, run_together))
		continue;
	for (unsigned int i = 0; i < count; i++) {
		g_thread_join(threads[i].id);
		sem_destroy(&threads[i].resumed);
		sem_destroy(&threads[i].stopped);
	}
	g_free(threads);
	g_free(requests);
}
