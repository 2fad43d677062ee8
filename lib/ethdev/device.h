/* SPDX-License-Identifier: BSD-3-Clause */
/* A DPDK ethdev, set up around its driver's pitfalls. Main thread only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <rte_mempool.h>

#include "base/error.h"
#include "spec/lab.h"

/*
 * The rings of a NIC queue (ethdev/nic_queue.h), and the most that one holds for a group with its
 * backlog.
 */
#define WEIR_NIC_QUEUE_RX_SLOTS 256
#define WEIR_NIC_QUEUE_TX_SLOTS 128
#define WEIR_NIC_QUEUE_FRAMES (WEIR_NIC_QUEUE_RX_SLOTS + WEIR_NIC_QUEUE_TX_SLOTS + 32)
/* Beside a pair of queues: the spares that vector receive routines keep, and a backlog. */
#define WEIR_QUEUE_SPARE_FRAMES 192

struct weir_device_options {
	/* "iface:NAME", a PCI address, or a DPDK virtual device with its arguments. */
	const char *name;
	uint32_t max_frame_bytes;
	/* For received frames. Each mbuf has weir_device_room_bytes() after its headroom. */
	struct rte_mempool *pool;
	/* Whose device it is. Without these it has one plain queue each way. */
	const struct weir_lab *lab;
	const struct weir_port_spec *port;
};

/* The priorities on which the device's port has PFC. */
static inline uint8_t weir_device_lossless(const struct weir_device_options *options)
{
	return weir_port_lossless(options->lab, options->port - options->lab->ports);
}

/* A group is one priority's queues, or if there is only one group, all priorities'. */
struct weir_device_queues {
	uint8_t nic_queues; /* how many queues a group has, with numbers in a row */
	uint8_t rx_groups;
	uint8_t tx_groups; /* several with hardware PFC, and only then */
	uint16_t rx_first[WEIR_PRIORITIES];
	uint16_t tx_first[WEIR_PRIORITIES];
};

struct weir_device {
	uint16_t id; /* the ethdev port */
	bool open;
	bool is_nic; /* there is a MAC between us and the wire, which may keep pauses to itself */
	bool counts_pauses;
	const char *driver_name;
	struct weir_device_queues queues;
	uint64_t timestamp_flag; /* in ol_flags; 0 without timestamps */
	int timestamp_at; /* in an mbuf */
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

/* PFC frames that paused each priority, by the NIC's own count. */
struct weir_pause_counts {
	uint64_t rx_frames[WEIR_PRIORITIES];
	uint64_t tx_frames[WEIR_PRIORITIES];
};

/* These plan the pools, so they need no running EAL. */
uint32_t weir_device_room_bytes(const char *name, uint32_t max_frame_bytes);
/* The most mbufs that the device itself may hold at once. */
uint32_t weir_device_mbufs(const struct weir_port_spec *port);
bool weir_device_needs_eal_memory(const char *name);
/* Of a PCI device on a machine that says; otherwise SOCKET_ID_ANY. */
int weir_device_numa_node(const char *name);

/* Creates, configures and starts the device, promiscuous. The error says what to do about it. */
int weir_device_open(struct weir_device *device, const struct weir_device_options *options,
		     struct weir_error *err);
/* Does nothing to a device that is not open. */
void weir_device_close(struct weir_device *device);

/* These may be called while a worker polls the device. */
bool weir_device_link_is_up(const struct weir_device *device);
/* The same, for a caller that asks regularly, and so may use the next. */
bool weir_device_watch_link(struct weir_device *device);
/* The frames that it failed to send since that last said yes. They are no longer its losses. */
uint64_t weir_device_blame_link(struct weir_device *device);
/* So that the other end sees it. Returns 0 or a negative errno. */
int weir_device_set_link(const struct weir_device *device, bool up);
/* Of a NIC whose link is up. 0 for any other device. */
uint64_t weir_device_speed_bps(const struct weir_device *device);
struct weir_device_losses weir_device_losses(struct weir_device *device);
/* Returns whether the NIC gave them. */
bool weir_device_pauses(const struct weir_device *device, struct weir_pause_counts *counts);
