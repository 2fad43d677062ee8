/* SPDX-License-Identifier: BSD-3-Clause */
/* LAGs in routes: each member is a next hop of its own, so that any balancer can choose it. */
#pragma once

#include "spec/lag.h"

/* A copy of `down`, in which a LAG that is short of its `min_links` has lost all of its links. */
bool *weir_lags_enforce_min_links(const struct weir_lab *lab, const bool *down);

/* Replaces each of a node's hops through a LAG by one for each member. Returns the new count. */
uint32_t weir_lags_expand_hops(const struct weir_lab *lab, uint32_t node,
			       struct weir_next_hop hops[WEIR_MAX_SWITCH_PORTS], uint32_t count);

/* Appends to each switch's routes a group for each of its LAGs. `down` may be NULL. */
void weir_lags_add_groups(const struct weir_lab *lab, const bool *down, struct weir_routes *routes);
