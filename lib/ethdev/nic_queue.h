/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A weir_nic_queue is one RX queue and one TX queue of a NIC, or with hardware PFC one such pair
 * for each priority. If a port or a shard has only one, its own worker calls the driver. If it has
 * several, other workers call the driver, and exchange frames with the port's worker over rings.
 */
#pragma once

#include <rte_ethdev.h>

#include "ethdev/clock.h"
#include "ethdev/device.h"
#include "ethdev/timestamps.h"
#include "port/ring.h"

/* Frames that a queue or a ring has not taken yet, oldest first. */
struct weir_backlog {
	unsigned int count;
	struct rte_mbuf *frames[2 * WEIR_BURST];
};

struct weir_nic_queue {
	/* Fixed while workers run. */
	_Alignas(RTE_CACHE_LINE_SIZE) const struct weir_device *device;
	const struct weir_clock *clock;
	unsigned int index;
	struct weir_nic_queue *next; /* of the same worker */
	struct rte_ring *rx_rings[WEIR_PRIORITIES]; /* by group; NULL in a port's only NIC queue */
	struct rte_ring *tx_rings[WEIR_PRIORITIES];
	/* Written by the worker that calls the driver. */
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t stamped_frames;
	struct weir_stamps stamps[WEIR_PRIORITIES];
	struct weir_backlog backlogs[WEIR_PRIORITIES];
};

void weir_nic_queue_init(struct weir_nic_queue *nic_queue, const struct weir_device *device,
			 unsigned int index, bool has_rings, const struct weir_clock *clock);
/* The frames in it are freed with their pools. */
void weir_nic_queue_free(struct weir_nic_queue *nic_queue);

/* For the worker that calls the driver. Returns how many of the frames that took. */
static inline unsigned int weir_nic_queue_write(const struct weir_nic_queue *nic_queue,
						unsigned int group, struct rte_mbuf **frames,
						unsigned int count)
{
	const struct weir_device *device = nic_queue->device;

	return rte_eth_tx_burst(device->id, device->queues.tx_first[group] + nic_queue->index,
				frames, (uint16_t)count);
}

/* For the port's worker: receives up to `max` frames from one group. */
unsigned int weir_nic_queue_rx(struct weir_nic_queue *nic_queue, unsigned int group,
			       struct rte_mbuf **frames, unsigned int max, uint64_t now_ps);
/* For the port's worker: sends what it can of a backlog. */
void weir_nic_queue_tx(struct weir_nic_queue *nic_queue, unsigned int group,
		       struct weir_backlog *backlog);

/* For the worker that serves a list of NIC queues: moves a burst each way through their rings. */
void weir_nic_queues_poll(struct weir_nic_queue *nic_queues, uint64_t now_ps);
