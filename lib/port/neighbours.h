/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port's ARP and neighbour discovery. It replies for its own addresses, and resolves a list of
 * others. It only makes the messages: its node sends them.
 */
#pragma once

#include "wire/neighbour.h"

/* The most replies that can wait to be sent. Further requests are ignored, and will be repeated. */
#define WEIR_NEIGHBOUR_REPLIES 32

struct weir_neighbour {
	struct weir_ip ip;
	uint64_t mac; /* 0 until it is known */
};

struct weir_neighbours {
	/* The port's own addresses: `own_count` consecutive IP and MAC addresses, from these. */
	struct weir_ip own_ip;
	uint64_t own_mac;
	uint32_t own_count;

	struct weir_neighbour *entries; /* sorted by weir_neighbours_finish_adding() */
	uint32_t count;
	uint32_t capacity;
	uint32_t unknown;
	uint32_t next_request; /* an index in `entries`; `count` between rounds */
	uint32_t window; /* the most requests outstanding at once; 0 before the first round */
	uint32_t unanswered; /* requests outstanding in this round */

	struct weir_neighbour_message replies[WEIR_NEIGHBOUR_REPLIES];
	uint32_t reply_count;
};

/* Adds an address to resolve, which may be a duplicate. */
void weir_neighbours_add(struct weir_neighbours *neighbours, const struct weir_ip *ip);
/* Sorts the addresses and removes duplicates. Call it before any lookup. */
void weir_neighbours_finish_adding(struct weir_neighbours *neighbours);
/*
 * To add addresses to a table that is in use, add them to an empty one, `pending`. Extending gives
 * that the addresses of `current` too. The port's worker then swaps it in, which keeps what is
 * known and leaves the old entries in `pending`. No address may be unknown.
 */
void weir_neighbours_extend(struct weir_neighbours *pending, const struct weir_neighbours *current);
void weir_neighbours_swap_table(struct weir_neighbours *current, struct weir_neighbours *pending);
/* Removes the addresses that have not answered. */
void weir_neighbours_forget_unknown(struct weir_neighbours *neighbours);
void weir_neighbours_free(struct weir_neighbours *neighbours);

/* 0 if it is not known. */
uint64_t weir_neighbours_mac(const struct weir_neighbours *neighbours, const struct weir_ip *ip);
/* The first address that is still unknown, or NULL. */
const struct weir_ip *weir_neighbours_missing(const struct weir_neighbours *neighbours);

/* Starts a round of requests for the unknown addresses, or for all of them if none is unknown. */
void weir_neighbours_start_round(struct weir_neighbours *neighbours);
void weir_neighbours_receive(struct weir_neighbours *neighbours,
			     const struct weir_neighbour_message *message);

static inline bool weir_neighbours_may_request(const struct weir_neighbours *neighbours)
{
	return neighbours->next_request < neighbours->count &&
	       neighbours->unanswered < neighbours->window;
}

/* Takes the next message to send, or returns false. */
bool weir_neighbours_next_message(struct weir_neighbours *neighbours,
				  struct weir_neighbour_message *message);
