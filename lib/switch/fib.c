/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/fib.h"

#include <errno.h>
#include <stdlib.h>

#define ROOTS 2

static int add_node(struct weir_fib *fib, uint32_t value)
{
	if (fib->count == fib->capacity) {
		uint32_t capacity = 2 * fib->capacity + 4 * ROOTS;
		void *nodes = reallocarray(fib->nodes, capacity, sizeof(*fib->nodes));

		if (nodes == NULL)
			return -ENOMEM;
		fib->nodes = nodes;
		fib->capacity = capacity;
	}
	for (unsigned int i = 0; i < 256; i++)
		fib->nodes[fib->count][i] = value;
	fib->count++;
	return 0;
}

/* Prefixes are inserted shortest first, so the slots that this one fills have no children yet. */
static int insert(struct weir_fib *fib, const struct weir_fib_entry *entry)
{
	const uint8_t *byte = entry->prefix.ip.bytes;
	unsigned int bits = entry->prefix.bits;
	uint32_t node = entry->prefix.ip.version != 4;

	for (; bits > 8; bits -= 8, byte++) {
		if ((fib->nodes[node][*byte] & WEIR_FIB_CHILD) == 0) {
			if (add_node(fib, fib->nodes[node][*byte]) != 0)
				return -ENOMEM;
			fib->nodes[node][*byte] = WEIR_FIB_CHILD | (fib->count - 1);
		}
		node = fib->nodes[node][*byte] & ~WEIR_FIB_CHILD;
	}

	const unsigned int span = 1U << (8 - bits);

	for (unsigned int i = 0; i < span; i++)
		fib->nodes[node][(*byte & -span) + i] = entry->value;
	return 0;
}

static int compare(const void *left, const void *right)
{
	const struct weir_fib_entry *a = left, *b = right;

	if (a->prefix.bits != b->prefix.bits)
		return a->prefix.bits - b->prefix.bits;
	return a->value < b->value ? -1 : a->value > b->value;
}

int weir_fib_build(struct weir_fib *fib, struct weir_fib_entry *entries, size_t count)
{
	int rc = 0;

	*fib = (struct weir_fib){0};
	qsort(entries, count, sizeof(*entries), compare);
	for (int i = 0; rc == 0 && i < ROOTS; i++)
		rc = add_node(fib, WEIR_FIB_NONE);
	for (size_t i = 0; rc == 0 && i < count; i++)
		rc = insert(fib, &entries[i]);
	return rc;
}

void weir_fib_free(struct weir_fib *fib)
{
	free(fib->nodes);
	fib->nodes = NULL;
}
