/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/adjacency.h"

#include <errno.h>
#include <stdlib.h>

#include "base/compat.h"

#define SLOTS_PER_ENTRY 4

int weir_adjacencies_init(struct weir_adjacencies *table, uint32_t entries)
{
	unsigned int bits = rte_log2_u64((uint64_t)entries * SLOTS_PER_ENTRY);

	table->shift = 64 - bits;
	table->slots = calloc((UINT64_C(1) << bits) + WEIR_ADJACENCY_PROBES, sizeof(*table->slots));
	return table->slots != NULL ? 0 : -ENOMEM;
}

void weir_adjacencies_free(struct weir_adjacencies *table)
{
	free(table->slots);
	table->slots = NULL;
}

struct weir_adjacency *weir_adjacencies_claim(struct weir_adjacencies *table,
					      const struct weir_ip *ip, unsigned int port,
					      uint64_t now_ps)
{
	struct weir_adjacency *found = weir_adjacencies_find(table, ip, port);
	struct weir_adjacency *slot = weir_adjacencies_home(table, ip, port);

	if (found != NULL)
		return found;
	/*
	 * Take an empty slot, or evict the stalest entry. An entry that is in use has its next ARP
	 * or neighbour solicitation in the future, and is never evicted.
	 */
	found = slot;
	for (int i = 1; i < WEIR_ADJACENCY_PROBES && found->ip.version != 0; i++) {
		if (slot[i].ip.version == 0 || slot[i].ask_ps < found->ask_ps)
			found = &slot[i];
	}
	if (found->ask_ps > now_ps)
		return NULL;
	*found = (struct weir_adjacency){.ip = *ip, .port = (uint16_t)port};
	return found;
}
