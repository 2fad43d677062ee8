/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One port on several workers. It then has a shard for each of its NIC's queue pairs: an ordinary
 * weir_port with its own worker and counters. The first shard stands for the whole port. It alone
 * hears and sends pauses, and its `next_shard` leads to the others. See host/shards.h and
 * switch/shards.h for what those do.
 */
#pragma once

#include "port/port.h"
#include "port/wire_lease.h"

/* What a shard that sends publishes, for the first shard's worker to read at any time. */
struct weir_shard_totals {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t tx_wire_bytes;
	_Atomic uint64_t lost_ps; /* as in weir_lateness */
	const struct weir_wire_time *wire;
};

/* Loops over a port's shards. A port that has none is its own only shard, and NULL has none. */
#define WEIR_FOR_EACH_SHARD(shard, port) \
	for (struct weir_port * (shard) = (port); (shard) != NULL; (shard) = (shard)->next_shard)

static inline unsigned int weir_port_shard_count(struct weir_port *port)
{
	unsigned int count = 0;

	WEIR_FOR_EACH_SHARD(shard, port)
		count++;
	return count;
}

/* The shard that a worker runs, or NULL. Takes NULL. */
static inline struct weir_port *weir_port_shard_on(struct weir_port *port, unsigned int worker)
{
	WEIR_FOR_EACH_SHARD(shard, port) {
		if (shard->attachment.worker == worker)
			return shard;
	}
	return NULL;
}

/* What one shard has sent, with each frame's FCS, preamble and gap. */
static inline uint64_t weir_shard_tx_wire_bytes(const struct weir_port *shard)
{
	return shard->counters.tx_bytes + WEIR_FRAME_OVERHEAD_BYTES * shard->counters.tx_frames;
}

/* These two are of the whole port, and are for the first shard's worker. */
uint64_t weir_port_tx_wire_bytes(const struct weir_port *port);
struct weir_lateness weir_port_lateness(const struct weir_port *port);
