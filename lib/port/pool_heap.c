/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/pool_heap.h"

#include <assert.h>
#include <glib.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/built.h"

/* The first slab is small, for small labs. The others are huge pages, which spares the TLB. */
#define FIRST_SLAB_BYTES ((size_t)256 << 10)
#define SLAB_BYTES ((size_t)RTE_PGSIZE_2M)

/* A frame is laid out as in a mempool, but its buffer begins right after its metadata. */
#define BUFFER_AT (sizeof(struct rte_mbuf) + sizeof(struct weir_frame_meta))
/* So an ordinary frame's headroom is the rest of that cache line. */
#define HEADROOM_BYTES (WEIR_FRAME_PRIVATE_BYTES - sizeof(struct weir_frame_meta))

static_assert(HEADROOM_BYTES >= WEIR_VLAN_BYTES, "a switch may tag a frame");

/* Pools come here only for a burst of frames at a time. */
struct weir_frame_heap {
	pthread_mutex_t lock; /* not a GMutex, which ThreadSanitizer cannot see */
	GPtrArray *slabs;
	char *unused; /* the rest of the newest slab */
	size_t unused_bytes;
	GPtrArray *spare[2]; /* ordinary frames, and whole ones */
};

struct weir_pool weir_pool_on_heap(uint32_t room_bytes)
{
	WEIR_ASSERT(room_bytes >= WEIR_FRAME_HEAD_BYTES && room_bytes <= WEIR_MAX_FRAME_BYTES);
	return (struct weir_pool){.room_bytes = room_bytes};
}

static struct weir_frame_heap *heap_of(struct weir_pool *pool)
{
	if (pool->heap == NULL) {
		pool->heap = g_new(struct weir_frame_heap, 1);
		*pool->heap = (struct weir_frame_heap){
			.slabs = g_ptr_array_new_with_free_func(free),
			.spare = {g_ptr_array_new(), g_ptr_array_new()},
		};
		pthread_mutex_init(&pool->heap->lock, NULL);
	}
	return pool->heap;
}

struct weir_pool weir_pool_share(struct weir_pool *first)
{
	return (struct weir_pool){.room_bytes = first->room_bytes,
				  .head_bytes = first->head_bytes,
				  .push_bytes = first->push_bytes,
				  .heap = heap_of(first)};
}

void weir_frame_heap_destroy(struct weir_frame_heap *heap)
{
	if (heap == NULL)
		return;
	g_ptr_array_unref(heap->slabs);
	g_ptr_array_unref(heap->spare[false]);
	g_ptr_array_unref(heap->spare[true]);
	pthread_mutex_destroy(&heap->lock);
	g_free(heap);
}

static uint16_t headroom_bytes(const struct weir_pool *pool, bool whole)
{
	return whole ? RTE_PKTMBUF_HEADROOM : HEADROOM_BYTES + pool->push_bytes;
}

/* Returns memory for one frame, or NULL. */
static void *carve(struct weir_frame_heap *heap, size_t bytes)
{
	if (heap->unused_bytes < bytes) {
		const size_t usual_bytes = heap->slabs->len == 0 ? FIRST_SLAB_BYTES : SLAB_BYTES;
		/* A slab for each frame starts sooner, and lets ASan see an overrun. */
		const size_t slab_bytes = WEIR_FUZZING ? bytes : usual_bytes;
		char *slab =
			aligned_alloc(WEIR_FUZZING ? RTE_CACHE_LINE_SIZE : slab_bytes, slab_bytes);

		if (slab == NULL)
			return NULL;
		if (slab_bytes == SLAB_BYTES)
			madvise(slab, slab_bytes, MADV_HUGEPAGE);
		g_ptr_array_add(heap->slabs, slab);
		heap->unused = slab;
		heap->unused_bytes = slab_bytes;
	}
	heap->unused_bytes -= bytes;
	heap->unused += bytes;
	return heap->unused - bytes;
}

/* Fills half of an empty cache, with frames that were given back if there are any. */
static __rte_noinline void refill(struct weir_pool *pool, bool whole)
{
	struct weir_frame_heap *heap = heap_of(pool);
	struct weir_pool_cache *cache = &pool->caches[whole];
	GPtrArray *spare = heap->spare[whole];
	const size_t bytes =
		RTE_CACHE_LINE_ROUNDUP(BUFFER_AT + headroom_bytes(pool, whole) +
				       (whole ? WEIR_WHOLE_ROOM_BYTES : pool->room_bytes));
	struct rte_mbuf *frame;

	pthread_mutex_lock(&heap->lock);
	while (cache->count < WEIR_BURST && spare->len > 0)
		cache->frames[cache->count++] = g_ptr_array_steal_index_fast(spare, spare->len - 1);

	const unsigned int reused = cache->count;

	while (reused == 0 && cache->count < (WEIR_FUZZING ? 1 : WEIR_BURST) &&
	       (frame = carve(heap, bytes)) != NULL)
		cache->frames[cache->count++] = frame;
	pthread_mutex_unlock(&heap->lock);

	for (unsigned int i = reused; i < cache->count; i++) {
		frame = memset(cache->frames[i], 0, bytes);
		frame->buf_addr = (char *)frame + BUFFER_AT;
		frame->buf_len = (uint16_t)(bytes - BUFFER_AT);
		frame->nb_segs = 1;
	}
}

struct rte_mbuf *weir_pool_get_from_heap(struct weir_pool *pool, bool whole)
{
	struct weir_pool_cache *cache = &pool->caches[whole];

	if (unlikely(cache->count == 0))
		refill(pool, whole);
	if (unlikely(cache->count == 0))
		return NULL;

	struct rte_mbuf *frame = cache->frames[--cache->count];

	pool->in_use++;
	frame->data_off = headroom_bytes(pool, whole);
	weir_frame_set_held(frame, 0);
	weir_frame_meta(frame)->elided_bytes = 0;
	return frame;
}

void weir_pool_flush_cache(struct weir_pool *pool, bool whole)
{
	struct weir_frame_heap *heap = heap_of(pool);
	struct weir_pool_cache *cache = &pool->caches[whole];

	pthread_mutex_lock(&heap->lock);
	for (unsigned int i = 0; i < WEIR_BURST; i++)
		g_ptr_array_add(heap->spare[whole], cache->frames[i]);
	pthread_mutex_unlock(&heap->lock);
	cache->count -= WEIR_BURST;
	memmove(cache->frames, cache->frames + WEIR_BURST,
		cache->count * sizeof(struct rte_mbuf *));
}
