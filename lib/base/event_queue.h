/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * When each of a fixed set of items is next due, as a tournament tree. Every change takes the same
 * few steps and no branch, which suits items that move all the time. Where few of many are ever
 * set, base/timers.h is cheaper. Items that are due at one instant come in the order of their
 * numbers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/time.h"

/* The time is in the upper half, and the item in the lower. */
typedef unsigned __int128 weir_agenda_key;

struct weir_agenda {
	/* The root is 1. Each holds the lesser of its two children, and the items are the leaves.
	 */
	weir_agenda_key *tree;
	size_t leaves; /* a power of two */
};

/* None is due. Returns 0 or -ENOMEM. */
int weir_agenda_init(struct weir_agenda *agenda, uint32_t items);
/* Takes one that is all zeros. */
void weir_agenda_free(struct weir_agenda *agenda);

/* The time may be WEIR_NEVER. */
static inline void weir_agenda_set(struct weir_agenda *agenda, uint32_t item, uint64_t due_ps)
{
	weir_agenda_key *tree = agenda->tree;
	weir_agenda_key key = (weir_agenda_key)due_ps << 64 | item;

	for (size_t at = agenda->leaves + item; at > 1; at /= 2) {
		const weir_agenda_key rival = tree[at ^ 1];

		tree[at] = key;
		key = rival < key ? rival : key;
	}
	tree[1] = key;
}

static inline uint64_t weir_agenda_due(const struct weir_agenda *agenda, uint32_t item)
{
	return (uint64_t)(agenda->tree[agenda->leaves + item] >> 64);
}

/* When the first item is due, or WEIR_NEVER. */
static inline uint64_t weir_agenda_next(const struct weir_agenda *agenda)
{
	return (uint64_t)(agenda->tree[1] >> 64);
}

/* Which that is. One must be due. */
static inline uint32_t weir_agenda_first(const struct weir_agenda *agenda)
{
	return (uint32_t)agenda->tree[1];
}
