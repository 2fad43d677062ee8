/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A bridge's MAC table: the port on which each VLAN and MAC address was last seen. Each worker has
 * its own copy. A lookup ignores an entry that has aged out, so nothing has to sweep the table.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#define WEIR_MAC_UNKNOWN 0xffff
/* The most slots that linear probing tries. The table is sparse enough for that. */
#define WEIR_MAC_PROBES 32
/* With more addresses than this, a lookup is likely to miss the cache. */
#define WEIR_CACHED_MACS 256

struct weir_mac_entry {
	uint64_t key; /* 0: never used */
	uint64_t seen; /* the time in picoseconds, with the port in place of its low 16 bits */
};

struct weir_mac_table {
	struct weir_mac_entry *entries;
	unsigned int shift;
	uint32_t used_slots;
	uint64_t fresh_ps; /* an entry younger than this is not rewritten */
	uint64_t life_ps;
};

/* Returns 0 or -ENOMEM. */
int weir_mac_table_init(struct weir_mac_table *table, uint32_t entries, uint64_t ageing_ps);
void weir_mac_table_free(struct weir_mac_table *table);

/* Stores an entry. Returns false if there is no room. */
bool weir_mac_table_store(struct weir_mac_table *table, const struct weir_mac_entry *entry,
			  uint64_t now_ps);

/* A bridge's VLANs start at 1, so no key is 0. */
static inline uint64_t weir_mac_key(unsigned int vlan, uint64_t mac)
{
	return (uint64_t)vlan << 48 | mac;
}

static inline struct weir_mac_entry weir_mac_entry(uint64_t key, uint16_t port, uint64_t now_ps)
{
	return (struct weir_mac_entry){key, (now_ps & ~UINT64_C(0xffff)) | port};
}

static inline struct weir_mac_entry *weir_mac_table_home(const struct weir_mac_table *table,
							 uint64_t key)
{
	return &table->entries[key * UINT64_C(0x9e3779b97f4a7c15) >> table->shift];
}

static inline void weir_mac_table_prefetch(const struct weir_mac_table *table, uint64_t key)
{
	__builtin_prefetch(weir_mac_table_home(table, key));
}

/* The `seen` of the entry with that key, however old. Without one, its port is WEIR_MAC_UNKNOWN. */
static inline uint64_t weir_mac_table_find(const struct weir_mac_table *table, uint64_t key)
{
	const struct weir_mac_entry *entry = weir_mac_table_home(table, key);

	for (int probes = WEIR_MAC_PROBES; unlikely(entry->key != key); entry++) {
		if (entry->key == 0 || --probes == 0)
			return WEIR_MAC_UNKNOWN;
	}
	return entry->seen;
}
