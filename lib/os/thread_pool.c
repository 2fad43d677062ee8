/* SPDX-License-Identifier: BSD-3-Clause */
#include "os/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include <rte_pause.h>

#include "base/alloc.h"
#include "base/wall_clock.h"

/* A thread that has waited this long gives up its CPU. Waking it again takes about as long. */
#define SPIN_S 100e-6

/* The tasks of a batch that no thread has taken yet. */
struct range {
	_Alignas(uint64_t) uint32_t first;
	uint32_t end;
};

struct member {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic struct range untaken;
	uint32_t *tasks;
	struct weir_thread_pool *pool;
	pthread_t thread;
	_Alignas(RTE_CACHE_LINE_SIZE) uint32_t added; /* to the next batch */
};

struct weir_thread_pool {
	weir_task_fn *run;
	void *context;
	struct member *members;
	unsigned int member_count;
	unsigned int started_count; /* with the caller */
	GMutex lock;
	GCond wakeup;
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t batches; /* that have begun */
	_Atomic unsigned int sleepers;
	atomic_bool quit;
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t unfinished; /* tasks */
};

unsigned int weir_usable_cpus(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static bool take(struct member *from, bool steals, uint32_t *task)
{
	struct range range = atomic_load(&from->untaken);

	while (range.first < range.end) {
		const struct range rest = {range.first + !steals, range.end - steals};

		if (atomic_compare_exchange_weak(&from->untaken, &range, rest)) {
			*task = from->tasks[steals ? rest.end : range.first];
			return true;
		}
	}
	return false;
}

static void work(struct weir_thread_pool *pool, unsigned int self)
{
	uint32_t done = 0;

	for (unsigned int i = 0; i < pool->member_count; i++) {
		struct member *from = &pool->members[(self + i) % pool->member_count];

		for (uint32_t task; take(from, i > 0, &task); done++)
			pool->run(pool->context, task, self);
	}
	if (done > 0)
		atomic_fetch_sub(&pool->unfinished, done);
}

static void await_batch(struct weir_thread_pool *pool, uint64_t seen)
{
	for (const double until_s = weir_wall_s() + SPIN_S; weir_wall_s() < until_s; rte_pause()) {
		if (atomic_load(&pool->batches) != seen)
			return;
	}
	g_mutex_lock(&pool->lock);
	atomic_fetch_add(&pool->sleepers, 1);
	while (atomic_load(&pool->batches) == seen)
		g_cond_wait(&pool->wakeup, &pool->lock);
	atomic_fetch_sub(&pool->sleepers, 1);
	g_mutex_unlock(&pool->lock);
}

static void *help(void *argument)
{
	struct member *self = argument;
	struct weir_thread_pool *pool = self->pool;

	for (;;) {
		const uint64_t seen = atomic_load(&pool->batches);

		if (atomic_load(&pool->quit))
			return NULL;
		work(pool, (unsigned int)(self - pool->members));
		await_batch(pool, seen);
	}
}

static void wake_helpers(struct weir_thread_pool *pool)
{
	atomic_fetch_add(&pool->batches, 1);
	if (atomic_load(&pool->sleepers) == 0)
		return;
	g_mutex_lock(&pool->lock);
	g_cond_broadcast(&pool->wakeup);
	g_mutex_unlock(&pool->lock);
}

struct weir_thread_pool *weir_thread_pool_create(unsigned int threads, uint32_t most_tasks,
						 weir_task_fn *run, void *context)
{
	struct weir_thread_pool *pool = weir_new_lines(1, sizeof(*pool));

	pool->run = run;
	pool->context = context;
	pool->members = weir_new_lines(threads, sizeof(*pool->members));
	pool->member_count = threads;
	g_mutex_init(&pool->lock);
	g_cond_init(&pool->wakeup);
	for (unsigned int i = 0; i < threads; i++) {
		pool->members[i].tasks = weir_new_lines(most_tasks, sizeof(uint32_t));
		pool->members[i].pool = pool;
	}
	/* If the system refuses a thread, the others steal its tasks. */
	for (pool->started_count = 1; pool->started_count < threads; pool->started_count++) {
		struct member *member = &pool->members[pool->started_count];

		if (pthread_create(&member->thread, NULL, help, member) != 0)
			break;
	}
	return pool;
}

void weir_thread_pool_destroy(struct weir_thread_pool *pool)
{
	if (pool == NULL)
		return;
	atomic_store(&pool->quit, true);
	wake_helpers(pool);
	for (unsigned int i = 1; i < pool->started_count; i++)
		pthread_join(pool->members[i].thread, NULL);
	for (unsigned int i = 0; i < pool->member_count; i++)
		free(pool->members[i].tasks);
	g_cond_clear(&pool->wakeup);
	g_mutex_clear(&pool->lock);
	free(pool->members);
	free(pool);
}

void weir_thread_pool_add(struct weir_thread_pool *pool, uint32_t task, unsigned int home)
{
	struct member *member = &pool->members[home];

	member->tasks[member->added++] = task;
}

void weir_thread_pool_run(struct weir_thread_pool *pool)
{
	for (struct member *member = pool->members; member < pool->members + pool->member_count;
	     member++) {
		atomic_fetch_add(&pool->unfinished, member->added);
		atomic_store(&member->untaken, ((struct range){0, member->added}));
		member->added = 0;
	}
	wake_helpers(pool);
	work(pool, 0);
	for (const double until_s = weir_wall_s() + SPIN_S; atomic_load(&pool->unfinished) > 0;) {
		if (weir_wall_s() < until_s)
			rte_pause();
		else
			sched_yield();
	}
}
