/* SPDX-License-Identifier: BSD-3-Clause */
/* Chooses the class that sends next: strict classes, highest first, then the rest by DWRR. */
#pragma once

#include "base/assert.h"
#include "spec/lab.h"

/* A class's quantum is its weight times this. */
#define WEIR_DWRR_UNIT_BYTES 256

struct weir_sched {
	uint8_t strict; /* a mask of priorities, like `ready` below */
	uint8_t turn;
	/* A class sends while its credit is positive. Any overdraft is carried over. */
	int32_t credit_bytes[WEIR_PRIORITIES];
	int32_t quantum_bytes[WEIR_PRIORITIES];
	/* By priority: the others in its class or ETS class. The ready ones share one quantum. */
	uint8_t sharers[WEIR_PRIORITIES];
};

static inline void weir_sched_init(struct weir_sched *sched, const struct weir_class_spec *classes)
{
	*sched = (struct weir_sched){0};
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		sched->strict |= classes[p].strict << p;
		sched->quantum_bytes[p] = (int32_t)classes[p].weight * WEIR_DWRR_UNIT_BYTES;
		sched->sharers[p] = classes[p].channels & ~(1U << p);
	}
}

static inline bool weir_sched_is_contended(const struct weir_sched *sched, unsigned int ready)
{
	return (ready & (ready - 1)) != 0 && (ready & sched->strict) == 0;
}

/* Picks one of `ready`, a mask of the priorities that have frames and are not paused. */
static inline unsigned int weir_sched_pick(struct weir_sched *sched, unsigned int ready)
{
	WEIR_DEBUG_ASSERT(ready != 0 && ready >> WEIR_PRIORITIES == 0);
	if (!weir_sched_is_contended(sched, ready))
		return 31 -
		       __builtin_clz((ready & sched->strict) != 0 ? ready & sched->strict : ready);

	for (unsigned int p = sched->turn;; p++) {
		p = (p + __builtin_ctz((ready | ready << WEIR_PRIORITIES) >> p)) % WEIR_PRIORITIES;
		if (sched->credit_bytes[p] > 0) {
			sched->turn = (uint8_t)p;
			return p;
		}

		const unsigned int sharers = ready & sched->sharers[p];

		sched->credit_bytes[p] +=
			sharers == 0 ? sched->quantum_bytes[p]
				     : sched->quantum_bytes[p] / (1 + __builtin_popcount(sharers));
	}
}

/* The picked class may start frames until it has sent this many wire bytes. */
static inline int32_t weir_sched_credit_bytes(const struct weir_sched *sched, unsigned int ready,
					      unsigned int priority)
{
	return weir_sched_is_contended(sched, ready) ? sched->credit_bytes[priority] : INT32_MAX;
}

/* Call after each pick, with the same `ready`. Only a class with DWRR rivals is charged. */
static inline void weir_sched_charge(struct weir_sched *sched, unsigned int ready,
				     unsigned int priority, uint32_t wire_bytes)
{
	if (weir_sched_is_contended(sched, ready))
		sched->credit_bytes[priority] -= (int32_t)wire_bytes;
}
