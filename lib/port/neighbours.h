/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port's side of ARP and neighbour discovery. It answers for its own addresses, and asks for
 * those that it was told at set-up to want. It makes messages, and leaves the sending to its node.
 */
#pragma once

#include "wire/neighbour.h"

/* Questions beyond this many unanswered ones are ignored, and their askers try again. */
#define WEIR_NEIGHBOUR_REPLIES 32

struct weir_neighbour {
	struct weir_ip ip;
	uint64_t mac; /* 0 until it is known */
};

struct weir_neighbours {
	/* Ours: `own_count` of each, counting up. */
	struct weir_ip own_ip;
	uint64_t own_mac;
	uint32_t own_count;

	struct weir_neighbour *entries; /* sorted once sealed */
	uint32_t count;
	uint32_t capacity;
	uint32_t unknown;
	uint32_t next_request; /* `count` between rounds */
	uint32_t window; /* how many questions may await their answers; 0 before the first round */
	uint32_t unanswered; /* of this round */

	struct weir_neighbour_message replies[WEIR_NEIGHBOUR_REPLIES];
	uint32_t reply_count;
};

/* Returns 0 or -ENOMEM. An address may be wanted many times. */
int weir_neighbours_add(struct weir_neighbours *neighbours, const struct weir_ip *ip);
/* Ends the wanting. */
void weir_neighbours_finish_adding(struct weir_neighbours *neighbours);
/*
 * To add addresses to a table that is in use, add them to an empty one, `draft`. Extending gives
 * that the addresses of `current` too, and returns 0 or -ENOMEM. The port's worker then swaps it
 * in, which keeps what is known and leaves the old entries in `draft`. No address may be unknown.
 */
int weir_neighbours_extend(struct weir_neighbours *draft, const struct weir_neighbours *current);
void weir_neighbours_swap_table(struct weir_neighbours *current, struct weir_neighbours *draft);
/* Removes the addresses that have not answered. */
void weir_neighbours_forget_unknown(struct weir_neighbours *neighbours);
void weir_neighbours_free(struct weir_neighbours *neighbours);

/* 0 if it is not known. */
uint64_t weir_neighbours_mac(const struct weir_neighbours *neighbours, const struct weir_ip *ip);
/* The first address that is still unknown, or NULL. */
const struct weir_ip *weir_neighbours_missing(const struct weir_neighbours *neighbours);

/* Begins a round of questions: for the unknown addresses, or for all once none is unknown. */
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
