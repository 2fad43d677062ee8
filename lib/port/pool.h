/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Where a node gets frames. Live, that is a DPDK mempool. In virtual time it is the C heap, which
 * grows on demand and needs no EAL. Such a pool belongs to one thread at a time, and several may
 * draw on one heap.
 */
#pragma once

#include "port/frame.h"

/* The room of a heap pool's whole frames (see weir_pool_get_whole()). Its others are smaller. */
#define WEIR_WHOLE_ROOM_BYTES (WEIR_MAX_FRAME_BYTES + 64)
#define WEIR_WHOLE_BUFFER_BYTES (RTE_PKTMBUF_HEADROOM + WEIR_WHOLE_ROOM_BYTES)

/* The frames that a heap pool was given back last, which are the likeliest to be in the cache. */
struct weir_pool_cache {
	unsigned int count;
	struct rte_mbuf *frames[2 * WEIR_BURST];
};

struct weir_pool {
	struct rte_mempool *mempool; /* NULL for a heap pool */
	uint32_t room_bytes; /* the most that a frame can hold */
	uint32_t head_bytes; /* of a frame with a long head; 0 if the lab's hosts make none */
	_Atomic bool ran_dry; /* a frame was asked for, and there was none */
	uint32_t frames; /* how many a mempool has so far */
	_Atomic uint32_t low_frames; /* grow below this; 0 if it cannot */
	struct weir_slab *slabs; /* its memory, unless that is the EAL's */
	/* Nothing can read or damage its frames' ICRCs, so hosts neither compute nor check them. */
	bool omits_icrcs;
	/* The rest is for a heap pool. */
	uint16_t push_bytes; /* more headroom, for a tunnel's headers. Set it before any use */
	struct weir_frame_heap *heap; /* NULL until it is needed */
	int64_t in_use; /* frames taken, less frames given back */
	struct weir_pool_cache caches[2]; /* of ordinary frames, and of whole ones */
};

/* `room_bytes` is at least WEIR_FRAME_HEAD_BYTES. Hosts elide the zeros of longer frames. */
struct weir_pool weir_pool_on_heap(uint32_t room_bytes);
/* Another pool on the same heap, for any thread. It lasts as long as `first`: do not destroy it. */
struct weir_pool weir_pool_share(struct weir_pool *first);

struct weir_pool_plan {
	uint32_t frames; /* at the start */
	uint32_t most_frames; /* that it may grow to */
	uint32_t low_frames; /* the fewest free ones with which traffic can safely go on */
	uint32_t room_bytes;
	uint32_t head_bytes;
};

/*
 * Makes a mempool whose frames start as zeros. Returns 0 or a negative errno; destroy it either
 * way. Without `eal_memory` it has memory of its own, which no NIC can reach, and only then can it
 * grow. That memory gets transparent huge pages, which the EAL's --no-huge memory does not: it
 * starts sooner, and deep queues miss the TLB less. `numa_node` may be SOCKET_ID_ANY.
 */
int weir_pool_in_dpdk(struct weir_pool *pool, const char *name, const struct weir_pool_plan *plan,
		      bool eal_memory, int numa_node);
/* Whether a mempool can grow, and has fewer than `times` x low_frames free. For any thread. */
bool weir_pool_is_low(const struct weir_pool *pool, unsigned int times);
/* Adds about that many frames to a mempool that workers may be using. 0 stops all growth. */
void weir_pool_grow(struct weir_pool *pool, uint32_t frames);
/* The memory that weir_pool_in_dpdk() needs for each frame. */
uint64_t weir_pool_frame_cost_bytes(uint32_t room_bytes);
/* Frees every frame that came from the pool, wherever it is. */
void weir_pool_destroy(struct weir_pool *pool);

struct rte_mbuf *weir_pool_get_from_heap(struct weir_pool *pool, bool whole);
/* Moves the older half of a full cache to the heap. */
void weir_pool_flush_cache(struct weir_pool *pool, bool whole);

/* Puts back the zeros of a fresh frame, if it last had a long head. */
void weir_pool_wipe_long_head(const struct weir_pool *pool, struct rte_mbuf *frame);

/* Initializes a frame that was just allocated and returns it. Given NULL, notes the failure. */
static inline struct rte_mbuf *weir_pool_hand_out(struct weir_pool *pool, struct rte_mbuf *frame)
{
	if (unlikely(frame == NULL)) {
		pool->ran_dry = true;
		return NULL;
	}
	weir_frame_meta(frame)->arrival_ps = WEIR_NEVER;
	if (unlikely(pool->head_bytes != 0))
		weir_pool_wipe_long_head(pool, frame);
	return frame;
}

/* Allocates a frame of length 0, whose buffer is not cleared. NULL if the pool is empty. */
static inline struct rte_mbuf *weir_pool_get(struct weir_pool *pool)
{
	struct rte_mbuf *frame = pool->mempool != NULL ? rte_pktmbuf_alloc(pool->mempool)
						       : weir_pool_get_from_heap(pool, false);

	return weir_pool_hand_out(pool, frame);
}

/* Gets all `count`, at most WEIR_BURST, or none. */
bool weir_pool_get_burst(struct weir_pool *pool, struct rte_mbuf **frames, unsigned int count);

/* Gives back frames, which may come from any pool of the same kind. */
static inline void weir_pool_put_burst(struct weir_pool *pool, struct rte_mbuf **frames,
				       unsigned int count)
{
	if (pool->mempool != NULL) {
		rte_pktmbuf_free_bulk(frames, count);
		return;
	}
	for (unsigned int i = 0; i < count; i++) {
		const bool whole = frames[i]->buf_len >= WEIR_WHOLE_BUFFER_BYTES;
		struct weir_pool_cache *cache = &pool->caches[whole];

		if (unlikely(cache->count == RTE_DIM(cache->frames)))
			weir_pool_flush_cache(pool, whole);
		cache->frames[cache->count++] = frames[i];
	}
	pool->in_use -= count;
}

static inline void weir_pool_put(struct weir_pool *pool, struct rte_mbuf *frame)
{
	weir_pool_put_burst(pool, &frame, 1);
}

static inline void weir_pool_put_fifo(struct weir_pool *pool, struct weir_fifo *fifo)
{
	while (!weir_fifo_is_empty(fifo))
		weir_pool_put(pool, weir_fifo_pop(fifo));
}

/*
 * An ordinary frame must stay zeros after WEIR_FRAME_HEAD_BYTES, because hosts reuse its buffer
 * without clearing it. A whole frame stores every byte, and any of them may be written. These three
 * take a port's whole_pool. A frame that they return is NULL if that is empty.
 */
struct rte_mbuf *weir_pool_get_whole(struct weir_pool *pool);
bool weir_pool_is_whole(const struct weir_pool *pool, const struct rte_mbuf *frame);
/* Returns the frame if it is whole. Otherwise frees it, and returns a whole copy. */
struct rte_mbuf *weir_pool_make_whole(struct weir_pool *pool, struct rte_mbuf *frame);

/*
 * A new frame with the same held bytes and weir_frame_meta, but no other mbuf fields. It is whole
 * if `frame` is. NULL if the pool is empty, or its frames are too small.
 */
struct rte_mbuf *weir_pool_copy(struct weir_pool *pool, struct rte_mbuf *frame);
