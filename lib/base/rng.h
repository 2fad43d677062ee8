/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded random numbers (SplitMix64). Each component owns a generator, so runs repeat. */
#pragma once

#include <stdint.h>

struct weir_rng {
	uint64_t state;
};

/* The kind of component. With an index, it gives each generator its own sequence from one seed. */
enum weir_rng_user {
	WEIR_RNG_SWITCH,
	WEIR_RNG_JOB,
	WEIR_RNG_TEST,
	WEIR_RNG_FAULT,
	WEIR_RNG_HASH,
	WEIR_RNG_IMPAIR,
	WEIR_RNG_SAMPLER,
	WEIR_RNG_BFD,
};

#define WEIR_MIX_FIRST UINT64_C(0xbf58476d1ce4e5b9)
#define WEIR_MIX_SECOND UINT64_C(0x94d049bb133111eb)

static inline uint64_t weir_mix64(uint64_t x)
{
	x = (x ^ (x >> 30)) * WEIR_MIX_FIRST;
	x = (x ^ (x >> 27)) * WEIR_MIX_SECOND;
	return x ^ (x >> 31);
}

static inline struct weir_rng weir_rng_seed(uint64_t seed, enum weir_rng_user user, uint64_t index)
{
	return (struct weir_rng){weir_mix64(weir_mix64(weir_mix64(seed) + user) + index)};
}

static inline uint64_t weir_rng_next(struct weir_rng *rng)
{
	rng->state += UINT64_C(0x9e3779b97f4a7c15);
	return weir_mix64(rng->state);
}

/* A number from 0 to bound - 1; 0 if bound is 0. */
static inline uint64_t weir_rng_below(struct weir_rng *rng, uint64_t bound)
{
	return (uint64_t)(((unsigned __int128)weir_rng_next(rng) * bound) >> 64);
}
