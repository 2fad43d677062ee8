/* SPDX-License-Identifier: BSD-3-Clause */
/* Follows the traffic from every host to every other, by every next hop that it may take. */
#pragma once

#include "check/dependencies.h"

enum weir_dead_end {
	WEIR_ARRIVES, /* or goes beyond the network that the lab describes */
	WEIR_OTHER_IP_VERSION,
	WEIR_NO_GATEWAY,
	WEIR_NO_ROUTE,
	WEIR_NO_NEIGHBOUR,
};

/* What becomes of a packet, on the worst of its paths. */
struct weir_trace_end {
	enum weir_dead_end end;
	uint32_t node; /* where */
};

/* How much is wrong, with the first example of each kind. */
struct weir_trace {
	uint64_t pairs; /* of a sender and a receiver */
	uint64_t lost_pairs;
	uint32_t lost_from, lost_to;
	struct weir_trace_end lost_fate;

	uint32_t looping_hosts; /* whose traffic can go round in a circle */
	uint32_t loop_to;
	uint32_t *loop_ports; /* where it leaves each router; the caller gives room for each node */
	uint32_t loop_length;
};

/*
 * With the routes that hold while the links in `down` are gone, as weir_routes_compute() takes it.
 * Adds to `trace`, which starts as zeros, and to `graph`. Returns 0 or -ENOMEM.
 */
int weir_trace_hosts(const struct weir_lab *lab, const bool *down, struct weir_trace *trace,
		     struct weir_dependencies *graph);
