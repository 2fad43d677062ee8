/* SPDX-License-Identifier: BSD-3-Clause */
/* Building one router's table. */
#pragma once

#include "routing/routes.h"

#define WEIR_MAX_HOP_WEIGHT 255

/* Makes room for one more item in an array whose capacity is the next power of two. */
void *weir_routes_grow(void *array, uint32_t count, size_t item_bytes);

/* Weights are kept small by their greatest common divisor. */
uint64_t weir_gcd(uint64_t a, uint64_t b);

/* Returns the index of the group with these hops, which is added if it is new. */
uint32_t weir_routes_add_group(struct weir_routes *routes, const struct weir_next_hop *hops,
			       uint32_t count);
/* The same without looking for an equal group. */
uint32_t weir_routes_append_group(struct weir_routes *routes, const struct weir_next_hop *hops,
				  uint32_t count);
/* The same, but if there is an equal group, the two share their hops. */
void weir_routes_append_alias(struct weir_routes *routes, const struct weir_next_hop *hops,
			      uint32_t count);
void weir_routes_add(struct weir_routes *routes, struct weir_prefix prefix, uint32_t group);
/* Puts the routes in the order of weir_prefix_compare(), which looking one up needs. */
void weir_routes_sort(struct weir_routes *routes);
bool weir_routes_have(const struct weir_routes *routes, const struct weir_prefix *prefix);
