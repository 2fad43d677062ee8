/* SPDX-License-Identifier: BSD-3-Clause */
#include "batch/batch.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "batch/task.h"
#include "mpi/comm_tasks.h"
#include "os/memory.h"
#include "os/thread_pool.h"
#include "result/put.h"
#include "result/value.h"

struct run {
	struct weir_child_run child;
	int follower; /* the MPI process that is running it; 0 if it is ours, or has ended */
	int ticket; /* tells its reply from that of a run which was cancelled */
	bool is_alone;
	/*
	 * The reply, once the run has ended. It is kept as text until it is asked for: a heap of
	 * parsed JSON would make each fork() slower than the one before.
	 */
	char *reply;
};

struct weir_batch {
	struct weir_batch_options options;
	bool stopping; /* this or another process has had a signal */
	json_t *tasks;
	struct run *runs; /* one for each task */
	unsigned int started; /* tasks start in order, so this is also the next one's index */
	unsigned int taken; /* how many replies have been handed out */
	unsigned int running;
	unsigned int max_running;
	int tickets;
	uint64_t peak_memory_bytes; /* the most that a run has taken; 0 until one has ended */
	bool has_error; /* in a reply that has not been handed out */
	bool *is_busy; /* by MPI process: it is running a task */
	int comm_status; /* negative once a process is lost */
	struct weir_error comm_error;
};

int weir_batch_check(const struct weir_batch_options *options, struct weir_error *err)
{
	if (options->comm != NULL && options->threads > 1)
		return WEIR_FAIL(err, EINVAL,
				 "under a launcher such as mpirun, each process runs one point at "
				 "a time; start more processes instead of using --threads");
	return 0;
}

static unsigned int full_width(const struct weir_batch_options *options)
{
	if (options->is_serial)
		return 1;
	if (options->comm != NULL)
		return (unsigned int)weir_comm_count(options->comm);
	return options->threads ?: weir_usable_cpus();
}

struct weir_batch *weir_batch_create(const struct weir_batch_options *options)
{
	struct weir_batch *batch = g_new0(struct weir_batch, 1);

	batch->options = *options;
	batch->max_running = full_width(options);
	batch->is_busy = g_new0(bool, weir_comm_count(options->comm));
	return batch;
}

bool weir_batch_is_stopping(const struct weir_batch *batch)
{
	return batch->stopping || *batch->options.signalled;
}

static void note_end(struct weir_batch *batch, struct run *run)
{
	batch->running--;
	batch->is_busy[run->follower] = false;
	run->follower = 0;
}

/* Cancels or forgets the run at `index` and those after it, so that they are started anew. */
static void rewind_to(struct weir_batch *batch, unsigned int index)
{
	while (batch->started > index) {
		struct run *run = &batch->runs[--batch->started];

		if (run->follower != 0)
			weir_comm_send(batch->options.comm, run->follower,
				       json_pack("{s:b}", "cancel", true));
		if (run->follower != 0 || run->child.pid != 0)
			note_end(batch, run);
		weir_child_run_cancel(&run->child);
		free(run->reply);
		run->reply = NULL;
	}
}

void weir_batch_submit(struct weir_batch *batch, json_t *tasks)
{
	rewind_to(batch, 0);
	json_decref(batch->tasks);
	g_free(batch->runs);
	batch->tasks = tasks;
	batch->runs = g_new0(struct run, json_array_size(tasks));
	batch->taken = 0;
	batch->has_error = false;
}

int weir_batch_close(struct weir_batch *batch, struct weir_error *err)
{
	weir_batch_submit(batch, NULL);

	const int status = batch->comm_status;

	if (status < 0)
		*err = batch->comm_error;
	g_free(batch->is_busy);
	g_free(batch);
	return status;
}

/*
 * Takes over the reply. A run that failed beside others may only have lacked the memory that they
 * took. So the batch goes on from that task, one at a time, and ends as it would have on one core.
 */
static void keep_reply(struct weir_batch *batch, unsigned int index, json_t *reply)
{
	struct run *run = &batch->runs[index];

	if (weir_result_count(reply, "status") == -EINTR && weir_batch_is_stopping(batch))
		weir_put_count(reply, "status", 0);
	run->reply = json_dumps(reply, JSON_COMPACT);

	const bool failed = weir_result_count(reply, "status") < 0;

	json_decref(reply);
	if (failed && (run->is_alone || weir_batch_is_stopping(batch))) {
		batch->has_error = true;
		batch->max_running = full_width(&batch->options);
	} else if (failed) {
		rewind_to(batch, index);
		batch->max_running = 1;
	}
}

/* With --threads, or with the processes of a launcher, the user has said how many run at once. */
static bool is_width_given(const struct weir_batch *batch)
{
	return batch->options.threads > 0 || batch->options.comm != NULL;
}

/* Otherwise the first task runs alone, to show how much memory a run takes. */
static bool is_learning_memory(const struct weir_batch *batch)
{
	return !is_width_given(batch) && batch->peak_memory_bytes == 0;
}

