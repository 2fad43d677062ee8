/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/tables/fib.h"

#include <glib.h>
#include <stdlib.h>

#include "base/macros.h"
#include "wire/bytes.h"

#define ROOTS 2
/* A table with more nodes than this is packed. */
#define CACHED_NODES 512

static void add_node(GArray *slots, uint32_t value)
{
	uint32_t node[WEIR_FIB_SLOTS];

	for (size_t i = 0; i < WEIR_FIB_SLOTS; i++)
		node[i] = value;
	g_array_append_vals(slots, node, WEIR_FIB_SLOTS);
}

static uint32_t *word_at(GArray *words, uint32_t index)
{
	return &g_array_index(words, uint32_t, index);
}

/* Prefixes are inserted shortest first, so the slots that this one fills have no children yet. */
static void insert(GArray *slots, const struct weir_fib_entry *entry)
{
	const uint8_t *byte = entry->prefix.ip.bytes;
	unsigned int bits = entry->prefix.bits;
	uint32_t first = (entry->prefix.ip.version != 4) * WEIR_FIB_SLOTS;

	for (; bits > 8; bits -= 8, byte++) {
		const uint32_t value = *word_at(slots, first + *byte);

		if ((value & WEIR_FIB_CHILD) == 0) {
			*word_at(slots, first + *byte) = WEIR_FIB_CHILD | slots->len;
			add_node(slots, value);
		}
		first = *word_at(slots, first + *byte) & ~WEIR_FIB_CHILD;
	}

	const unsigned int span = 1U << (8 - bits);

	for (unsigned int i = 0; i < span; i++)
		*word_at(slots, first + (*byte & -span) + i) = entry->value;
}

/*
 * Appends a packed copy of the node that `parent` leads to, and returns the slot for that. Its
 * descendants follow it, so that a lookup's last levels are close together.
 */
static uint32_t pack_node(GArray *packed, const uint32_t *slots, uint32_t parent)
{
	const uint32_t *node = &slots[parent - WEIR_FIB_CHILD], at = packed->len;
	struct weir_fib_packed_node header = {0};
	uint32_t runs[WEIR_FIB_SLOTS], count = 0;

	for (unsigned int i = 0; i < WEIR_FIB_SLOTS; i++) {
		if (i % 32 == 0)
			header.earlier_runs[i / 32] = (uint8_t)count;
		if (i == 0 || node[i] != node[i - 1]) {
			header.starts[i / 32] |= 1U << i % 32;
			runs[count++] = node[i];
		}
	}
	g_array_append_vals(packed, &header, sizeof(header) / sizeof(uint32_t));
	g_array_append_vals(packed, runs, count);
	for (uint32_t i = 0, first = packed->len - count; i < count; i++) {
		if ((runs[i] & WEIR_FIB_CHILD) != 0) {
			const uint32_t child = pack_node(packed, slots, runs[i]);

			*word_at(packed, first + i) = child;
		}
	}
	return WEIR_FIB_CHILD | at;
}

static void pack(struct weir_fib *fib)
{
	GArray *packed = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	for (int i = 0; i < ROOTS; i++)
		fib->roots[i] = pack_node(packed, fib->words, fib->roots[i]);
	g_free(fib->words);
	fib->words = (void *)g_array_free(packed, FALSE);
	fib->is_packed = true;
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
	GArray *slots = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	*fib = (struct weir_fib){.roots = {WEIR_FIB_CHILD, WEIR_FIB_CHILD | WEIR_FIB_SLOTS}};
	qsort(entries, count, sizeof(*entries), compare);
	for (int i = 0; i < ROOTS; i++)
		add_node(slots, WEIR_FIB_NONE);
	for (size_t i = 0; i < count; i++)
		insert(slots, &entries[i]);

	const bool is_large = slots->len > CACHED_NODES * WEIR_FIB_SLOTS;

	fib->words = (void *)g_array_free(slots, FALSE);
	if (is_large)
		pack(fib);
}

/* A network's addresses share their first bytes. Goes down those once, and returns how many. */
static size_t find_shared(const uint32_t *words, const uint8_t *const *addresses, uint32_t *values,
			  unsigned int count)
{
	uint64_t differences = 1;
	uint32_t value = values[0];
	size_t level = 0;

	for (unsigned int i = 1; i < count; i++)
		differences |= (weir_get64(addresses[i]) ^ weir_get64(addresses[0])) |
			       -(uint64_t)(values[i] != value);
	if (differences >> 56 != 0)
		return 0;
	for (; level < (size_t)__builtin_clzll(differences) / 8; level++) {
		const uint32_t slot = weir_fib_packed_slot(words, value, addresses[0][level]);

		if ((slot & WEIR_FIB_CHILD) == 0)
			break;
		value = slot;
	}
	for (unsigned int i = 0; i < count; i++)
		values[i] = value;
	return level;
}

void weir_fib_find_all(const struct weir_fib *fib, const uint8_t *const *addresses,
		       uint32_t *values, unsigned int count)
{
	const uint32_t *words = fib->words;
	uint32_t unfinished = (uint32_t)((UINT64_C(1) << count) - 1);

	for (size_t level = find_shared(words, addresses, values, count); unfinished != 0;
	     level++) {
		uint32_t deeper = 0;

		/* Where a lookup ends cannot be predicted, so nothing branches on that. */
		WEIR_FOR_EACH_BIT(i, unfinished) {
			const uint32_t value =
				weir_fib_packed_slot(words, values[i], addresses[i][level]);
			const uint32_t goes_on = value / WEIR_FIB_CHILD;

			__builtin_prefetch(&words[(value - WEIR_FIB_CHILD) & -goes_on]);
			values[i] = value;
			deeper |= goes_on << i;
		}
		unfinished = deeper;
	}
}

void weir_fib_free(struct weir_fib *fib)
{
	g_free(fib->words);
	fib->words = NULL;
}
