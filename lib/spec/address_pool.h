/* SPDX-License-Identifier: BSD-3-Clause */
/* Lists the addresses that are in use, and hands out free ones from between them. */
#pragma once

#include <stddef.h>

#include "spec/prefix.h"

struct weir_address_range {
	unsigned __int128 first, last;
	uint32_t port; /* that holds it */
};

/* Has room for two ranges a port. */
struct weir_address_ranges {
	struct weir_address_range *at;
	size_t count;
};

enum weir_range_kind {
	WEIR_RANGE_ADDRESSES,
	WEIR_RANGE_ADDRESSES_AND_GATEWAYS,
	WEIR_RANGE_SUBNETS,
};

void weir_address_ranges_sort(struct weir_address_ranges *ranges);
/* Fills `ranges` with what the ports have so far of one IP version, and sorts them. */
void weir_address_ranges_collect(struct weir_address_ranges *ranges, const struct weir_lab *lab,
				 unsigned int version, enum weir_range_kind kind);

/* Hands out rising addresses. */
struct weir_address_pool {
	unsigned __int128 next, last;
	const struct weir_address_range *taken, *taken_end;
};

/* A pool of a whole subnet, or of only its host addresses. `taken` is sorted, and borrowed. */
struct weir_address_pool weir_pool_of_subnet(const struct weir_prefix *subnet,
					     const struct weir_address_ranges *taken);
struct weir_address_pool weir_pool_of_hosts(const struct weir_prefix *subnet,
					    const struct weir_address_ranges *taken);

/* Takes the next `count` free ones in a row, from a multiple of `align`, a power of two. */
bool weir_pool_take(struct weir_address_pool *pool, uint64_t count, uint64_t align,
		    unsigned __int128 *first);
