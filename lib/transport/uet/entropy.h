/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Chooses each packet's entropy value. That is its UDP source port, which switches hash, so each
 * value stands for a path. The ACK or NACK returns it, with what the packet met on that path.
 */
#pragma once

#include "base/rng.h"
#include "spec/transport.h"

/* Entropy values are among the dynamic ports. */
#define WEIR_FIRST_ENTROPY 0xc000
#define WEIR_REPS_VALUES 8

/* Each is the penalty that the bitmap scheme gives for it. */
enum weir_path_news {
	WEIR_PATH_CLEAR = 0,
	WEIR_PATH_MARKED = 1,
	WEIR_PATH_TRIMMED = 4,
	WEIR_PATH_LOST = 15,
};

struct weir_entropy {
	struct weir_rng rng;
	uint8_t scheme; /* an enum weir_entropy_scheme */
	uint16_t first_value; /* the others count up from it */
	uint16_t mask; /* their number, less one */
	uint16_t walked; /* in this pass over them all */
	uint16_t shuffle; /* XORed into that, and drawn anew for each pass */
	uint32_t penalized; /* values that have a penalty */
	uint8_t *penalties;
	/* REPS: a ring of the values that came back clear. */
	uint16_t recycled[WEIR_REPS_VALUES];
	uint8_t written; /* a count that wraps */
	uint8_t unused; /* the newest ones, which have not been sent again */
	uint8_t known; /* entries that hold a value */
	uint8_t draws_left; /* after a freeze */
	uint64_t frozen_until_ps; /* or 0 */
};

/* `penalties` is `count` bytes of zeros. `count` is a power of two. */
void weir_entropy_init(struct weir_entropy *entropy, enum weir_entropy_scheme scheme,
		       uint32_t count, uint8_t *penalties, uint64_t seed);

void weir_entropy_learn(struct weir_entropy *entropy, uint16_t value, enum weir_path_news news,
			uint64_t now_ps);

/* The index of the next value, in a walk that takes each once in a pass. */
static inline uint16_t weir_entropy_walk(struct weir_entropy *entropy)
{
	if ((entropy->walked & entropy->mask) == 0)
		entropy->shuffle = (uint16_t)weir_rng_next(&entropy->rng);
	return (entropy->walked++ ^ entropy->shuffle) & entropy->mask;
}

uint16_t weir_entropy_avoid_penalties(struct weir_entropy *entropy);
uint16_t weir_entropy_recycle(struct weir_entropy *entropy);

static inline uint16_t weir_entropy_next(struct weir_entropy *entropy)
{
	if (entropy->scheme == WEIR_ENTROPY_REPS)
		return entropy->first_value + weir_entropy_recycle(entropy);
	return entropy->first_value + (entropy->penalized > 0
					       ? weir_entropy_avoid_penalties(entropy)
					       : weir_entropy_walk(entropy));
}

/* Takes the next `count` values. */
void weir_entropy_fill(struct weir_entropy *entropy, uint16_t *values, uint32_t count);
