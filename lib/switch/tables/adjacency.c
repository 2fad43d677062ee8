/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/tables/adjacency.h"

#include <errno.h>
#include <stdlib.h>

#include "base/compat.h"

#define SLOTS_PER_ENTRY 4

int weir_adjacencies_init(struct weir_adjacencies *table, uint32_t entries, uint32_t port_count)
{
	const unsigned int small_bits = rte_log2_u64((uint64_t)port_count * SLOTS_PER_ENTRY);
	const unsigned int large_bits = rte_log2_u64((uint64_t)entries * SLOTS_PER_ENTRY);

	table->small_shift = 64 - small_bits;
	table->large_shift = 64 - large_bits;
	table->large_at = ((size_t)1 << small_bits) + WEIR_SMALL_ADJACENCY_PROBES;
	table->slot_count = table->large_at + ((size_t)1 << large_bits) + WEIR_ADJACENCY_PROBES;
	table->slots = calloc(table->slot_count, sizeof(*table->slots));
	return table->slots != NULL ? 0 : -ENOMEM;
}

void weir_adjacencies_free(struct weir_adjacencies *table)
{
	free(table->slots);
	table->slots = NULL;
}

static struct weir_adjacency *large_home(const struct weir_adjacencies *table, uint64_t hash)
{
	return &table->slots[table->large_at + (hash >> table->large_shift)];
}

/* The neighbour's slot among `count`, or the first that was never used, or else NULL. */
static struct weir_adjacency *probe(struct weir_adjacency *slot, unsigned int count,
				    const struct weir_ip *ip, unsigned int port)
{
	for (; count > 0; count--, slot++) {
		if (slot->ip.version == 0 || (slot->port == port && weir_ip_equal(&slot->ip, ip)))
			return slot;
	}
	return NULL;
}

/* As probe(), in both tables. */
static struct weir_adjacency *search(const struct weir_adjacencies *table, const struct weir_ip *ip,
				     unsigned int port)
{
	const uint64_t hash = weir_adjacency_hash(ip, port);

	return probe(&table->slots[hash >> table->small_shift], WEIR_SMALL_ADJACENCY_PROBES, ip,
		     port)
		       ?: probe(large_home(table, hash), WEIR_ADJACENCY_PROBES, ip, port);
}

struct weir_adjacency *weir_adjacencies_find(const struct weir_adjacencies *table,
					     const struct weir_ip *ip, unsigned int port)
{
	struct weir_adjacency *slot = search(table, ip, port);

	return slot != NULL && slot->ip.version != 0 ? slot : NULL;
}

static struct weir_adjacency *stalest(struct weir_adjacency *slots)
{
	struct weir_adjacency *found = slots;

	for (unsigned int i = 1; i < WEIR_ADJACENCY_PROBES; i++) {
		if (slots[i].ask_ps < found->ask_ps)
			found = &slots[i];
	}
	return found;
}

struct weir_adjacency *weir_adjacencies_claim(struct weir_adjacencies *table,
					      const struct weir_ip *ip, unsigned int port,
					      uint64_t now_ps)
{
	struct weir_adjacency *found = search(table, ip, port);

	if (found != NULL && found->ip.version != 0)
		return found;
	if (found == NULL)
		found = stalest(large_home(table, weir_adjacency_hash(ip, port)));
	/* An entry that is in use has its next ARP or ND request in the future, and stays. */
	if (found->ask_ps > now_ps)
		return NULL;
	*found = (struct weir_adjacency){.ip = *ip, .port = (uint16_t)port};
	return found;
}
