/* SPDX-License-Identifier: BSD-3-Clause */
/* Choosing among a route's next hops, and what the ways of doing so share. */
#pragma once

#include "switch/router.h"

/* A port on which a frame's class is paused is treated as having a backlog of 2^this bytes. */
#define WEIR_PAUSED_SHIFT 40

/* Chooses the next hop of each frame whose route has several. */
void weir_balance(struct weir_switch_worker *worker, struct weir_routed *burst, unsigned int count,
		  uint64_t now_ps);
/* The same in flowlet mode. */
void weir_balance_flowlets(struct weir_switch_worker *worker, struct weir_routed *burst,
			   unsigned int count, uint64_t now_ps);

/* Sets the `hash` of bridged frames, whose `ip` and `packet_bytes` are as if they had no tag. */
void weir_hash_bridged(const struct weir_switch_worker *worker, struct weir_routed *burst,
		       unsigned int count);

/* ECMP's choice among the frame's `choices`, or NULL if none is up. */
const struct weir_next_hop *weir_hop_by_hash(struct weir_switch_worker *worker,
					     const struct weir_routed *r);

/* Maps a hash evenly to a number below `bound`. */
static inline uint32_t weir_hash_below(uint64_t hash, uint32_t bound)
{
	return (uint32_t)((hash >> 32) * bound >> 32);
}
