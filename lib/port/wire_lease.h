/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How the shards of one port share its rate. The link's time is one atomic, from which each shard
 * leases the next free slice whenever it has used up its last. So one busy shard can have the whole
 * link, busy shards take turns, and together they send no more than the link could have carried.
 */
#pragma once

#include <stdatomic.h>

#include <rte_common.h>

#include "base/time.h"
#include "spec/lab.h"

/* The time of one link. All zeros is a link that has been idle. */
struct weir_wire_time {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t free_ps; /* the end of the last slice */
	_Atomic uint64_t lost_ps; /* that no shard came for in time, though one had frames */
	/* By shard: the weight of its last slice, or 0 if it has been idle since. */
	_Atomic uint32_t weights[WEIR_MAX_NIC_QUEUES];
};

/* One shard's part. Only its worker writes it. */
struct weir_wire_lease {
	struct weir_wire_time *wire;
	unsigned int shard;
	unsigned int shard_count;
	uint64_t frame_ps; /* of the port's longest frame */
	uint64_t catch_up_ps; /* as in weir_attachment */
	uint64_t start_ps; /* of its slice */
	int64_t left_ps; /* of that. A frame may overdraw it, and the next slices pay that back */
	uint64_t slice_ps; /* the length of that, before weighting; 0 while it is idle */
	uint64_t idle_ps; /* when it last had nothing to send */
	bool is_suspended;
	/* The slice that a pause has interrupted. Its times count from then. */
	struct weir_suspended_lease {
		uint64_t start_in_ps;
		uint64_t free_in_ps; /* the end of all the shards' slices */
		int64_t left_ps;
		uint64_t slice_ps; /* 0 if the shard had none */
		uint32_t weight;
	} suspended;
};

/*
 * Takes the link's next slice, which may begin in the future. The slices of busy shards are in
 * proportion to their weights, which are at least 1.
 */
void weir_wire_lease_take(struct weir_wire_lease *lease, uint32_t weight, uint64_t now_ps);
void weir_wire_lease_give_back(struct weir_wire_lease *lease);

/*
 * For the start and the end of a pause, which puts off all the slices by its length. So the shards
 * go on in their turns: neither all at once, nor always with the one that hears the XON first.
 * Meanwhile a shard may take other slices, for its CNPs.
 */
void weir_wire_lease_suspend(struct weir_wire_lease *lease, uint64_t now_ps);
void weir_wire_lease_resume(struct weir_wire_lease *lease, uint64_t now_ps);

/* The shard has nothing to send. It keeps at most one frame's time, for its next few ACKs. */
static inline void weir_wire_lease_idle(struct weir_wire_lease *lease, uint64_t now_ps)
{
	lease->idle_ps = now_ps;
	if (lease->slice_ps != 0)
		weir_wire_lease_give_back(lease);
}

static inline bool weir_wire_lease_allows(const struct weir_wire_lease *lease, uint64_t now_ps)
{
	return lease->left_ps > 0 && lease->start_ps <= now_ps;
}
