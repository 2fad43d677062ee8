/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/tables/mac_table.h"

#include <errno.h>
#include <stdlib.h>

#include "base/compat.h"

#define SLOTS_PER_ENTRY 4
/* An address outlives the ageing time by up to this fraction of it. */
#define REFRESHES_PER_LIFE 16
#define TIME_GRAIN_PS (UINT64_C(1) << 16)

int weir_mac_table_init(struct weir_mac_table *table, uint32_t entries, uint64_t ageing_ps)
{
	unsigned int bits = rte_log2_u64((uint64_t)entries * SLOTS_PER_ENTRY);

	table->shift = 64 - bits;
	table->fresh_ps = ageing_ps / REFRESHES_PER_LIFE + TIME_GRAIN_PS;
	table->life_ps = ageing_ps + table->fresh_ps;
	/* Probes run on past the last home slot, and do not wrap. */
	table->entries = calloc((UINT64_C(1) << bits) + WEIR_MAC_PROBES, sizeof(*table->entries));
	return table->entries != NULL ? 0 : -ENOMEM;
}

void weir_mac_table_free(struct weir_mac_table *table)
{
	free(table->entries);
	table->entries = NULL;
}

bool weir_mac_table_store(struct weir_mac_table *table, const struct weir_mac_entry *entry,
			  uint64_t now_ps)
{
	struct weir_mac_entry *slot = weir_mac_table_home(table, entry->key);
	struct weir_mac_entry *vacant = NULL;

	for (int i = 0; i < WEIR_MAC_PROBES; i++, slot++) {
		if (slot->key == entry->key) {
			/* Workers hear of a station's moves in any order. */
			if (slot->seen / TIME_GRAIN_PS > entry->seen / TIME_GRAIN_PS)
				return true;
			vacant = slot;
			break;
		}
		if (vacant == NULL && (slot->key == 0 || slot->seen + table->life_ps <= now_ps))
			vacant = slot;
		if (slot->key == 0)
			break;
	}
	if (vacant == NULL)
		return false;
	table->used_slots += vacant->key == 0;
	*vacant = *entry;
	return true;
}