static bool may_start(const struct weir_batch *batch)
{
	struct weir_error unused;

	if (batch->started == json_array_size(batch->tasks) ||
	    batch->running >= batch->max_running || batch->has_error || batch->stopping ||
	    batch->comm_status != 0)
		return false;
	if (batch->running == 0 || is_width_given(batch))
		return true;
	/* Those that are running may not have taken their memory yet. */
	return !is_learning_memory(batch) &&
	       weir_memory_check((batch->running + 1) * batch->peak_memory_bytes, &unused) == 0;
}

static void start(struct weir_batch *batch)
{
	const struct weir_batch_options *options = &batch->options;
	const unsigned int index = batch->started++;
	struct run *run = &batch->runs[index];
	json_t *task = json_array_get(batch->tasks, index), *refusal = NULL;

	if (options->starting != NULL)
		options->starting(task, options->context);
	run->is_alone = batch->max_running == 1 || is_learning_memory(batch);
	run->ticket = ++batch->tickets;
	/* One is free, since no more tasks run than there are processes. */
	while (options->comm != NULL && batch->is_busy[run->follower])
		run->follower++;
	batch->running++;
	batch->is_busy[run->follower] = true;
	if (run->follower != 0)
		weir_comm_send(options->comm, run->follower,
			       json_pack("{s:i, s:O}", "run", run->ticket, "task", task));
	else
		refusal = weir_task_start(&run->child, options, task, run->is_alone);
	if (refusal != NULL) {
		note_end(batch, run);
		keep_reply(batch, index, refusal);
	}
}

/* Returns false if none of our own has ended. Passes on a signal that only this process had. */
static bool finish_own_run(struct weir_batch *batch)
{
	for (unsigned int i = batch->taken; i < batch->started; i++) {
		struct weir_child_run *child = &batch->runs[i].child;

		if (child->pid == 0 || !weir_child_run_has_ended(child, batch->stopping))
			continue;
		batch->peak_memory_bytes = MAX(batch->peak_memory_bytes, child->peak_memory_bytes);
		note_end(batch, &batch->runs[i]);
		keep_reply(batch, i, weir_task_reply(child));
		return true;
	}
	return false;
}

static void stop(struct weir_batch *batch)
{
	for (int to = 1; !batch->stopping && to < weir_comm_count(batch->options.comm); to++)
		weir_comm_send(batch->options.comm, to, json_pack("{s:b}", "stop", true));
	batch->stopping = true;
}

/* Once a process is lost, no follower can answer. The batch ends before the first of their runs. */
static void abandon_followers(struct weir_batch *batch)
{
	unsigned int index = batch->taken;

	while (index < batch->started && batch->runs[index].follower == 0)
		index++;
	rewind_to(batch, index);
}

/* The run may have been cancelled while its reply was on the way. */
static void keep_followers_reply(struct weir_batch *batch, int ticket, json_t *reply)
{
	for (unsigned int i = batch->taken; i < batch->started; i++) {
		if (batch->runs[i].ticket == ticket && batch->runs[i].follower != 0) {
			note_end(batch, &batch->runs[i]);
			keep_reply(batch, i, json_incref(reply));
		}
	}
}

/* Returns false if no follower has sent a reply. */
static bool finish_followers_run(struct weir_batch *batch)
{
	json_t *message, *reply;
	int from, ticket, stopping;

	if (batch->options.comm == NULL || batch->comm_status != 0)
		return false;
	batch->comm_status =
		weir_comm_receive(batch->options.comm, &from, &message, &batch->comm_error);
	if (batch->comm_status != 0)
		abandon_followers(batch);
	if (json_unpack(message, "{s:i, s:o, s:b}", "ran", &ticket, "reply", &reply, "stopping",
			&stopping) == 0) {
		if (stopping)
			stop(batch);
		keep_followers_reply(batch, ticket, reply);
	}
	json_decref(message);
	return message != NULL;
}

void weir_batch_keep_alive(struct weir_batch *batch)
{
	finish_followers_run(batch);
}

/* Returns false if nothing is running, and nothing may start. */
static bool advance(struct weir_batch *batch)
{
	if (*batch->options.signalled)
		stop(batch);
	if (may_start(batch))
		start(batch);
	else if (batch->running == 0)
		return false;
	else if (!finish_followers_run(batch) && !finish_own_run(batch))
		usleep(WEIR_BATCH_SLEEP_US);
	return true;
}

void weir_batch_run_all(struct weir_batch *batch)
{
	while (advance(batch))
		continue;
}

json_t *weir_batch_next(struct weir_batch *batch)
{
	while (batch->taken == batch->started || batch->runs[batch->taken].reply == NULL) {
		if (!advance(batch))
			return NULL;
	}

	json_t *reply = json_loads(batch->runs[batch->taken++].reply, 0, NULL);

	if (weir_result_count(reply, "status") < 0)
		batch->has_error = false;
	return reply;
}
