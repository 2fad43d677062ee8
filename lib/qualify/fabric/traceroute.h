/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the way of each flow, by the ICMP Time Exceeded that its packets draw with a short TTL. */
#pragma once

#include "qualify/fabric/paths.h"

struct weir_traced_flow {
	uint32_t arrivals[WEIR_MOST_HOPS]; /* as in weir_route_query */
	uint32_t stray_hop; /* as in weir_fabric_path */
	uint32_t stray_node;
	uint32_t answered; /* a mask of hops */
	uint16_t source_port;
};

struct weir_traced_pair {
	uint32_t from;
	uint32_t to;
	GArray *links; /* all that the lab's routes give it */
	bool is_traced; /* if not, its flows are left as they are */
	uint32_t flow_count;
	struct weir_traced_flow *flows;
};

/* Traces an array of weir_traced_pair. It counts each flow's hop once in `paths`, however often it
 * asks. */
int weir_traceroute(struct weir_case *c, GArray *pairs, struct weir_paths *paths);
