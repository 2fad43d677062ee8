/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The MAC addresses of a router's neighbours. Each worker has its own copy.
 *
 * Most routers have one neighbour a port, and those few would each touch a page of a table that is
 * sized for the most. So a small table is filled first, and the large one takes its overflow.
 */
#pragma once

#include "base/rng.h"
#include "base/time.h"
#include "wire/address.h"

#define WEIR_ADJACENCY_PROBES 16
#define WEIR_SMALL_ADJACENCY_PROBES 4

struct weir_adjacency {
	struct weir_ip ip; /* version 0: the slot was never used */
	uint16_t port;
	uint64_t mac; /* 0 until it is resolved */
	uint64_t ask_ps; /* a frame for it after this time sends a new ARP or ND request */
};

struct weir_adjacencies {
	struct weir_adjacency *slots; /* the small table's, and then the large one's */
	size_t slot_count;
	size_t large_at;
	unsigned int small_shift;
	unsigned int large_shift;
};

/* Returns 0 or -ENOMEM. */
int weir_adjacencies_init(struct weir_adjacencies *table, uint32_t entries, uint32_t port_count);
void weir_adjacencies_free(struct weir_adjacencies *table);

/* Finds an entry, or makes an unresolved one in place of the stalest. NULL if all are in use. */
struct weir_adjacency *weir_adjacencies_claim(struct weir_adjacencies *table,
					      const struct weir_ip *ip, unsigned int port,
					      uint64_t now_ps);

/* NULL if there is no entry. */
struct weir_adjacency *weir_adjacencies_find(const struct weir_adjacencies *table,
					     const struct weir_ip *ip, unsigned int port);

static inline uint64_t weir_adjacency_hash(const struct weir_ip *ip, unsigned int port)
{
	return weir_mix64(weir_get64(ip->bytes) + 31 * weir_get64(ip->bytes + 8) + port);
}
