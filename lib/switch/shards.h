/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A switch port that several workers receive: see port/shards.h. Each further shard classifies and
 * forwards the frames of its own NIC queue, and hands them straight to their egress's worker. The
 * first shard alone sends, and keeps the port's priority groups.
 *
 * A further shard admits a lossless frame at once, and only counts its cells. The first then
 * charges those to the group, and pauses the peer as for a frame of its own. A shard stops
 * receiving when it is a window of frames ahead of that, and drops while the headroom is full.
 */
#pragma once

#include "switch/state.h"

/* Divides a new port, which then has a shim on each shard. weir_shims_destroy() frees them. */
void weir_shards_create(struct weir_switch *sw, unsigned int port, const struct weir_lab *lab,
			const struct weir_switch_port_options *options);

/* Whether this worker has received the frame as a further shard of its ingress. */
static inline bool weir_is_from_shard(const struct weir_switch_worker *worker,
				      const struct weir_frame_meta *meta)
{
	return unlikely(worker->shards != NULL) && worker->shards[meta->ingress] != NULL;
}

/* For such a worker: admits lossless frames with this ingress and priority, or says why not. */
enum weir_drop weir_shard_admit(struct weir_switch_worker *worker,
				const struct weir_frame_meta *meta, uint32_t cells);

/*
 * Charges what the further shards of this worker's ports have admitted. A frame must be charged
 * before it is refunded, so call it after taking frames from another worker.
 */
void weir_shards_charge(struct weir_switch_worker *worker);

/*
 * For cells of a divided port that another worker has released: cancels them against those that
 * are yet to be charged, so that frames which have left fill no buffer. Returns how many it did.
 * The caller refunds the rest.
 */
uint32_t weir_shards_write_off(struct weir_switch_port *in, unsigned int priority, uint32_t cells);
