/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Making Linux's network devices, in the namespace that the calling thread is in. Each function
 * fails with a negative errno.
 */
#pragma once

#include "base/error.h"
#include "spec/lab.h"

struct mnl_socket;

#define WEIR_LOOPBACK_INDEX 1

/* A setting that is 0 is left as it is. */
struct weir_device_settings {
	uint64_t mac;
	uint32_t mtu_bytes;
	int master; /* the index of its bridge or VRF */
};

/*
 * Returns the non-blocking descriptor of a new TAP, and sets its index. The TAP goes when the
 * descriptor is closed.
 */
int weir_kernel_add_tap(const char *name, int *index, struct weir_error *err);

/* A non-blocking socket of routing netlink, which stays in this namespace. NULL with errno set. */
struct mnl_socket *weir_kernel_open_netlink(void);
/*
 * From any namespace: makes a device's operational state up, or dormant. Daemons take a dormant
 * device to be down. Unlike the loss of a carrier, that is reported at once, and it leaves Linux's
 * next-hop groups whole. zebra 8.4 does not mend those when a carrier returns.
 */
void weir_kernel_set_running(struct mnl_socket *netlink, int index, bool is_running);

/* These three return the new device's index. Linux without VRF devices gives -EOPNOTSUPP. */
int weir_kernel_add_bridge(const char *name, struct weir_error *err);
int weir_kernel_add_vrf(const char *name, uint32_t table, struct weir_error *err);
int weir_kernel_add_vxlan(const char *name, uint32_t vni, const struct weir_ip *source,
			  struct weir_error *err);

/* Applies the settings, and brings the device up. */
int weir_kernel_raise(int index, struct weir_device_settings settings, struct weir_error *err);
/* Does nothing for an address of version 0. */
int weir_kernel_add_address(int index, const struct weir_prefix *address, struct weir_error *err);
