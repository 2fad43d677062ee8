/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/driver.h"

#include <ifaddrs.h>
#include <linux/if_link.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <glib.h>
#include <rte_ethdev.h>
#include <rte_kvargs.h>

#include "base/macros.h"
#include "wire/ether.h"

static bool is_memif_server(const struct weir_device_name *name)
{
	char role[16];

	weir_device_name_get(name, "role", role, sizeof(role));
	return strcmp(role, "server") == 0 || strcmp(role, "master") == 0;
}

static int plan_memif(struct weir_device_plan *plan, struct weir_error *err)
{
	static const char *const keys[] = {
		"id", "role", "bsize", "rsize", "socket", "socket-abstract", "mac", "secret", NULL};
	struct rte_kvargs *known = rte_kvargs_parse(plan->name.arguments, keys);
	const unsigned long order = weir_device_name_number(&plan->name, "rsize", 10);
	const unsigned long bsize = weir_device_name_number(&plan->name, "bsize", 2048);

	/* Given one key that it does not know, the driver ignores them all. */
	if (known == NULL)
		return WEIR_FAIL(
			err, EINVAL,
			"memif takes only id, role, bsize, rsize, socket, socket-abstract, mac "
			"and secret");
	rte_kvargs_free(known);
	if (order < 1 || order > 14)
		return WEIR_FAIL(err, EINVAL,
				 "rsize is the ring's size as a power of two, 1 to 14");
	/* A frame that spans two buffers is corrupted once the ring fills. */
	if (bsize < plan->max_frame_bytes)
		weir_device_name_add(&plan->name, "bsize=%u",
				     RTE_ALIGN_CEIL(plan->max_frame_bytes, RTE_CACHE_LINE_SIZE));
	plan->rx_slots = 1U << order;
	plan->mbufs = 0;
	/* Closing a server frees its listener under the interrupt thread, which then crashes. */
	plan->never_closed = is_memif_server(&plan->name);
	return 0;
}

/* A server's socket file is ours to remove, since the driver does that only on closing. */
static int attach_memif(void **state, uint16_t port __rte_unused,
			const struct weir_device_plan *plan, struct weir_error *err __rte_unused)
{
	char value[PATH_MAX];

	weir_device_name_get(&plan->name, "socket-abstract", value, sizeof(value));
	if (!is_memif_server(&plan->name) || strcmp(value, "no") != 0)
		return 0;
	*state = g_strdup(weir_device_name_get(&plan->name, "socket", value, sizeof(value))
				  ? value
				  : "/run/memif.sock");
	return 0;
}

static void detach_memif(void *socket_path)
{
	unlink(socket_path);
	free(socket_path);
}

static int plan_null(struct weir_device_plan *plan, struct weir_error *err)
{
	const unsigned long size = weir_device_name_number(&plan->name, "size", 64);

	/* The driver sets this length on an mbuf without looking at its room. */
	if (size > WEIR_MAX_FRAME_BYTES)
		return WEIR_FAIL(err, EINVAL, "size may be at most %d", WEIR_MAX_FRAME_BYTES);
	plan->room_bytes = RTE_MAX(plan->room_bytes, (uint32_t)size);
	plan->rx_slots = 0;
	plan->mbufs = 0;
	return 0;
}

static int plan_ring(struct weir_device_plan *plan, struct weir_error *err __rte_unused)
{
	plan->rx_slots = 1024;
	plan->mbufs = 1024;
	return 0;
}

static int plan_tap(struct weir_device_plan *plan, struct weir_error *err __rte_unused)
{
	/* Its descriptors are the segments of one read. Frames wait in the kernel's queue. */
	plan->descriptors = 4;
	plan->mbufs = 4;
	plan->rx_slots = 1000;
	return 0;
}

static int attach_tap(void **state, uint16_t port, const struct weir_device_plan *plan __rte_unused,
		      struct weir_error *err __rte_unused)
{
	struct rte_eth_dev_info info;

	*state = g_malloc0(IF_NAMESIZE);
	if (rte_eth_dev_info_get(port, &info) == 0)
		if_indextoname(info.if_index, *state);
	return 0;
}

/* The kernel's transmit drops on a tap are our receive losses. */
static uint64_t tap_losses(void *interface)
{
	struct ifaddrs *all;
	uint64_t frames = 0;

	if (getifaddrs(&all) != 0)
		return 0;
	for (const struct ifaddrs *one = all; one != NULL; one = one->ifa_next)
		if (one->ifa_addr != NULL && one->ifa_addr->sa_family == AF_PACKET &&
		    one->ifa_data != NULL && strcmp(one->ifa_name, interface) == 0)
			frames = ((const struct rtnl_link_stats *)one->ifa_data)->tx_dropped;
	freeifaddrs(all);
	return frames;
}

static const struct weir_driver memif = {
	.prefix = "net_memif",
	.has_queues = true,
	.copies = true,
	.back_pressured = true,
	.ignores_mtu = true,
	.advice = "a client needs its server to be running, and a server needs a free socket",
	.plan = plan_memif,
	.attach = attach_memif,
	.detach = detach_memif,
};

static const struct weir_driver null = {
	.prefix = "net_null",
	.has_queues = true,
	.copies = true,
	.ignores_mtu = true,
	.plan = plan_null,
};

static const struct weir_driver ring = {
	.prefix = "net_ring",
	.has_queues = true,
	.copies = true,
	.back_pressured = true,
	.ignores_mtu = true,
	.plan = plan_ring,
};

static const struct weir_driver tap = {
	.prefix = "net_tap",
	.copies = true,
	.counts_refusals = true,
	.advice = "a tap needs /dev/net/tun and root or CAP_NET_ADMIN",
	.plan = plan_tap,
	.attach = attach_tap,
	.detach = free,
	.unseen_losses = tap_losses,
};

const struct weir_driver *weir_driver_find(const struct weir_device_name *name)
{
	static const struct weir_driver *const drivers[] = {
		&weir_driver_af_packet,
		&weir_driver_pcap,
		&memif,
		&null,
		&ring,
		&weir_driver_af_xdp,
		&tap,
	};
	static const struct weir_driver other_virtual = {
		.advice =
			"check its name and arguments, and that DPDK's driver for it is installed",
	};
	static const struct weir_driver nic = {
		.advice = "check that no other process is using it, and that this user has "
			  "permission (root does); weir probe with no lab checks the rest",
	};

	for (size_t i = 0; i < WEIR_DIM(drivers); i++)
		if (strncmp(name->dpdk, drivers[i]->prefix, strlen(drivers[i]->prefix)) == 0)
			return drivers[i];
	return name->kind == WEIR_DEVICE_PCI ? &nic : &other_virtual;
}
