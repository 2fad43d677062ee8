/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading a switch that runs. Each call is made by the worker that owns the port or the node. */
#pragma once

#include "switch/switch.h"

struct weir_priority_usage {
	struct weir_watermarks now;
	struct weir_watermarks since_clear;
	struct weir_watermarks peak; /* since the start */
};

/* The use of a switch's shared pool. */
struct weir_pool_usage {
	uint64_t used_bytes;
	uint64_t since_clear_bytes;
	uint64_t peak_bytes;
};

/* What a port holds of its switch's buffer. */
struct weir_port_usage {
	struct weir_priority_usage priorities[WEIR_PRIORITIES];
	/* The port's own use, and the whole switch's two watermarks as this worker saw them. */
	struct weir_pool_usage pool;
	uint64_t peak_queue_bytes; /* of all its priorities together */
	uint8_t stormed; /* priorities */
	const struct weir_histogram *depths; /* bytes left waiting after each burst that it sent */
	const struct weir_queue_monitor *monitor; /* or NULL */
};

void weir_switch_read_usage(struct weir_port *port, struct weir_port_usage *usage);
/* When the last frame that the port took from its queues had left it, or 0. */
uint64_t weir_switch_sent_until_ps(struct weir_port *port);
/* Starts the peaks of the port and of the pool, the depths and the microbursts again from now. */
void weir_switch_restart_peaks(struct weir_port *port);
/* What is read `since_clear` starts again from what is held now. The peaks stay. */
void weir_switch_clear_watermarks(struct weir_port *port);
void weir_switch_clear_pool_watermark(struct weir_node *node);

/* A bridge's MAC address, or a router's neighbour. */
struct weir_station {
	uint64_t mac;
	struct weir_ip ip; /* of a neighbour */
	bool given; /* a neighbour that the lab gave, and that is never asked for */
	uint16_t vlan; /* of a bridge; at a VTEP, the tenant */
	uint16_t port; /* a VTEP's tunnels are numbered after its ports */
};

/*
 * Copies the entries in `count` slots of the worker's MAC or neighbour table, from slot `first`.
 * Returns how many it found, or -1 if `first` is beyond the table.
 */
int weir_switch_read_macs(struct weir_node *node, size_t first, unsigned int count,
			  struct weir_station *stations, uint64_t now_ps);
int weir_switch_read_neighbours(struct weir_node *node, size_t first, unsigned int count,
				struct weir_station *stations);
