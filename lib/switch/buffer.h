/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Accounting of the shared buffer. Each frame is charged to an account: a lossless frame to the
 * priority group of its ingress port, and a lossy one to its egress queue. An account fills its
 * reserve first. It may then take shared cells up to its threshold, which is alpha times the free
 * space (Choudhury and Hahne, 1998) or a static limit. A priority group that reaches its threshold
 * pauses its peer, and takes further frames into its headroom. One with credits has a buffer of its
 * own instead, and takes nothing else.
 */
#pragma once

#include "base/assert.h"
#include "base/macros.h"
#include "port/credit.h"
#include "switch/lease.h"

#define WEIR_ALPHA_BITS 20

/* The thresholds of one traffic class. */
struct weir_limits {
	uint32_t reserve_cells;
	uint32_t alpha; /* with WEIR_ALPHA_BITS of fraction; 0 with a static threshold */
	uint32_t static_cells; /* 0 with a dynamic threshold */
	uint32_t xon_cells;
};

struct weir_buffer {
	struct weir_lease shared;
	struct weir_lease headroom; /* unused without a headroom pool */
	bool has_headroom_pool;
	uint32_t least_free_cells;
};

struct weir_group {
	uint32_t cells; /* used of its reserve and of the shared pool */
	uint32_t headroom_cells;
	union {
		uint32_t late_cells; /* outside the buffer: frames that came as weir was late */
		uint32_t credit_cells; /* with `credit`: all that it holds */
	};
	uint32_t peak_cells;
	uint32_t peak_headroom_cells;
	uint32_t slack_cells; /* extra headroom for weir's own delays, outside the pool */
	uint32_t max_headroom_cells; /* with the slack */
	uint32_t xon_offset_cells;
	struct weir_credit_buffer *credit; /* NULL with PFC, and until its first frame */
};

/* Caps a huge threshold at a value that is still above any buffer, and safe to add to. */
static inline uint32_t weir_capped_cells(uint64_t cells)
{
	return (uint32_t)RTE_MIN(cells, (uint64_t)INT32_MAX);
}

static inline uint32_t weir_cells_over(uint32_t cells, uint32_t floor_cells)
{
	return cells > floor_cells ? cells - floor_cells : 0;
}

/* How many shared cells an account may use. Rounded up, so that an empty one can take a frame. */
static inline uint64_t weir_buffer_threshold_cells(const struct weir_buffer *buffer,
						   const struct weir_limits *limits)
{
	return WEIR_DIV_CEIL((uint64_t)weir_lease_free_cells(&buffer->shared) * limits->alpha,
			     1 << WEIR_ALPHA_BITS) +
	       limits->static_cells;
}

/* Charges `cells` to an account, or says why not. */
static inline enum weir_drop weir_buffer_charge(struct weir_buffer *buffer,
						const struct weir_limits *limits,
						uint32_t *account_cells, uint32_t cells)
{
	uint32_t share = weir_cells_over(*account_cells, limits->reserve_cells);
	uint32_t more = weir_cells_over(*account_cells + cells, limits->reserve_cells) - share;

	if (unlikely(share >= weir_buffer_threshold_cells(buffer, limits)) && more > 0)
		return weir_lease_free_cells(&buffer->shared) < more ? WEIR_DROP_buffer_full
								     : WEIR_DROP_queue_limit;
	if (unlikely(!weir_lease_take(&buffer->shared, more)))
		return WEIR_DROP_buffer_full;
	*account_cells += cells;
	return WEIR_NO_DROP;
}

/* Charges several frames at once. False, with nothing charged, if any might reach a limit. */
static inline bool weir_buffer_charge_all(struct weir_buffer *buffer,
					  const struct weir_limits *limits, uint32_t *account_cells,
					  uint32_t cells)
{
	const uint32_t share = weir_cells_over(*account_cells + cells, limits->reserve_cells);
	const uint32_t more = RTE_MIN(cells, share);

	if (unlikely(!weir_lease_take(&buffer->shared, more)))
		return false;
	if (unlikely(share > weir_buffer_threshold_cells(buffer, limits))) {
		weir_lease_give(&buffer->shared, more);
		return false;
	}
	*account_cells += cells;
	return true;
}

static inline void weir_buffer_refund(struct weir_buffer *buffer, const struct weir_limits *limits,
				      uint32_t *account_cells, uint32_t cells)
{
	WEIR_DEBUG_ASSERT(*account_cells >= cells);
	weir_lease_give(&buffer->shared,
			RTE_MIN(cells, weir_cells_over(*account_cells, limits->reserve_cells)));
	*account_cells -= cells;
}

/* Charges a frame to the headroom, when its priority group is at its threshold. */
static inline enum weir_drop weir_group_charge_headroom(struct weir_buffer *buffer,
							struct weir_group *group, uint32_t cells)
{
	uint32_t total = group->headroom_cells + cells;
	uint32_t pooled = RTE_MIN(cells, weir_cells_over(total, group->slack_cells));

	if (total > group->max_headroom_cells)
		return WEIR_DROP_headroom_full;
	if (buffer->has_headroom_pool && !weir_lease_take(&buffer->headroom, pooled))
		return WEIR_DROP_headroom_pool_full;
	group->headroom_cells = total;
	group->peak_headroom_cells = RTE_MAX(group->peak_headroom_cells, total);
	return WEIR_NO_DROP;
}

/* Gives back cells, whichever frames used them: late cells first, then headroom, then the rest. */
static inline void weir_group_refund(struct weir_buffer *buffer, const struct weir_limits *limits,
				     struct weir_group *group, uint32_t cells)
{
	if (unlikely((group->headroom_cells | group->late_cells) != 0)) {
		if (group->credit != NULL) {
			group->peak_cells = RTE_MAX(group->peak_cells, group->credit_cells);
			group->credit_cells -= cells;
			weir_credit_release(group->credit, cells);
			return;
		}

		const uint32_t late = RTE_MIN(cells, group->late_cells);

		group->late_cells -= late;
		cells -= late;

		uint32_t freed = RTE_MIN(cells, group->headroom_cells);
		uint32_t pooled = weir_cells_over(group->headroom_cells, group->slack_cells);

		if (buffer->has_headroom_pool)
			weir_lease_give(&buffer->headroom, RTE_MIN(freed, pooled));
		group->headroom_cells -= freed;
		cells -= freed;
	}
	group->peak_cells = RTE_MAX(group->peak_cells, group->cells);
	weir_buffer_refund(buffer, limits, &group->cells, cells);
}

/* The XON test: whether a group that has paused its peer has drained enough to end the pause. */
static inline bool weir_group_may_resume(const struct weir_buffer *buffer,
					 const struct weir_limits *limits,
					 const struct weir_group *group)
{
	uint64_t share = weir_cells_over(group->cells, limits->reserve_cells);

	return group->headroom_cells == 0 && group->late_cells == 0 &&
	       (group->cells <= limits->xon_cells ||
		share + group->xon_offset_cells <= weir_buffer_threshold_cells(buffer, limits));
}
