/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/wire_lease.h"

#include "base/assert.h"

/* A slice is at least this part of the heaviest shard's, so that a few ACKs are not starved. */
#define LEAST_SHARE 16

/*
 * Slices start at one frame, and double while the shard stays busy, so a short burst holds up
 * nobody. At most, a round of all shards takes half of what a paced sender can catch up on.
 */
static uint64_t grow_slice_ps(struct weir_wire_lease *lease)
{
	const uint64_t longest_ps = lease->catch_up_ps / 2 / lease->shard_count;

	lease->slice_ps = RTE_MAX(RTE_MIN(2 * lease->slice_ps, longest_ps), lease->frame_ps);
	return lease->slice_ps;
}

void weir_wire_lease_take(struct weir_wire_lease *lease, uint32_t weight, uint64_t now_ps)
{
	struct weir_wire_time *wire = lease->wire;
	uint32_t heaviest = weight;
	bool is_busy = false;

	WEIR_ASSERT(weight > 0 && lease->shard_count > 0);
	for (unsigned int i = 0; i < lease->shard_count; i++) {
		const uint32_t other = atomic_load(&wire->weights[i]);

		is_busy |= other != 0;
		if (i != lease->shard && other > heaviest)
			heaviest = other;
	}

	const uint64_t whole_ps = grow_slice_ps(lease);
	const uint64_t slice_ps = RTE_MAX(whole_ps * weight / heaviest, whole_ps / LEAST_SHARE);
	/* As with a pacer, idle time is no credit, and lateness is only up to catch_up_ps. */
	const uint64_t wanted_ps = is_busy ? 0 : lease->idle_ps;
	const uint64_t oldest_ps = RTE_MAX(wanted_ps, weir_time_before(now_ps, lease->catch_up_ps));
	uint64_t free_ps = atomic_load(&wire->free_ps);

	while (!atomic_compare_exchange_weak(&wire->free_ps, &free_ps,
					     RTE_MAX(free_ps, oldest_ps) + slice_ps))
		continue;
	lease->start_ps = RTE_MAX(free_ps, oldest_ps);
	lease->left_ps += (int64_t)slice_ps;
	if (lease->start_ps > RTE_MAX(free_ps, wanted_ps))
		atomic_fetch_add(&wire->lost_ps, lease->start_ps - RTE_MAX(free_ps, wanted_ps));
	/* Only now, or another shard could take the idle time before this slice for credit. */
	atomic_store_explicit(&wire->weights[lease->shard], weight, memory_order_release);
}

void weir_wire_lease_give_back(struct weir_wire_lease *lease)
{
	const int64_t spare_ps = lease->left_ps - (int64_t)lease->frame_ps;

	lease->slice_ps = 0;
	atomic_store_explicit(&lease->wire->weights[lease->shard], 0, memory_order_relaxed);
	if (spare_ps <= 0)
		return;
	atomic_fetch_sub(&lease->wire->free_ps, (uint64_t)spare_ps);
	lease->left_ps -= spare_ps;
}

void weir_wire_lease_suspend(struct weir_wire_lease *lease, uint64_t now_ps)
{
	lease->is_suspended = true;
	lease->suspended = (struct weir_suspended_lease){0};
	if (lease->slice_ps == 0)
		return;
	lease->suspended = (struct weir_suspended_lease){
		.start_in_ps = weir_time_before(lease->start_ps, now_ps),
		.free_in_ps = weir_time_before(atomic_load(&lease->wire->free_ps), now_ps),
		.left_ps = lease->left_ps,
		.slice_ps = lease->slice_ps,
		.weight = atomic_exchange(&lease->wire->weights[lease->shard], 0),
	};
	lease->left_ps = 0;
	lease->slice_ps = 0;
}

void weir_wire_lease_resume(struct weir_wire_lease *lease, uint64_t now_ps)
{
	const struct weir_suspended_lease *suspended = &lease->suspended;
	const uint64_t leased_ps = now_ps + suspended->free_in_ps;
	struct weir_wire_time *wire = lease->wire;

	lease->is_suspended = false;
	if (suspended->slice_ps == 0)
		return;
	/* Whichever shard resumes first books the slices of all. */
	for (uint64_t free_ps = atomic_load(&wire->free_ps);
	     free_ps < leased_ps &&
	     !atomic_compare_exchange_weak(&wire->free_ps, &free_ps, leased_ps);)
		continue;
	lease->start_ps = now_ps + suspended->start_in_ps;
	lease->left_ps = suspended->left_ps;
	lease->slice_ps = suspended->slice_ps;
	atomic_store_explicit(&wire->weights[lease->shard], suspended->weight,
			      memory_order_release);
}
