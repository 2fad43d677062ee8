/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/timers.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#define ARITY 4

int weir_timers_reserve(struct weir_timers *timers, uint32_t more)
{
	uint32_t wanted = timers->reserved + more;

	if (wanted > timers->capacity) {
		struct weir_timer_slot *slots =
			reallocarray(timers->slots, wanted, 2 * sizeof(*slots));

		if (slots == NULL)
			return -ENOMEM;
		timers->slots = slots;
		timers->capacity = 2 * wanted;
	}
	timers->reserved = wanted;
	return 0;
}

void weir_timers_swap_storage(struct weir_timers *timers, struct weir_timers *spare)
{
	struct weir_timers moved = *spare;

	assert(timers->count <= spare->reserved);
	for (; moved.count < timers->count; moved.count++)
		moved.slots[moved.count] = timers->slots[moved.count];
	moved.next_order = timers->next_order;
	*spare = (struct weir_timers){.slots = timers->slots, .capacity = timers->capacity};
	*timers = moved;
}

void weir_timers_free(struct weir_timers *timers)
{
	free(timers->slots);
	*timers = (struct weir_timers){0};
}

static inline bool earlier(const struct weir_timer_slot *a, const struct weir_timer_slot *b)
{
	return ((unsigned __int128)a->due_ps << 64 | a->order) <
	       ((unsigned __int128)b->due_ps << 64 | b->order);
}

static inline void put(struct weir_timers *timers, uint32_t index,
		       const struct weir_timer_slot *slot)
{
	timers->slots[index] = *slot;
	slot->timer->place = index + 1;
}

/* Fills the hole at `index` with `slot`, moving the hole up or down to where `slot` belongs. */
static void settle(struct weir_timers *timers, uint32_t index, struct weir_timer_slot slot)
{
	const struct weir_timer_slot *slots = timers->slots;

	while (index > 0 && earlier(&slot, &slots[(index - 1) / ARITY])) {
		put(timers, index, &slots[(index - 1) / ARITY]);
		index = (index - 1) / ARITY;
	}
	for (uint32_t first; (first = index * ARITY + 1) < timers->count;) {
		uint32_t end = first + ARITY < timers->count ? first + ARITY : timers->count;
		uint32_t least = first;

		for (uint32_t child = first + 1; child < end; child++)
			least = earlier(&slots[child], &slots[least]) ? child : least;
		if (!earlier(&slots[least], &slot))
			break;
		put(timers, index, &slots[least]);
		index = least;
	}
	put(timers, index, &slot);
}

void weir_timers_set(struct weir_timers *timers, struct weir_timer *timer, uint64_t due_ps)
{
	if (!weir_timer_is_set(timer)) {
		assert(timers->count < timers->reserved);
		timer->place = ++timers->count;
	}
	settle(timers, timer->place - 1,
	       (struct weir_timer_slot){due_ps, timers->next_order++, timer});
}

void weir_timers_cancel(struct weir_timers *timers, struct weir_timer *timer)
{
	if (!weir_timer_is_set(timer))
		return;

	uint32_t index = timer->place - 1;

	timer->place = 0;
	if (index != --timers->count)
		settle(timers, index, timers->slots[timers->count]);
}
