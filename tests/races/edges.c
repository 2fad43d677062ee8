/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tells ThreadSanitizer of the orderings that DPDK's own libraries give, which it cannot see: an
 * lcore's start and end, and an mbuf's way through a mempool. Each orders only what DPDK promises.
 */
#include <rte_launch.h>
#include <rte_mempool.h>

struct lcore {
	lcore_function_t *function;
	void *argument;
	char ended;
};

static struct lcore lcores[RTE_MAX_LCORE];
static struct rte_mempool_ops real_ops[RTE_MEMPOOL_MAX_OPS_IDX];

/* Of <sanitizer/tsan_interface.h>, which clang-tidy may not have. */
void release(void *address) __asm__("__tsan_release");
void acquire(void *address) __asm__("__tsan_acquire");

/* The linker sends weir's calls here: see meson.build. */
int real_launch(lcore_function_t *function, void *argument,
		unsigned int id) __asm__("__real_rte_eal_remote_launch");
int launch(lcore_function_t *function, void *argument,
	   unsigned int id) __asm__("__wrap_rte_eal_remote_launch");
void real_wait_for_all(void) __asm__("__real_rte_eal_mp_wait_lcore");
void wait_for_all(void) __asm__("__wrap_rte_eal_mp_wait_lcore");

static int enqueue(struct rte_mempool *pool, void *const *objects, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		release(objects[i]);
	return real_ops[pool->ops_index].enqueue(pool, objects, count);
}

static int dequeue(struct rte_mempool *pool, void **objects, unsigned int count)
{
	const int rc = real_ops[pool->ops_index].dequeue(pool, objects, count);

	for (unsigned int i = 0; rc == 0 && i < count; i++)
		acquire(objects[i]);
	return rc;
}

static void watch_mempools(void)
{
	for (uint32_t i = 0; i < rte_mempool_ops_table.num_ops; i++) {
		struct rte_mempool_ops *ops = &rte_mempool_ops_table.ops[i];

		if (ops->enqueue == enqueue)
			continue;
		real_ops[i] = *ops;
		ops->enqueue = enqueue;
		ops->dequeue = dequeue;
	}
}

static int run_lcore(void *argument)
{
	struct lcore *lcore = argument;

	acquire(lcore);

	const int rc = lcore->function(lcore->argument);

	release(&lcore->ended);
	return rc;
}

int launch(lcore_function_t *function, void *argument, unsigned int id)
{
	watch_mempools();
	lcores[id].function = function;
	lcores[id].argument = argument;
	release(&lcores[id]);
	return real_launch(run_lcore, &lcores[id], id);
}

void wait_for_all(void)
{
	real_wait_for_all();
	for (unsigned int id = 0; id < RTE_MAX_LCORE; id++)
		acquire(&lcores[id].ended);
}
