/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A pool of cells that workers share without an atomic operation for each frame. A worker leases
 * cells in chunks and spends them privately, so the pool can never be overcommitted. What others
 * hold counts as used, which understates the free space by at most two chunks for each worker.
 * A lone worker holds the whole pool, and is exact.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

/* Cells guard no data, so relaxed order is enough. */
struct weir_cell_pool {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint32_t unleased_cells;
};

struct weir_lease {
	uint32_t held_cells;
	uint32_t unleased_cells; /* as last seen */
	uint32_t chunk_cells;
	struct weir_cell_pool *pool;
};

/* Call for each of the `workers`, with the same pool and size. */
void weir_lease_init(struct weir_lease *lease, struct weir_cell_pool *pool, uint32_t pool_cells,
		     unsigned int workers);

/* Takes more from the pool, so that the lease holds `cells`. False if the pool is short. */
bool weir_lease_extend(struct weir_lease *lease, uint32_t cells);

/* Between bursts: returns surplus cells, or all of them if idle, and rereads the pool's level. */
void weir_lease_settle(struct weir_lease *lease, bool idle);

static inline uint32_t weir_lease_free_cells(const struct weir_lease *lease)
{
	return lease->held_cells + lease->unleased_cells;
}

static inline bool weir_lease_take(struct weir_lease *lease, uint32_t cells)
{
	if (unlikely(lease->held_cells < cells) && !weir_lease_extend(lease, cells))
		return false;
	lease->held_cells -= cells;
	return true;
}

static inline void weir_lease_give(struct weir_lease *lease, uint32_t cells)
{
	lease->held_cells += cells;
}
