/* SPDX-License-Identifier: BSD-3-Clause */
/* The graph for computing routes: routers, the links between them, and their subnets. */
#pragma once

#include "spec/lab.h"

struct weir_route_edge {
	uint32_t port, far_port;
	uint32_t far_node;
	bool up;
	uint64_t speed_bps; /* of `port`, copied here to save a cache miss */
};

/* A destination subnet, and one router on it. For merged subnets, `port` is that of the first. */
struct weir_route_target {
	struct weir_prefix prefix;
	uint32_t port;
	uint32_t node;
	bool shared; /* other routers are on it too; their targets are next to this one */
};

struct weir_route_graph {
	uint32_t switch_count;
	uint32_t *first_edge; /* by switch: its first index in `edges`; then the total */
	struct weir_route_edge *edges;
	/* First the subnets that have one router, grouped by router, then the shared ones. */
	struct weir_route_target *targets;
	uint32_t target_count;
};

/* `down` is as for weir_routes_compute(). */
void weir_route_graph_make(struct weir_route_graph *graph, const struct weir_lab *lab,
			   const bool *down);
void weir_route_graph_free(struct weir_route_graph *graph);
