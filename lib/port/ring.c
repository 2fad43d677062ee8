/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/ring.h"

#include "base/alloc.h"
#include "base/compat.h"

struct rte_ring *weir_ring_create(unsigned int slots, unsigned int element_bytes)
{
	const ssize_t bytes = rte_ring_get_memsize_elem(element_bytes, rte_align32pow2(slots + 1));

	WEIR_ASSERT(bytes > 0);

	struct rte_ring *ring = weir_new_lines(1, bytes);

	rte_ring_init(ring, "weir", slots, RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
	return ring;
}

void weir_ring_destroy_with_frames(struct rte_ring *ring, struct weir_pool *pool)
{
	struct rte_mbuf *frames[WEIR_BURST];
	unsigned int count;

	while (ring != NULL &&
	       (count = rte_ring_sc_dequeue_burst(ring, (void **)frames, WEIR_BURST, NULL)) > 0)
		weir_pool_put_burst(pool, frames, count);
	free(ring);
}
