/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/pool.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_mbuf_pool_ops.h>

#include "port/pool_heap.h"
#include "port/ring.h"

#define SLAB_BYTES ((size_t)RTE_PGSIZE_2M)
#define MEMPOOL_CACHE_FRAMES 512

struct weir_slab {
	struct weir_slab *next;
	_Alignas(RTE_CACHE_LINE_SIZE) char frames[];
};

void weir_pool_wipe_long_head(const struct weir_pool *pool, struct rte_mbuf *frame)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	if (meta->has_long_head)
		memset(weir_frame_data(frame) + WEIR_FRAME_HEAD_BYTES, 0,
		       pool->head_bytes - WEIR_FRAME_HEAD_BYTES);
	meta->has_long_head = false;
}

static bool take_burst(struct weir_pool *pool, struct rte_mbuf **frames, unsigned int count)
{
	if (pool->mempool != NULL)
		return rte_pktmbuf_alloc_bulk(pool->mempool, frames, count) == 0;
	for (unsigned int i = 0; i < count; i++) {
		frames[i] = weir_pool_get_from_heap(pool, false);
		if (frames[i] == NULL) {
			weir_pool_put_burst(pool, frames, i);
			return false;
		}
	}
	return true;
}

bool weir_pool_get_burst(struct weir_pool *pool, struct rte_mbuf **frames, unsigned int count)
{
	WEIR_DEBUG_ASSERT(count <= WEIR_BURST);
	if (!take_burst(pool, frames, count))
		return false;
	for (unsigned int i = 0; unlikely(pool->head_bytes != 0) && i < count; i++)
		weir_pool_wipe_long_head(pool, frames[i]);
	return true;
}

struct rte_mbuf *weir_pool_get_whole(struct weir_pool *pool)
{
	struct rte_mbuf *frame = pool->mempool != NULL ? rte_pktmbuf_alloc(pool->mempool)
						       : weir_pool_get_from_heap(pool, true);

	return weir_pool_hand_out(pool, frame);
}

bool weir_pool_is_whole(const struct weir_pool *pool, const struct rte_mbuf *frame)
{
	return pool->mempool != NULL ? frame->pool == pool->mempool
				     : frame->buf_len >= WEIR_WHOLE_BUFFER_BYTES;
}

struct rte_mbuf *weir_pool_make_whole(struct weir_pool *pool, struct rte_mbuf *frame)
{
	if (weir_pool_is_whole(pool, frame))
		return frame;

	struct rte_mbuf *whole = weir_pool_get_whole(pool);

	if (whole == NULL)
		return NULL;

	const uint32_t bytes = weir_frame_bytes(frame);
	const uint8_t *data = weir_frame_whole(frame, weir_frame_data(whole));

	if (data != weir_frame_data(whole))
		memcpy(weir_frame_data(whole), data, bytes);
	weir_frame_set_held(whole, bytes);
	weir_frame_meta(whole)->arrival_ps = weir_frame_meta(frame)->arrival_ps;
	weir_frame_meta(whole)->link_arrival_ps = weir_frame_meta(frame)->link_arrival_ps;
	weir_frame_meta(whole)->priority = weir_frame_meta(frame)->priority;
	weir_pool_put(pool, frame);
	return whole;
}

/* This also takes the page faults now, and not under traffic. */
static void init_frame(struct rte_mempool *mempool, void *context, void *object, unsigned int index)
{
	struct rte_mbuf *frame = object;

	rte_pktmbuf_init(mempool, context, object, index);
	memset(frame->buf_addr, 0, frame->buf_len);
}

/* Allocates memory for that many more objects of the mempool. NULL if there is none. */
static char *add_slab(struct weir_pool *pool, uint32_t frames, size_t *bytes)
{
	const struct rte_mempool *mempool = pool->mempool;

	*bytes =
		(size_t)frames * (mempool->header_size + mempool->elt_size + mempool->trailer_size);

	const size_t slab_bytes = RTE_ALIGN_CEIL(sizeof(struct weir_slab) + *bytes, SLAB_BYTES);
	struct weir_slab *slab = aligned_alloc(SLAB_BYTES, slab_bytes);

	if (slab == NULL)
		return NULL;
	/* Small pages do as well, only more slowly. */
	madvise(slab, slab_bytes, MADV_HUGEPAGE);
	slab->next = pool->slabs;
	pool->slabs = slab;
	return slab->frames;
}

static int populate_own(struct weir_pool *pool, uint32_t frames)
{
	size_t bytes;
	char *memory = add_slab(pool, frames, &bytes);

	if (memory == NULL)
		return -ENOMEM;
	return rte_mempool_populate_iova(pool->mempool, memory, RTE_BAD_IOVA, bytes, NULL, NULL);
}

