/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/pool.h"

#include <stdlib.h>
#include <sys/mman.h>

#include <rte_errno.h>
#include <rte_mbuf_pool_ops.h>

#include "base/built.h"

/* The first slab is small, for small labs. The others are huge pages, which spares the TLB. */
#define FIRST_SLAB_BYTES ((size_t)256 << 10)
#define SLAB_BYTES ((size_t)RTE_PGSIZE_2M)
#define MEMPOOL_CACHE_FRAMES 512

struct weir_slab {
	struct weir_slab *next;
	_Alignas(RTE_CACHE_LINE_SIZE) char frames[];
};

struct weir_pool weir_pool_on_heap(uint32_t room_bytes)
{
	return (struct weir_pool){.room_bytes = room_bytes};
}

static struct weir_slab *allocate_slab(const struct weir_pool *pool, size_t stride, size_t *bytes)
{
	/* A slab for each frame starts sooner, and lets ASan see an overrun into the next. */
	if (WEIR_FUZZING) {
		*bytes = sizeof(struct weir_slab) + stride;
		return aligned_alloc(RTE_CACHE_LINE_SIZE, *bytes);
	}
	*bytes = pool->slabs == NULL ? FIRST_SLAB_BYTES : SLAB_BYTES;

	struct weir_slab *slab = aligned_alloc(*bytes, *bytes);

	if (slab != NULL)
		madvise(slab, *bytes, MADV_HUGEPAGE);
	return slab;
}

/* Frames are laid out as in a mempool, which weir_frame_prefetch() counts on. */
static bool grow(struct weir_pool *pool, struct rte_mbuf **spare, uint32_t room_bytes)
{
	const size_t buffer_at = sizeof(struct rte_mbuf) + WEIR_FRAME_PRIVATE_BYTES;
	const size_t stride = RTE_CACHE_LINE_ROUNDUP(buffer_at + RTE_PKTMBUF_HEADROOM + room_bytes);
	size_t bytes;
	struct weir_slab *slab = allocate_slab(pool, stride, &bytes);

	if (slab == NULL)
		return false;
	memset(slab, 0, bytes);
	slab->next = pool->slabs;
	pool->slabs = slab;
	for (size_t i = (bytes - sizeof(*slab)) / stride; i-- > 0;) {
		struct rte_mbuf *frame = (struct rte_mbuf *)(slab->frames + i * stride);

		frame->buf_addr = (char *)frame + buffer_at;
		frame->buf_len = (uint16_t)(stride - buffer_at);
		frame->nb_segs = 1;
		weir_frame_meta(frame)->link = *spare;
		*spare = frame;
	}
	return true;
}

static inline struct rte_mbuf *take(struct weir_pool *pool, struct rte_mbuf **spare,
				    uint32_t room_bytes)
{
	if (*spare == NULL && !grow(pool, spare, room_bytes))
		return NULL;

	struct rte_mbuf *frame = *spare;

	*spare = weir_frame_meta(frame)->link;
	pool->in_use++;
	frame->data_off = RTE_PKTMBUF_HEADROOM;
	weir_frame_set_held(frame, 0);
	weir_frame_meta(frame)->elided_bytes = 0;
	return frame;
}

struct rte_mbuf *weir_pool_get_from_heap(struct weir_pool *pool)
{
	return take(pool, &pool->spare, pool->room_bytes);
}

bool weir_pool_get_burst(struct weir_pool *pool, struct rte_mbuf **frames, unsigned int count)
{
	if (pool->mempool != NULL)
		return rte_pktmbuf_alloc_bulk(pool->mempool, frames, count) == 0;
	for (unsigned int i = 0; i < count; i++) {
		frames[i] = weir_pool_get_from_heap(pool);
		if (frames[i] == NULL) {
			weir_pool_put_burst(pool, frames, i);
			return false;
		}
	}
	return true;
}

struct rte_mbuf *weir_pool_get_whole(struct weir_pool *pool)
{
	struct rte_mbuf *frame = pool->mempool != NULL
					 ? rte_pktmbuf_alloc(pool->mempool)
					 : take(pool, &pool->spare_whole, WEIR_WHOLE_ROOM_BYTES);

	if (unlikely(frame == NULL))
		pool->ran_dry = true;
	return frame;
}

static bool is_whole(const struct weir_pool *pool, const struct rte_mbuf *frame)
{
	return pool->mempool != NULL ? frame->pool == pool->mempool
				     : frame->buf_len >= WEIR_WHOLE_ROOM_BYTES;
}

struct rte_mbuf *weir_pool_make_whole(struct weir_pool *pool, struct rte_mbuf *frame)
{
	if (is_whole(pool, frame))
		return frame;

	struct rte_mbuf *whole = weir_pool_get_whole(pool);

	if (whole == NULL)
		return NULL;

	const uint32_t bytes = weir_frame_bytes(frame);
	const uint8_t *data = weir_frame_whole(frame, weir_frame_data(whole));

	if (data != weir_frame_data(whole))
		memcpy(weir_frame_data(whole), data, bytes);
	weir_frame_set_held(whole, bytes);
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

static void unmap(struct rte_mempool_memhdr *chunk, void *context __rte_unused)
{
	munmap(chunk->addr, chunk->len);
}

static int populate_own(struct rte_mempool *mempool)
{
	const size_t bytes = RTE_ALIGN_CEIL(
		(size_t)(mempool->size + 1) *
			(mempool->header_size + mempool->elt_size + mempool->trailer_size),
		(size_t)RTE_PGSIZE_2M);
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return -errno;
	/* Small pages do as well, only more slowly. */
	madvise(memory, bytes, MADV_HUGEPAGE);

	int rc = rte_mempool_populate_iova(mempool, memory, RTE_BAD_IOVA, bytes, unmap, NULL);

	if (rc <= 0)
		munmap(memory, bytes);
	return rc != 0 ? rc : -ENOMEM;
}

int weir_pool_in_dpdk(struct weir_pool *pool, const char *name, uint32_t frames,
		      uint32_t room_bytes, bool eal_memory, int numa_node)
{
	struct rte_pktmbuf_pool_private layout = {
		.mbuf_data_room_size = (uint16_t)(RTE_PKTMBUF_HEADROOM + room_bytes),
		.mbuf_priv_size = WEIR_FRAME_PRIVATE_BYTES,
	};

	*pool = (struct weir_pool){.room_bytes = room_bytes};
	pool->mempool = rte_mempool_create_empty(
		name, frames,
		sizeof(struct rte_mbuf) + layout.mbuf_priv_size + layout.mbuf_data_room_size,
		RTE_MIN(frames / 2, (uint32_t)MEMPOOL_CACHE_FRAMES), sizeof(layout), numa_node,
		eal_memory ? 0 : RTE_MEMPOOL_F_NO_IOVA_CONTIG);
	if (pool->mempool == NULL)
		return -rte_errno;

	int rc = rte_mempool_set_ops_byname(pool->mempool, rte_mbuf_best_mempool_ops(), NULL);

	if (rc != 0)
		return rc;
	rte_pktmbuf_pool_init(pool->mempool, &layout);
	rc = eal_memory ? rte_mempool_populate_default(pool->mempool) : populate_own(pool->mempool);
	if (rc < 0)
		return rc;
	rte_mempool_obj_iter(pool->mempool, init_frame, NULL);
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
	struct rte_mbuf *copy =
		is_whole(pool, frame) ? weir_pool_get_whole(pool) : weir_pool_get(pool);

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
