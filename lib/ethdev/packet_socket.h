/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The socket under DPDK's af_packet driver. The driver joins it to a fanout group, which it can
 * never leave, and for which the kernel reassembles IPv4 fragments into frames too long to pass on.
 * So we put a socket of our own in its place: the same number, and the same rings at the same
 * address.
 */
#pragma once

#include <linux/if_packet.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

/* The receive ring and the transmit ring together. */
static inline size_t weir_packet_socket_map_bytes(const struct tpacket_req *ring)
{
	return (size_t)2 * ring->tp_block_size * ring->tp_block_nr;
}

/* The packet socket of this process that is bound to the interface, or -1. */
int weir_packet_socket_find(unsigned int interface);
/* A socket is bound to nothing once its interface is deleted, and may then be bound to another. */
bool weir_packet_socket_is_bound(int fd, unsigned int interface);
bool weir_packet_socket_bind(int fd, unsigned int interface);

/*
 * Call before the driver's first burst. The new socket is promiscuous, and does not receive what
 * this machine sends on the interface. Returns it, for the driver to close, or a negative errno.
 */
int weir_packet_socket_replace(unsigned int interface, const struct tpacket_req *ring,
			       struct weir_error *err);
