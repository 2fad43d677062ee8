/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host on several workers: see port/shards.h. Each shard is a weir_host with its own flow ends,
 * whose QP numbers end in the shard's index. It sends on its own NIC queue, in slices of the link's
 * time that it leases, and passes a frame that it receives for another shard to that one.
 *
 * The first shard alone does ARP and neighbour discovery, for all of them. It also hears the
 * pauses, and publishes their deadlines for the others to obey.
 */
#pragma once

#include "host/host.h"

/*
 * Divides a new host, whose port is attached and has no shims, into `count` shards: 2, 4 or 8. The
 * caller then attaches the further ones.
 */
void weir_host_add_shards(struct weir_host *host, unsigned int count);

/* The shard of that index, modulo their number. A host that has none is its own only shard. */
struct weir_host *weir_host_shard(struct weir_host *host, unsigned int index);
/* NULL after the last, or for a host that is not divided. */
struct weir_host *weir_host_next_shard(struct weir_host *shard);
/* Deals out flow ends: returns the shard that has been dealt the fewest that send, or receive. */
struct weir_host *weir_host_deal_shard(struct weir_host *host, bool sends);
