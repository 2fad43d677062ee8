/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rig as a router. Port N is 10.0.N.1/24 and fd00:N::1/64, and its station has the addresses
 * that end in 2.
 */
#pragma once

#include "rig.h"
#include "wire/neighbour.h"

/* It has all its ports. With `strangers`, it has asked for no station and knows none. */
struct rig *router_create(struct setup setup, const char *routes);
#define ROUTER(routes, ...) router_create((struct setup){__VA_ARGS__}, (routes))

struct weir_ip address(const char *text);
/* The router's is `host` 1, and the station's 2. */
struct weir_ip address_at(unsigned int port, unsigned int version, unsigned int host);

/* From a station to the router's MAC. Its UDP header has a BTH after it. */
struct packet {
	const char *src; /* by default the station's */
	const char *dst;
	unsigned int from;
	uint32_t tag;
	unsigned int priority;
	uint8_t ttl; /* by default 64 */
	uint8_t protocol; /* by default UDP */
	uint16_t src_port;
	uint16_t dst_port; /* by default RoCE's */
	uint32_t qpn;
	uint16_t fragment; /* IPv4's flags and offset */
	uint32_t bytes; /* by default one cell */
};

struct rte_mbuf *make_packet(struct rig *rig, struct packet packet);
/* Sets an IPv4 header's checksum anew. */
void seal(uint8_t *ip);
void send_packet(struct rig *rig, struct packet packet);
#define SEND(rig, ...) send_packet((rig), (struct packet){__VA_ARGS__})

#define NOWHERE MAX_PORTS
/* Sends it, takes it from the port where it then waits, and returns that. */
unsigned int route(struct rig *rig, struct packet packet);
#define ROUTE(rig, ...) route((rig), (struct packet){__VA_ARGS__})

/* The next frame of port 0 must be an ICMP Destination Unreachable with this code. */
void expect_unreachable(struct rig *rig, unsigned int code);
/* Sends it, and it must come back as one of those for want of a route. */
#define EXPECT_NO_ROUTE(rig, ...) (SEND((rig), __VA_ARGS__), expect_unreachable((rig), 0))

void tell(struct rig *rig, unsigned int port, struct weir_neighbour_message message);
/* The station answers for its address. */
void introduce(struct rig *rig, unsigned int port, unsigned int version);
