/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/pool.h"

#include <stdlib.h>

#include <rte_errno.h>

#define SLAB_FRAMES 256
/* Enough to push a tag. With it, the fields and the headers share a cache line. */
#define HEAP_HEADROOM_BYTES 8
#define MEMPOOL_CACHE_FRAMES 512

struct weir_slab {
	struct weir_slab *next;
	_Alignas(RTE_CACHE_LINE_SIZE) char frames[];
};

struct weir_pool weir_pool_on_heap(uint32_t room_bytes)
{
	return (struct weir_pool){.room_bytes = room_bytes};
}

static bool grow(struct weir_pool *pool)
{
	size_t buffer_at = sizeof(struct rte_mbuf) + sizeof(struct weir_frame_meta);
	size_t stride = RTE_CACHE_LINE_ROUNDUP(buffer_at + HEAP_HEADROOM_BYTES + pool->room_bytes);
	size_t bytes = sizeof(struct weir_slab) + SLAB_FRAMES * stride;
	struct weir_slab *slab = aligned_alloc(RTE_CACHE_LINE_SIZE, bytes);

	if (slab == NULL)
		return false;
	memset(slab, 0, bytes);
	slab->next = pool->slabs;
	pool->slabs = slab;
	for (size_t i = SLAB_FRAMES; i-- > 0;) {
		struct rte_mbuf *frame = (struct rte_mbuf *)(slab->frames + i * stride);

		frame->buf_addr = (char *)frame + buffer_at;
		frame->buf_len = (uint16_t)(stride - buffer_at);
		frame->nb_segs = 1;
		weir_frame_meta(frame)->link = pool->spare;
		pool->spare = frame;
	}
	return true;
}

struct rte_mbuf *weir_pool_get_from_heap(struct weir_pool *pool)
{
	if (pool->spare == NULL && !grow(pool))
		return NULL;

	struct rte_mbuf *frame = pool->spare;

	pool->spare = weir_frame_meta(frame)->link;
	pool->in_use++;
	frame->data_off = HEAP_HEADROOM_BYTES;
	weir_frame_set_held(frame, 0);
	weir_frame_meta(frame)->elided_bytes = 0;
	return frame;
}

/* This also takes the page faults now, and not under traffic. */
static void wipe(struct rte_mempool *mempool __rte_unused, void *context __rte_unused, void *object,
		 unsigned int index __rte_unused)
{
	struct rte_mbuf *frame = object;

	memset(frame->buf_addr, 0, frame->buf_len);
}

int weir_pool_in_dpdk(struct weir_pool *pool, const char *name, uint32_t frames,
		      uint32_t room_bytes)
{
	*pool = (struct weir_pool){.room_bytes = room_bytes};
	pool->mempool = rte_pktmbuf_pool_create(
		name, frames, RTE_MIN(frames / 2, (uint32_t)MEMPOOL_CACHE_FRAMES),
		WEIR_FRAME_PRIVATE_BYTES, (uint16_t)(RTE_PKTMBUF_HEADROOM + room_bytes),
		SOCKET_ID_ANY);
	if (pool->mempool == NULL)
		return -rte_errno;
	rte_mempool_obj_iter(pool->mempool, wipe, NULL);
	return 0;
}

uint64_t weir_pool_frame_cost_bytes(uint32_t room_bytes)
{
	/* A mempool adds a header to each object, pads it across memory channels, and has a ring.
	 */
	const uint64_t mempool_bytes = UINT64_C(4) * RTE_CACHE_LINE_SIZE;

	return sizeof(struct rte_mbuf) + WEIR_FRAME_PRIVATE_BYTES + RTE_PKTMBUF_HEADROOM +
	       room_bytes + mempool_bytes;
}

void weir_pool_destroy(struct weir_pool *pool)
{
	if (pool->mempool != NULL)
		rte_mempool_free(pool->mempool);
	while (pool->slabs != NULL) {
		struct weir_slab *slab = pool->slabs;

		pool->slabs = slab->next;
		free(slab);
	}
	*pool = (struct weir_pool){0};
}

struct rte_mbuf *weir_pool_copy(struct weir_pool *pool, struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = weir_pool_get(pool);

	if (copy == NULL)
		return NULL;
	if (frame->data_len > rte_pktmbuf_tailroom(copy)) {
		weir_pool_put(pool, copy);
		return NULL;
	}

	/* That field describes the mbuf, not the frame in it. */
	uint16_t icrc_at = weir_frame_meta(copy)->icrc_at;

	memcpy(weir_frame_data(copy), weir_frame_data(frame), frame->data_len);
	weir_frame_set_held(copy, frame->data_len);
	*weir_frame_meta(copy) = *weir_frame_meta(frame);
	weir_frame_meta(copy)->icrc_at = icrc_at;
	return copy;
}
