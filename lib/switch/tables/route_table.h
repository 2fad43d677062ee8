/* SPDX-License-Identifier: BSD-3-Clause */
/* A router's routes as the packet path reads them. All workers share one, and none changes it. */
#pragma once

#include "switch/tables/tunnel.h"

/* A FIB value is one of these kinds, ORed with an index. For equal prefixes, a later kind wins. */
enum weir_route_kind {
	WEIR_ROUTE_GROUP = 1 << 24,
	WEIR_ROUTE_TUNNEL = 2 << 24,
	WEIR_ROUTE_SUBNET = 3 << 24, /* directly connected, on the port with that index */
	WEIR_ROUTE_OWN = 4 << 24,
	WEIR_ROUTE_KIND_MASK = 7 << 24,
};

static inline bool weir_route_is_group(uint32_t route)
{
	return (route & WEIR_ROUTE_KIND_MASK) == WEIR_ROUTE_GROUP;
}

static inline bool weir_route_is_tunnel(uint32_t route)
{
	return (route & WEIR_ROUTE_KIND_MASK) == WEIR_ROUTE_TUNNEL;
}

struct weir_route_group {
	const struct weir_next_hop *hops;
	uint32_t hop_count;
	uint32_t total_weight; /* with every link up */
	bool uniform; /* every hop has the same such weight */
};

struct weir_route_table {
	struct weir_route_group *groups;
	uint32_t group_count;
	uint32_t first_lag_group;
	struct weir_next_hop *hops;
	uint64_t **group_bytes; /* by worker and group: the bytes that were balanced */
	unsigned int workers;
	struct weir_tunnel *tunnels;
	struct weir_local_vni *vnis; /* in rising order */
	uint32_t vni_count;
	uint32_t vrf_count;
	struct weir_vrf vrfs[]; /* by tenant, as in weir_port_spec; so the first is the underlay */
};

/* The route to the members of a LAG, which is numbered from 1 among its switch's. */
static inline uint32_t weir_lag_route(const struct weir_route_table *table, unsigned int lag)
{
	return WEIR_ROUTE_GROUP + table->first_lag_group + lag - 1;
}

struct weir_route_table *weir_route_table_create(const struct weir_routes *routes,
						 const struct weir_lab *lab, uint32_t node,
						 unsigned int workers);
/* For weir_route_table_create(), once the underlay has its FIB: adds a VTEP's tunnels and VNIs. */
void weir_route_table_add_tunnels(struct weir_route_table *table, const struct weir_routes *routes,
				  const struct weir_lab *lab, const struct weir_node_spec *node);
void weir_route_table_destroy(struct weir_route_table *table);
/* What a port would have sent of the bytes that a worker balanced, had the weights been met. */
double weir_route_table_fair_bytes(const struct weir_route_table *table, unsigned int worker,
				   unsigned int port);
