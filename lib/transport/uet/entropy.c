/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/uet/entropy.h"

#include <sys/param.h>

/* After a loss, REPS keeps to the paths that it knows to work, and then explores again. */
#define FREEZE_PS (10000 * WEIR_US)
#define DRAWS_AFTER_FREEZE 16

void weir_entropy_init(struct weir_entropy *entropy, enum weir_entropy_scheme scheme,
		       uint32_t count, uint8_t *penalties, uint64_t seed)
{
	*entropy = (struct weir_entropy){
		.rng = {seed}, .scheme = (uint8_t)scheme, .mask = (uint16_t)(count - 1)};
	entropy->penalties = penalties;
	entropy->first_value =
		(uint16_t)((WEIR_FIRST_ENTROPY | weir_rng_next(&entropy->rng)) & ~entropy->mask);
}

/* Only the first value that a packet skips loses a point, so a bad path rests for many passes. */
uint16_t weir_entropy_avoid_penalties(struct weir_entropy *entropy)
{
	uint16_t index = weir_entropy_walk(entropy);

	if (entropy->penalties[index] == 0)
		return index;
	entropy->penalized -= --entropy->penalties[index] == 0;
	for (uint32_t skipped = 0; skipped <= entropy->mask; skipped++) {
		index = weir_entropy_walk(entropy);
		if (entropy->penalties[index] == 0)
			break;
	}
	return index;
}

uint16_t weir_entropy_recycle(struct weir_entropy *entropy)
{
	if (entropy->draws_left > 0)
		entropy->draws_left--;
	else if (entropy->unused > 0)
		return entropy->recycled[(uint8_t)(entropy->written - entropy->unused--) %
					 WEIR_REPS_VALUES];
	else if (entropy->frozen_until_ps != 0 && entropy->known > 0)
		return entropy->recycled[entropy->walked++ % entropy->known];
	return (uint16_t)weir_rng_next(&entropy->rng) & entropy->mask;
}

/* A value that has lost a packet leaves the ring, or a freeze could hold on to a dead path. */
static void forget(struct weir_entropy *entropy, uint16_t index)
{
	uint8_t kept = 0;

	for (uint8_t i = 0; i < entropy->known; i++) {
		if (entropy->recycled[i] != index)
			entropy->recycled[kept++] = entropy->recycled[i];
	}
	entropy->written = entropy->known = kept;
	entropy->unused = 0;
}

static void learn_for_reps(struct weir_entropy *entropy, uint16_t index, enum weir_path_news news,
			   uint64_t now_ps)
{
	if (entropy->frozen_until_ps != 0 && now_ps > entropy->frozen_until_ps) {
		entropy->frozen_until_ps = 0;
		entropy->written = entropy->unused = entropy->known = 0;
		entropy->draws_left = DRAWS_AFTER_FREEZE;
	}
	if (news == WEIR_PATH_CLEAR) {
		entropy->recycled[entropy->written++ % WEIR_REPS_VALUES] = index;
		entropy->unused += entropy->unused < WEIR_REPS_VALUES;
		entropy->known += entropy->known < WEIR_REPS_VALUES;
	} else if (news == WEIR_PATH_LOST) {
		forget(entropy, index);
		if (entropy->frozen_until_ps == 0 && entropy->draws_left == 0)
			entropy->frozen_until_ps = now_ps + FREEZE_PS;
	}
}

void weir_entropy_learn(struct weir_entropy *entropy, uint16_t value, enum weir_path_news news,
			uint64_t now_ps)
{
	const uint16_t index = value & entropy->mask;

	if (entropy->scheme == WEIR_ENTROPY_REPS) {
		learn_for_reps(entropy, index, news, now_ps);
	} else if (entropy->scheme == WEIR_ENTROPY_BITMAP && news != WEIR_PATH_CLEAR) {
		entropy->penalized += entropy->penalties[index] == 0;
		entropy->penalties[index] =
			(uint8_t)MIN(entropy->penalties[index] + news, WEIR_PATH_LOST);
	}
}

void weir_entropy_fill(struct weir_entropy *entropy, uint16_t *values, uint32_t count)
{
	/* A copy, which stays in registers. */
	struct weir_entropy walk = *entropy;

	if (entropy->scheme == WEIR_ENTROPY_REPS || entropy->penalized > 0) {
		for (uint32_t i = 0; i < count; i++)
			values[i] = weir_entropy_next(entropy);
		return;
	}
	for (uint32_t i = 0; i < count; i++)
		values[i] = walk.first_value + weir_entropy_walk(&walk);
	*entropy = walk;
}
