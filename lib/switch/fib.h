/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Longest-prefix match for IPv4 and IPv6: a trie with a stride of 8 bits, and prefix expansion.
 * DPDK's tables need an EAL and tens of megabytes each, and a lab may have hundreds of routers.
 */
#pragma once

#include "spec/lab.h"

#define WEIR_FIB_NONE 0
#define WEIR_FIB_CHILD (UINT32_C(1) << 31)
/* With more nodes than this, a lookup is likely to miss the cache. */
#define WEIR_CACHED_FIB_NODES 512

struct weir_fib {
	uint32_t (*nodes)[256]; /* the first two are the roots for IPv4 and IPv6 */
	uint32_t count;
	uint32_t capacity;
};

struct weir_fib_entry {
	struct weir_prefix prefix;
	uint32_t value; /* not 0, and below WEIR_FIB_CHILD. Of equal prefixes, the greater wins */
};

/* Sorts the entries in place. */
void weir_fib_build(struct weir_fib *fib, struct weir_fib_entry *entries, size_t count);
void weir_fib_free(struct weir_fib *fib);

/* One lookup of several that are made together. */
struct weir_fib_walk {
	const uint8_t *address;
	uint32_t *value;
	uint32_t slot; /* the next to read, counted through all nodes */
};

static inline struct weir_fib_walk weir_fib_walk(unsigned int version, const uint8_t *address,
						 uint32_t *value)
{
	return (struct weir_fib_walk){address, value, (version != 4) * 256U + *address};
}

/*
 * Sets each walk's value as weir_fib_find() would. All go down a level at a time, so that in a
 * large table their cache misses overlap. It uses up `walks`, and reads a byte beyond each address.
 */
void weir_fib_find_all(const struct weir_fib *fib, struct weir_fib_walk *walks, unsigned int count);

static inline uint32_t weir_fib_find(const struct weir_fib *fib, unsigned int version,
				     const uint8_t *address)
{
	uint32_t value = fib->nodes[version != 4][*address];

	while ((value & WEIR_FIB_CHILD) != 0)
		value = fib->nodes[value & ~WEIR_FIB_CHILD][*++address];
	return value;
}
