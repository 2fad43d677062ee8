/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK ethdev with one queue each way, set up around its driver's pitfalls. Main thread only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <rte_mempool.h>

#include "base/error.h"

struct weir_device_options {
	/* "iface:NAME", a PCI address, or a DPDK virtual device with its arguments. */
	const char *name;
	uint32_t max_frame_bytes;
	/* For received frames. Each mbuf has weir_device_room_bytes() after its headroom. */
	struct rte_mempool *pool;
};

struct weir_device {
	uint16_t id; /* the ethdev port; use queue 0 */
	bool open;
	/* A peer that sends faster than we receive is made to wait, and loses nothing: memif. */
	bool back_pressured;
	/* How many received frames can wait in it unseen. 0 if it makes frames up when asked. */
	uint32_t rx_slots;
	struct weir_device_state *state;
};

/* Frames that were lost inside the device since it was opened: weir's own drops. */
struct weir_device_losses {
	uint64_t rx_frames;
	uint64_t tx_frames;
};

/* These three plan the pool, so they need no running EAL. */
uint32_t weir_device_room_bytes(const char *name, uint32_t max_frame_bytes);
/* The most mbufs that the device itself may hold at once. */
uint32_t weir_device_mbufs(const char *name);
bool weir_device_needs_eal_memory(const char *name);

/* Creates, configures and starts the device, promiscuous. The error says what to do about it. */
int weir_device_open(struct weir_device *device, const struct weir_device_options *options,
		     struct weir_error *err);
/* Does nothing to a device that is not open. */
void weir_device_close(struct weir_device *device);

/* These may be called while a worker polls the device. */
bool weir_device_link_is_up(const struct weir_device *device);
/* So that the other end sees it. Returns 0 or a negative errno. */
int weir_device_set_link(const struct weir_device *device, bool up);
/* Of a NIC whose link is up. 0 for any other device. */
uint64_t weir_device_speed_bps(const struct weir_device *device);
struct weir_device_losses weir_device_losses(struct weir_device *device);
