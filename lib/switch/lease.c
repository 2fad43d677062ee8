/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/lease.h"

#include "base/assert.h"

/* All the leases together keep back at most a 64th of the pool. */
#define CHUNKS_PER_WORKER 128

void weir_lease_init(struct weir_lease *lease, struct weir_cell_pool *pool, uint32_t pool_cells,
		     unsigned int workers)
{
	WEIR_ASSERT(workers > 0);
	*lease = (struct weir_lease){
		.held_cells = workers == 1 ? pool_cells : 0,
		.unleased_cells = workers == 1 ? 0 : pool_cells,
		.chunk_cells = pool_cells / (CHUNKS_PER_WORKER * workers),
		.pool = pool,
	};
	atomic_init(&pool->unleased_cells, lease->unleased_cells);
}

bool weir_lease_extend(struct weir_lease *lease, uint32_t cells)
{
	uint32_t needed = cells - lease->held_cells;
	uint32_t unleased =
		atomic_load_explicit(&lease->pool->unleased_cells, memory_order_relaxed);
	uint32_t taken;

	WEIR_DEBUG_ASSERT(cells > lease->held_cells);
	do {
		lease->unleased_cells = unleased;
		if (unleased < needed)
			return false;
		taken = RTE_MIN(unleased, needed + lease->chunk_cells);
	} while (!atomic_compare_exchange_weak_explicit(&lease->pool->unleased_cells, &unleased,
							unleased - taken, memory_order_relaxed,
							memory_order_relaxed));
	lease->unleased_cells -= taken;
	lease->held_cells += taken;
	return true;
}

void weir_lease_settle(struct weir_lease *lease, bool idle)
{
	if (lease->held_cells > (idle ? 0 : 2 * lease->chunk_cells)) {
		uint32_t kept = idle ? 0 : lease->chunk_cells;

		atomic_fetch_add_explicit(&lease->pool->unleased_cells, lease->held_cells - kept,
					  memory_order_relaxed);
		lease->held_cells = kept;
	}
	lease->unleased_cells =
		atomic_load_explicit(&lease->pool->unleased_cells, memory_order_relaxed);
}
