/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Longest-prefix match for IPv4 and IPv6: a trie with a stride of 8 bits, and prefix expansion.
 * DPDK's tables need an EAL and tens of megabytes each, and a lab may have hundreds of routers.
 *
 * A node has 256 slots. In a table that would not fit the cache so, every node is packed: it keeps
 * one slot of each run of equal ones, and a bitmap of where the runs begin (as in Poptrie).
 */
#pragma once

#include "spec/lab.h"

#define WEIR_FIB_SLOTS 256U /* of a node */
#define WEIR_FIB_NONE 0
/* In a slot that leads to another node. The other bits are where in `words` that node begins. */
#define WEIR_FIB_CHILD (UINT32_C(1) << 31)

struct weir_fib {
	uint32_t *words;
	uint32_t roots[2]; /* for IPv4 and IPv6, as slots that lead to them */
	bool is_packed;
};

struct weir_fib_packed_node {
	uint32_t starts[8]; /* the bitmap */
	uint8_t earlier_runs[8]; /* how many begin before each word of it */
	uint32_t runs[];
};

struct weir_fib_entry {
	struct weir_prefix prefix;
	uint32_t value; /* not 0, and below WEIR_FIB_CHILD. Of equal prefixes, the greater wins */
};

/* Sorts the entries in place. */
void weir_fib_build(struct weir_fib *fib, struct weir_fib_entry *entries, size_t count);
void weir_fib_free(struct weir_fib *fib);

/* The slot for `byte` of the node that `parent` leads to. */
static inline uint32_t weir_fib_packed_slot(const uint32_t *words, uint32_t parent, uint8_t byte)
{
	const struct weir_fib_packed_node *node = (const void *)&words[parent - WEIR_FIB_CHILD];
	const size_t word = byte / 32;

	return node->runs[node->earlier_runs[word] +
			  (size_t)__builtin_popcount(node->starts[word] << (31 - byte % 32)) - 1];
}

/* For a table that is not packed. */
static inline uint32_t weir_fib_find_unpacked(const struct weir_fib *fib, unsigned int version,
					      const uint8_t *address)
{
	uint32_t value = fib->words[(version != 4) * WEIR_FIB_SLOTS + *address];

	for (size_t level = 1; (version != 4 || level < 4) && (value & WEIR_FIB_CHILD) != 0;
	     level++)
		value = fib->words[value - WEIR_FIB_CHILD + address[level]];
	return value;
}

static inline uint32_t weir_fib_find(const struct weir_fib *fib, unsigned int version,
				     const uint8_t *address)
{
	if (__builtin_expect(!fib->is_packed, 1))
		return weir_fib_find_unpacked(fib, version, address);

	uint32_t value = fib->roots[version != 4];

	while ((value & WEIR_FIB_CHILD) != 0)
		value = weir_fib_packed_slot(fib->words, value, *address++);
	return value;
}

/*
 * Looks up 1 to 32 addresses in a packed table, a level at a time, so that their cache misses
 * overlap. Each of `values` starts as the root for its address, and ends as the result. It reads
 * eight bytes of an IPv4 address.
 */
void weir_fib_find_all(const struct weir_fib *fib, const uint8_t *const *addresses,
		       uint32_t *values, unsigned int count);
