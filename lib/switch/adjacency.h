/* SPDX-License-Identifier: BSD-3-Clause */
/* The MAC addresses of a router's neighbours. Each worker has its own copy. */
#pragma once

#include "base/rng.h"
#include "base/time.h"
#include "wire/address.h"

#define WEIR_ADJACENCY_PROBES 16

struct weir_adjacency {
	struct weir_ip ip; /* version 0: the slot was never used */
	uint16_t port;
	uint64_t mac; /* 0 until it is resolved */
	uint64_t ask_ps; /* a frame for it after this time sends a new ARP or ND request */
};

struct weir_adjacencies {
	struct weir_adjacency *slots;
	unsigned int shift;
};

/* Returns 0 or -ENOMEM. */
int weir_adjacencies_init(struct weir_adjacencies *table, uint32_t entries);
void weir_adjacencies_free(struct weir_adjacencies *table);

/* Finds an entry, or makes an unresolved one in place of the stalest. NULL if all are in use. */
struct weir_adjacency *weir_adjacencies_claim(struct weir_adjacencies *table,
					      const struct weir_ip *ip, unsigned int port,
					      uint64_t now_ps);

static inline uint64_t weir_adjacency_hash(const struct weir_ip *ip, unsigned int port)
{
	return weir_mix64(weir_get64(ip->bytes) + 31 * weir_get64(ip->bytes + 8) + port);
}

static inline struct weir_adjacency *weir_adjacencies_home(const struct weir_adjacencies *table,
							   const struct weir_ip *ip,
							   unsigned int port)
{
	return &table->slots[weir_adjacency_hash(ip, port) >> table->shift];
}

static inline struct weir_adjacency *weir_adjacencies_find(const struct weir_adjacencies *table,
							   const struct weir_ip *ip,
							   unsigned int port)
{
	struct weir_adjacency *slot = weir_adjacencies_home(table, ip, port);

	for (int i = 0; i < WEIR_ADJACENCY_PROBES && slot->ip.version != 0; i++, slot++) {
		if (slot->port == port && weir_ip_equal(&slot->ip, ip))
			return slot;
	}
	return NULL;
}
