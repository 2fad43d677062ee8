/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counter lists. A module declares its counters once, as a macro of X(name, help) entries, and
 * derives the struct, the indices and the descriptions from it. A name ends in its unit.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct weir_counter_info {
	const char *name;
	const char *help;
};

/* Describes a struct, or an array, that holds `count` uint64_t counters and nothing else. */
struct weir_counter_list {
	const struct weir_counter_info *info;
	size_t count;
};

#define WEIR_COUNTER_FIELD(name, help) uint64_t name;
#define WEIR_COUNTER_INFO(name, help) {#name, help},

/* Defines `symbol`, the description of the counters in `LIST`. */
#define WEIR_COUNTER_LIST(symbol, LIST) \
	static const struct weir_counter_info symbol##_info[] = {LIST(WEIR_COUNTER_INFO)}; \
	const struct weir_counter_list symbol = {symbol##_info, \
						 sizeof(symbol##_info) / sizeof(symbol##_info[0])}

static inline uint64_t weir_counter_get(const void *counters, size_t index)
{
	return ((const uint64_t *)counters)[index];
}

static inline void weir_counters_add(const struct weir_counter_list *list, void *sum,
				     const void *part)
{
	for (size_t i = 0; i < list->count; i++)
		((uint64_t *)sum)[i] += weir_counter_get(part, i);
}

static inline uint64_t weir_counters_total(const struct weir_counter_list *list,
					   const void *counters)
{
	uint64_t total = 0;

	for (size_t i = 0; i < list->count; i++)
		total += weir_counter_get(counters, i);
	return total;
}
