/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A set of timers, earliest first: an indexed 4-ary heap. Timers that are due at the same instant
 * come out in the order in which they were set, so nothing depends on addresses.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/time.h"

/* Embed this in what is to be woken. All zeros is a timer that is not set. */
struct weir_timer {
	uint32_t place; /* 1 + its index in the heap */
};

struct weir_timer_slot {
	uint64_t due_ps;
	uint64_t order;
	struct weir_timer *timer;
};

/* All zeros is an empty set with no room. */
struct weir_timers {
	struct weir_timer_slot *slots;
	uint32_t count;
	uint32_t reserved;
	uint32_t capacity;
	uint64_t next_order;
};

/* Makes room for `more` timers, so that setting them cannot fail. Returns 0 or -ENOMEM. */
int weir_timers_reserve(struct weir_timers *timers, uint32_t more);
/* Moves the timers into the room of `spare`, an empty set, which gets their old room. */
void weir_timers_swap_storage(struct weir_timers *timers, struct weir_timers *spare);
void weir_timers_free(struct weir_timers *timers);

/* Sets a timer, or moves one that is set. */
void weir_timers_set(struct weir_timers *timers, struct weir_timer *timer, uint64_t due_ps);
/* Does nothing to a timer that is not set. */
void weir_timers_cancel(struct weir_timers *timers, struct weir_timer *timer);

static inline bool weir_timer_is_set(const struct weir_timer *timer)
{
	return timer->place != 0;
}

static inline uint64_t weir_timer_due(const struct weir_timers *timers,
				      const struct weir_timer *timer)
{
	return weir_timer_is_set(timer) ? timers->slots[timer->place - 1].due_ps : WEIR_NEVER;
}

static inline uint64_t weir_timers_next(const struct weir_timers *timers)
{
	return timers->count > 0 ? timers->slots[0].due_ps : WEIR_NEVER;
}

/* The earliest timer, which stays set. There must be one. */
static inline struct weir_timer *weir_timers_first(const struct weir_timers *timers)
{
	return timers->slots[0].timer;
}

/* Takes out the earliest timer if it is due by `now_ps`; otherwise returns NULL. */
static inline struct weir_timer *weir_timers_expire(struct weir_timers *timers, uint64_t now_ps)
{
	if (timers->count == 0 || timers->slots[0].due_ps > now_ps)
		return NULL;

	struct weir_timer *timer = weir_timers_first(timers);

	weir_timers_cancel(timers, timer);
	return timer;
}
