/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The mbuf pools of a live run. They are on the NUMA node of the first NIC, and each other node
 * with a NIC has a pair of its own, as large: one port's frames can fill a switch's whole buffer.
 */
#include "base/macros.h"
#include "live/live.h"
#include "os/memory.h"
#include "os/system.h"

/* A pool grows by at most this much at once, so that the main thread is not held up. */
#define MOST_GROWTH_FRAMES 32768U

_Static_assert(RTE_MAX_NUMA_NODES <= 32, "nodes are the bits of a word");

static int node_of(const struct weir_live *live, uint32_t port)
{
	return live->plan.kinds[port] == WEIR_LINK_DEVICE
		       ? weir_device_numa_node(live->spec->lab.ports[port].device)
		       : SOCKET_ID_ANY;
}

/* Returns the first NIC's node, and sets a mask of the others. */
static int find_nodes(const struct weir_live *live, uint32_t *far)
{
	int home = SOCKET_ID_ANY;

	*far = 0;
	for (uint32_t i = 0; i < live->spec->lab.port_count; i++) {
		const int node = node_of(live, i);

		if (home == SOCKET_ID_ANY)
			home = node;
		else if (node != SOCKET_ID_ANY && node != home)
			*far |= 1U << node;
	}
	return home;
}

uint64_t weir_pools_bytes(const struct weir_live *live)
{
	uint32_t far;

	find_nodes(live, &far);
	return live->plan.memory_bytes * (1 + __builtin_popcount(far));
}

static int create(struct weir_pool *pool, const char *use, const struct weir_pool_plan *plan,
		  bool eal_memory, int node)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "%s%d", use, node);
	return weir_pool_in_dpdk(pool, name, plan, eal_memory, node);
}

static int create_pair(const struct weir_plan *plan, struct weir_pool *hosts,
		       struct weir_pool *devices, bool eal_memory, int node, struct weir_error *err)
{
	const double megabytes = (double)plan->memory_bytes / 1e6;
	const int rc = create(hosts, "hosts", &plan->host_pool, eal_memory, node)
			       ?: create(devices, "devices", &plan->device_pool, eal_memory, node);

	if (rc != 0 && node != SOCKET_ID_ANY)
		return WEIR_FAIL(
			err, -rc,
			"cannot make %.0f MB of mbufs on NUMA node %d, where a NIC is: %s; "
			"reserve huge pages there with weir-setup-nic" WEIR_SETUP_NIC_NOTE
			", or lower "
			"tester.memory",
			megabytes, node, strerror(-rc));
	if (rc != 0)
		return WEIR_FAIL(err, -rc,
				 "cannot make %.0f MB of mbufs: %s; give DPDK more memory, or "
				 "lower tester.memory",
				 megabytes, strerror(-rc));
	return 0;
}

int weir_pools_create(struct weir_live *live, bool eal_memory, struct weir_error *err)
{
	uint32_t far;
	const int home = find_nodes(live, &far);
	int rc = create_pair(&live->plan, &live->host_pool, &live->device_pool, eal_memory, home,
			     err);

	WEIR_FOR_EACH_BIT(node, far)
		rc = rc
			     ?: create_pair(&live->plan, &live->far_host_pools[node],
					    &live->far_device_pools[node], eal_memory, (int)node,
					    err);
	for (uint32_t i = 0; far != 0 && i < live->spec->lab.port_count; i++) {
		const int node = node_of(live, i);

		if (node != SOCKET_ID_ANY && node != home)
			live->plan.placements[i].host_pool = &live->far_host_pools[node];
	}
	return rc;
}

struct rte_mempool *weir_pools_for_device(const struct weir_live *live, uint32_t port)
{
	const int node = node_of(live, port);
	struct rte_mempool *far =
		node != SOCKET_ID_ANY ? live->far_device_pools[node].mempool : NULL;

	return far != NULL ? far : live->device_pool.mempool;
}

static void add_pool(struct weir_mbuf_count *count, const struct weir_pool *pool)
{
	if (pool->mempool == NULL)
		return;
	count->all += pool->frames;
	count->free += rte_mempool_avail_count(pool->mempool);
}

struct weir_mbuf_count weir_pools_count(const struct weir_live *live)
{
	struct weir_mbuf_count count = {0};

	add_pool(&count, &live->host_pool);
	add_pool(&count, &live->device_pool);
	for (unsigned int node = 0; node < RTE_MAX_NUMA_NODES; node++) {
		add_pool(&count, &live->far_host_pools[node]);
		add_pool(&count, &live->far_device_pools[node]);
	}
	return count;
}

/* It grows at twice the low mark, so that the workers seldom have to wait. */
static void grow_if_low(struct weir_pool *pool)
{
	if (!weir_pool_is_low(pool, 2))
		return;

	const uint32_t frames = RTE_MIN(pool->frames / 2, MOST_GROWTH_FRAMES);
	const uint64_t bytes = frames * weir_pool_frame_cost_bytes(pool->room_bytes);
	struct weir_error unused;

	weir_pool_grow(pool, weir_memory_check(bytes, &unused) == 0 ? frames : 0);
}

/* memif has no rx_nombuf counter: it just leaves frames in its ring. So we check the pool. */
void weir_pools_watch(struct weir_live *live)
{
	const struct rte_mempool *pool = live->device_pool.mempool;

	grow_if_low(&live->host_pool);
	grow_if_low(&live->device_pool);
	if (live->rx_nombuf || live->session == NULL)
		return;

	/* Mbufs in the other workers' caches count as available, but are out of reach. */
	const unsigned int cached = (live->plan.workers - 1) * 2 * pool->cache_size;

	if (rte_mempool_avail_count(pool) >= cached + WEIR_BURST)
		return;
	live->rx_nombuf = true;
	live->device_pool.ran_dry = true;
	weir_live_notice(live, "the mbufs (packet buffers) have run out, so the run is invalid; "
			       "raise tester.memory");
}

void weir_pools_settle(struct weir_live *live)
{
	for (unsigned int node = 0; node < RTE_MAX_NUMA_NODES; node++) {
		if (atomic_exchange(&live->far_host_pools[node].ran_dry, false))
			live->host_pool.ran_dry = true;
	}
}

void weir_pools_destroy(struct weir_live *live)
{
	weir_pool_destroy(&live->host_pool);
	weir_pool_destroy(&live->device_pool);
	for (unsigned int node = 0; node < RTE_MAX_NUMA_NODES; node++) {
		weir_pool_destroy(&live->far_host_pools[node]);
		weir_pool_destroy(&live->far_device_pools[node]);
	}
}
