/* SPDX-License-Identifier: BSD-3-Clause */
/* The PFC pause timers of a port: which priorities its peer has paused, and for how long. */
#pragma once

#include <stdbool.h>

#include "base/time.h"
#include "wire/ether.h"

/* One priority's present or latest unbroken pause. */
struct weir_pause_span {
	uint64_t from_ps;
	uint64_t until_ps;
	uint64_t heard_ps; /* when the last PFC frame that named the priority came */
	uint64_t earlier_ps; /* the sum of all spans before this one */
};

/* All zeros is a port that has not been paused. */
struct weir_pause {
	uint64_t change_ps; /* `paused` is valid until then */
	uint8_t paused;
	struct weir_pause_span spans[WEIR_PRIORITIES];
};

/* Applies a PFC frame: after `reaction_ps`, the priority is paused for `length_ps` (0 is XON). */
void weir_pause_set(struct weir_pause *pause, unsigned int priority, uint64_t length_ps,
		    uint64_t reaction_ps, uint64_t now_ps);

void weir_pause_update(struct weir_pause *pause, uint64_t now_ps);

/* The priorities that are paused. Time must not go backwards from call to call. */
static inline unsigned int weir_pause_mask(struct weir_pause *pause, uint64_t now_ps)
{
	if (now_ps >= pause->change_ps)
		weir_pause_update(pause, now_ps);
	return pause->paused;
}

/* How long the priority has been paused in all. */
static inline uint64_t weir_pause_total_ps(const struct weir_pause *pause, unsigned int priority,
					   uint64_t now_ps)
{
	const struct weir_pause_span *span = &pause->spans[priority];

	return span->earlier_ps +
	       weir_time_before(now_ps < span->until_ps ? now_ps : span->until_ps, span->from_ps);
}
