/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes: those that a lab gives, and shortest paths to every other subnet in it. */
#pragma once

#include "spec/lab.h"

/*
 * Computes every router's routes into `routes`, which is indexed by node. `down`, which may be
 * NULL, marks both ports of each failed link. Call weir_routes_free() for each node afterwards. A
 * route keeps the next hops that it has with every link up, in the same order and with the same
 * `weight`, so that a flow moves only if its own next hop fails. Detours come after those. The list
 * of prefixes does not depend on `down`.
 */
void weir_routes_compute(const struct weir_lab *lab, const bool *down, struct weir_routes *routes);
/* The same, but a router with an entry in `learned` has those routes in place of computed ones. */
void weir_routes_compute_with_learned(const struct weir_lab *lab, const bool *down,
				      struct weir_routes *const *learned,
				      struct weir_routes *routes);
void weir_routes_free(struct weir_routes *routes);

/* Adds a static route to a router of a loaded lab, unless it has one for that prefix. */
void weir_lab_add_route(struct weir_lab *lab, uint32_t node, struct weir_prefix prefix,
			const struct weir_next_hop *hops, uint32_t hop_count);

/* Longest-prefix match, or NULL. It is too slow for the packet path. */
const struct weir_route *weir_routes_find(const struct weir_routes *routes,
					  const struct weir_ip *ip);

/*
 * Whether some path of links takes packets from one host to another, with every link up. It is
 * true where that cannot be known, as beyond a device. A scale-up link does not count.
 */
bool weir_lab_reaches(const struct weir_lab *lab, uint32_t from_node, uint32_t to_node);
