/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Longest-prefix match for IPv4 and IPv6: a trie with a stride of 8 bits, and prefix expansion.
 * DPDK's tables need an EAL and tens of megabytes each, and a lab may have hundreds of routers.
 */
#pragma once

#include "spec/lab.h"

#define WEIR_FIB_NONE 0
#define WEIR_FIB_CHILD (UINT32_C(1) << 31)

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

static inline uint32_t weir_fib_find(const struct weir_fib *fib, unsigned int version,
				     const uint8_t *address)
{
	uint32_t value = fib->nodes[version != 4][*address];

	while ((value & WEIR_FIB_CHILD) != 0)
		value = fib->nodes[value & ~WEIR_FIB_CHILD][*++address];
	return value;
}
