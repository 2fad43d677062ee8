/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/fib.h"

#include <glib.h>
#include <stdlib.h>

#define ROOTS 2

static void add_node(struct weir_fib *fib, uint32_t value)
{
	if (fib->count == fib->capacity) {
		fib->capacity = 2 * fib->capacity + 4 * ROOTS;
		fib->nodes = g_realloc_n(fib->nodes, fib->capacity, sizeof(*fib->nodes));
	}
	for (unsigned int i = 0; i < 256; i++)
		fib->nodes[fib->count][i] = value;
	fib->count++;
}

/* Prefixes are inserted shortest first, so the slots that this one fills have no children yet. */
static void insert(struct weir_fib *fib, const struct weir_fib_entry *entry)
{
	const uint8_t *byte = entry->prefix.ip.bytes;
	unsigned int bits = entry->prefix.bits;
	uint32_t node = entry->prefix.ip.version != 4;

	for (; bits > 8; bits -= 8, byte++) {
		if ((fib->nodes[node][*byte] & WEIR_FIB_CHILD) == 0) {
			add_node(fib, fib->nodes[node][*byte]);
			fib->nodes[node][*byte] = WEIR_FIB_CHILD | (fib->count - 1);
		}
		node = fib->nodes[node][*byte] & ~WEIR_FIB_CHILD;
	}

	const unsigned int span = 1U << (8 - bits);

	for (unsigned int i = 0; i < span; i++)
		fib->nodes[node][(*byte & -span) + i] = entry->value;
}

static int compare(const void *left, const void *right)
{
	const struct weir_fib_entry *a = left, *b = right;

	if (a->prefix.bits != b->prefix.bits)
		return a->prefix.bits - b->prefix.bits;
	return a->value < b->value ? -1 : a->value > b->value;
}

void weir_fib_build(struct weir_fib *fib, struct weir_fib_entry *entries, size_t count)
{
	*fib = (struct weir_fib){0};
	qsort(entries, count, sizeof(*entries), compare);
	for (int i = 0; i < ROOTS; i++)
		add_node(fib, WEIR_FIB_NONE);
	for (size_t i = 0; i < count; i++)
		insert(fib, &entries[i]);
}

void weir_fib_find_all(const struct weir_fib *fib, struct weir_fib_walk *walks, unsigned int count)
{
	const uint32_t *slots = (const uint32_t *)fib->nodes;

	for (unsigned int level = 1; count > 0; level++) {
		struct weir_fib_walk *deeper = walks;

		/* Where a walk ends cannot be predicted, so nothing branches on that. */
		for (const struct weir_fib_walk *at = walks; at < walks + count; at++) {
			struct weir_fib_walk walk = *at;
			const uint32_t value = slots[walk.slot];

			*walk.value = value;
			walk.slot = value * 256 + walk.address[level];
			*deeper = walk;
			deeper += (value & WEIR_FIB_CHILD) != 0;
		}
		count = (unsigned int)(deeper - walks);
	}
}

void weir_fib_free(struct weir_fib *fib)
{
	free(fib->nodes);
	fib->nodes = NULL;
}
