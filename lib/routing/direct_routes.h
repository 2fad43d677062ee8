/* SPDX-License-Identifier: BSD-3-Clause */
/* The routes of a dragonfly, a Dragonfly+ or a torus, which are not simply shortest paths. */
#pragma once

#include "routing/route_graph.h"

/*
 * Adds the computed routes to `routes`, as weir_routes_compute() describes them. After its given
 * routes' groups, each router gets one group of next hops for each target of spec/direct.h, in
 * their order. So a route's group also says which router it leads to.
 */
void weir_direct_routes_add(const struct weir_lab *lab, const struct weir_route_graph *graph,
			    const bool *down, struct weir_routes *routes);

/* The index of a router's group for target 0. */
static inline uint32_t weir_first_target_group(const struct weir_switch_spec *router)
{
	return router->given_routes.group_count;
}
