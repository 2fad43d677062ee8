/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * As much of the interface between DPDK and a driver as the test NIC needs. Debian ships the
 * functions but not their headers. A layout may change in any release, so meson.build makes the
 * NIC only for 22.11 and 24.11.
 */
#pragma once

#include <rte_ethdev.h>
#include <rte_version.h>

#if RTE_VER_YEAR == 22
#define BY_RELEASE(in_22_11, in_24_11) in_22_11
#else
#define BY_RELEASE(in_22_11, in_24_11) in_24_11
#endif

struct bus_driver {
	void *links[4];
	const char *name;
	const char *alias;
	int (*probe)(void *device);
	int (*remove)(void *device);
	void *dma[2];
	uint32_t flags;
};

/* rte_driver and rte_device. */
struct generic_driver {
	void *links[2];
	const char *name;
	const char *alias;
};

struct generic_device {
	void *links[2];
	const char *name;
	const char *bus_info;
	const struct generic_driver *driver;
	const void *bus;
	int numa_node;
	void *arguments;
};

/* A virtual device is two links and then its rte_device. */
static inline struct rte_device *generic_device(void *device)
{
	return (struct rte_device *)((void **)device + 2);
}

/* How each begins. */
struct port_data {
	char name[RTE_ETH_NAME_MAX_LEN];
	void **rx_queues;
	void **tx_queues;
	uint16_t rx_queue_count;
	uint16_t tx_queue_count;
	uint16_t virtual_functions[3];
	void *driver_state;
	struct rte_eth_link link;
	struct rte_eth_conf conf;
	uint16_t mtu;
	uint32_t least_buffer_bytes;
	uint64_t failed_allocations;
	struct rte_ether_addr *addresses;
};

typedef void operation(void);

struct port {
	eth_rx_burst_t receive;
	eth_tx_burst_t transmit;
	void *other_fast_functions[BY_RELEASE(4, 7)];
	struct port_data *data;
	void *process_state;
	operation *const *operations;
#if RTE_VER_YEAR > 22
	const void *flow_operations;
#endif
	struct rte_device *device;
};

/* Places in a driver's table of operations. */
enum {
	OP_CONFIGURE = 0,
	OP_START = 1,
	OP_STOP = 2,
	OP_LINK_UP = 3,
	OP_LINK_DOWN = 4,
	OP_CLOSE = 5,
	OP_UPDATE_LINK = 7,
	OP_PROMISCUOUS_ON = BY_RELEASE(9, 12),
	OP_PROMISCUOUS_OFF = BY_RELEASE(10, 13),
	OP_SET_MTU = BY_RELEASE(17, 20),
	OP_STATISTICS = BY_RELEASE(18, 21),
	OP_EXTENDED_STATISTICS = BY_RELEASE(20, 23),
	OP_EXTENDED_NAMES = BY_RELEASE(22, 25),
	OP_INFO = BY_RELEASE(24, 27),
	OP_SET_UP_RX = BY_RELEASE(41, 45),
	OP_SET_UP_TX = BY_RELEASE(45, 49),
	OP_GET_FLOW_CONTROL = BY_RELEASE(50, 54),
	OP_SET_FLOW_CONTROL = BY_RELEASE(51, 55),
	OP_SET_PFC = BY_RELEASE(52, 56),
	OP_DCB_INFO = BY_RELEASE(71, 75),
	OP_READ_CLOCK = BY_RELEASE(79, 84),
	OP_GET_FEC = BY_RELEASE(89, 94),
	OP_SET_FEC = BY_RELEASE(90, 95),
	OPERATIONS = 160, /* more than there are */
};

void rte_vdev_register(struct bus_driver *driver);
struct port *rte_eth_dev_allocate(const char *name);
struct port *rte_eth_dev_allocated(const char *name);
void rte_eth_dev_probing_finish(struct port *port);
int rte_eth_dev_release_port(struct port *port);
