/* SPDX-License-Identifier: BSD-3-Clause */
/* Routes: those that a lab gives, and shortest paths to every other subnet in it. */
#pragma once

#include "spec/lab.h"

/*
 * Works out every router's routes for a time when the links whose ports are set in `down` (by
 * port, at both ends) are gone. `routes` is by node, and stays all zeros for what is no router.
 *
 * A route keeps the next hops that it has with every link up, in the same order and with the same
 * `weight`, so that a flow moves only if its own next hop has gone. Detours come after them.
 * The routes themselves are always the same ones, sorted by version, address and length; only
 * their groups differ. `down` may be NULL. Call weir_routes_free() for each node.
 */
void weir_routes_compute(const struct weir_lab *lab, const bool *down, struct weir_routes *routes);
void weir_routes_free(struct weir_routes *routes);

/* Adds a static route to a router of a loaded lab, unless it has one for that prefix. */
void weir_lab_add_route(struct weir_lab *lab, uint32_t node, struct weir_prefix prefix,
			const struct weir_next_hop *hops, uint32_t hop_count);

/* The longest route that holds an address, or NULL. Not for the packet path. */
const struct weir_route *weir_routes_find(const struct weir_routes *routes,
					  const struct weir_ip *ip);

/*
 * Whether some path of links takes packets from one host to another, with every link up. It is
 * true where that cannot be known, as beyond a device. A scale-up link does not count.
 */
bool weir_lab_reaches(const struct weir_lab *lab, uint32_t from_node, uint32_t to_node);