int weir_pool_in_dpdk(struct weir_pool *pool, const char *name, const struct weir_pool_plan *plan,
		      bool eal_memory, int numa_node)
{
	struct rte_pktmbuf_pool_private layout = {
		.mbuf_data_room_size = (uint16_t)(RTE_PKTMBUF_HEADROOM + plan->room_bytes),
		.mbuf_priv_size = WEIR_FRAME_PRIVATE_BYTES,
	};
	/*
	 * Only for DMA must an mbuf not cross a page. Otherwise they are packed, as AF_XDP needs:
	 * in DPDK 22.11 it registers no more than their sum with the kernel.
	 */
	const bool for_dma = eal_memory && (rte_eal_has_pci() || rte_eal_has_hugepages());

	*pool = (struct weir_pool){.room_bytes = plan->room_bytes, .head_bytes = plan->head_bytes};
	pool->mempool = rte_mempool_create_empty(
		name, eal_memory ? plan->frames : plan->most_frames,
		sizeof(struct rte_mbuf) + layout.mbuf_priv_size + layout.mbuf_data_room_size,
		RTE_MIN(plan->frames / 2, (uint32_t)MEMPOOL_CACHE_FRAMES), sizeof(layout),
		numa_node, for_dma ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
	if (pool->mempool == NULL)
		return -rte_errno;

	/* weir_pool_is_low() looks into the ring of a pool that can grow. */
	int rc = rte_mempool_set_ops_byname(
		pool->mempool, eal_memory ? rte_mbuf_best_mempool_ops() : "ring_mp_mc", NULL);

	if (rc != 0)
		return rc;
	rte_pktmbuf_pool_init(pool->mempool, &layout);
	rc = eal_memory ? rte_mempool_populate_default(pool->mempool)
			: populate_own(pool, plan->frames);
	if (rc < 0)
		return rc;
	pool->frames = rte_mempool_obj_iter(pool->mempool, init_frame, NULL);
	pool->low_frames = pool->frames < pool->mempool->size ? plan->low_frames : 0;
	return 0;
}

bool weir_pool_is_low(const struct weir_pool *pool, unsigned int times)
{
	const uint32_t low_frames = atomic_load_explicit(&pool->low_frames, memory_order_relaxed);

	return low_frames != 0 && weir_ring_count(pool->mempool->pool_data) < times * low_frames;
}

static void init_added_frame(struct rte_mempool *mempool, void *context, void *object,
			     rte_iova_t iova)
{
	*rte_mempool_get_header(object) = (struct rte_mempool_objhdr){.mp = mempool, .iova = iova};
	init_frame(mempool, context, object, 0);
}

/* Not rte_mempool_populate_iova(), which lets workers get an object before it is an mbuf. */
void weir_pool_grow(struct weir_pool *pool, uint32_t frames)
{
	const uint32_t count = RTE_MIN(frames, pool->mempool->size - pool->frames);
	size_t bytes;
	char *memory = count > 0 ? add_slab(pool, count, &bytes) : NULL;

	if (memory != NULL)
		pool->frames += rte_mempool_op_populate_default(
			pool->mempool, count, memory, RTE_BAD_IOVA, bytes, init_added_frame, NULL);
	if (memory == NULL || pool->frames == pool->mempool->size)
		pool->low_frames = 0;
}

uint64_t weir_pool_frame_cost_bytes(uint32_t room_bytes)
{
	/* A mempool adds a header and padding to each object, and a slot in its ring. */
	const uint64_t mempool_bytes = UINT64_C(4) * RTE_CACHE_LINE_SIZE;

	return sizeof(struct rte_mbuf) + WEIR_FRAME_PRIVATE_BYTES + RTE_PKTMBUF_HEADROOM +
	       room_bytes + mempool_bytes;
}

void weir_pool_destroy(struct weir_pool *pool)
{
	if (pool->mempool != NULL)
		rte_mempool_free(pool->mempool);
	weir_frame_heap_destroy(pool->heap);
	while (pool->slabs != NULL) {
		struct weir_slab *slab = pool->slabs;

		pool->slabs = slab->next;
		free(slab);
	}
	*pool = (struct weir_pool){0};
}

struct rte_mbuf *weir_pool_copy(struct weir_pool *pool, struct rte_mbuf *frame)
{
	struct rte_mbuf *copy =
		weir_pool_is_whole(pool, frame) ? weir_pool_get_whole(pool) : weir_pool_get(pool);

	if (copy == NULL)
		return NULL;
	/* A frame that a switch has tagged or encapsulated begins in the headroom. */
	copy->data_off = RTE_MIN(copy->data_off, frame->data_off);
	if (frame->data_len > rte_pktmbuf_tailroom(copy)) {
		weir_pool_put(pool, copy);
		return NULL;
	}

	/* icrc_at describes the mbuf's buffer, not the frame in it, so it is not copied. */
	uint16_t icrc_at = weir_frame_meta(copy)->icrc_at;

	memcpy(weir_frame_data(copy), weir_frame_data(frame), frame->data_len);
	weir_frame_set_held(copy, frame->data_len);
	*weir_frame_meta(copy) = *weir_frame_meta(frame);
	weir_frame_meta(copy)->icrc_at = icrc_at;
	/* Nor will `icrc_at` wipe the ICRC that was copied, if that lies beyond the usual head. */
	weir_frame_meta(copy)->has_long_head = frame->data_len > WEIR_FRAME_HEAD_BYTES;
	return copy;
}
