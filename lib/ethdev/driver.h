/* SPDX-License-Identifier: BSD-3-Clause */
/* What weir knows of each of DPDK's drivers. */
#pragma once

#include <rte_ether.h>

#include "ethdev/device.h"
#include "ethdev/device_name.h"

/* How one device is to be set up. */
struct weir_device_plan {
	struct weir_device_name name;
	uint32_t max_frame_bytes;
	uint32_t room_bytes;
	uint32_t mbufs;
	uint32_t rx_slots;
	uint16_t descriptors;
	/* It is only stopped, and stays with the EAL until the process ends. */
	bool never_closed;
};

/* A port's largest frame is its MTU, an Ethernet header and a VLAN tag. */
static inline uint16_t weir_device_plan_mtu(const struct weir_device_plan *plan)
{
	return plan->max_frame_bytes - RTE_ETHER_HDR_LEN - RTE_VLAN_HLEN;
}

/* Any of the functions may be NULL. */
struct weir_driver {
	const char *prefix; /* of its devices' names */
	bool back_pressured;
	/*
	 * Only our own CPUs touch its mbufs, so they need not be in memory that the EAL has mapped.
	 */
	bool copies;
	/* It takes any frame that fits its buffers, whatever limit it advertises. */
	bool ignores_mtu;
	/* The MTU is that of a kernel interface which is not ours to change. */
	bool keeps_mtu;
	/* It counts frames that it hands back to the caller as errors, though they are not lost. */
	bool counts_refusals;
	/* It counts what it is given without a link as errors, and is quick to tell how many. */
	bool errs_without_link;
	const char *advice; /* for when it does not start */

	/* Amends a plan that suits a NIC. Needs no running EAL, and must be repeatable. */
	int (*plan)(struct weir_device_plan *plan, struct weir_error *err);
	/* Just before the device is created. */
	int (*check)(const struct weir_device_plan *plan, struct weir_error *err);

	/* Once it has started. A driver with this sees to promiscuous mode itself. */
	int (*attach)(void **state, uint16_t port, const struct weir_device_plan *plan,
		      struct weir_error *err);
	void (*detach)(void *state);
	bool (*link_is_up)(const void *state);
	int (*set_link)(const void *state, bool up);
	/* Received frames that were lost where the driver's statistics do not see it. */
	uint64_t (*unseen_losses)(void *state);
};

/* Never NULL: a driver that we know nothing of is treated as a NIC's. */
const struct weir_driver *weir_driver_find(const struct weir_device_name *name);

extern const struct weir_driver weir_driver_af_packet;
extern const struct weir_driver weir_driver_pcap;
