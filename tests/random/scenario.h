/* SPDX-License-Identifier: BSD-3-Clause */
/* A random lab and profile, with what may rightly go wrong in them. */
#pragma once

#include <stdbool.h>

#include "spec/spec.h"

/* What was drawn that excuses some loss or disorder. Without any, a run must be perfect. */
enum hazard {
	HAZARD_CYCLE = 1 << 0, /* `weir check` warns that PFC can deadlock */
	HAZARD_SHORT_HEADROOM = 1 << 1, /* given too small, or a host ignores pauses */
	HAZARD_HEADROOM_POOL = 1 << 2,
	HAZARD_WATCHDOG_DROPS = 1 << 3,
	HAZARD_WATCHDOG_FORWARDS = 1 << 4,
	HAZARD_LINK_DOWN = 1 << 5,
	HAZARD_LINK_GONE = 1 << 6, /* and it never comes back */
	HAZARD_BIT_ERRORS = 1 << 7,
	HAZARD_LOSS = 1 << 8, /* by an impairment, like the next three */
	HAZARD_CORRUPTION = 1 << 9,
	HAZARD_DUPLICATION = 1 << 10,
	HAZARD_REORDERING = 1 << 11,
	HAZARD_BALANCING = 1 << 12, /* flowlets, spraying or a failover, among several paths */
	HAZARD_FEW_RETRIES = 1 << 13,
	HAZARD_TRIMMING = 1 << 20, /* what is trimmed overtakes what is not */
	HAZARD_SPRAYING = 1 << 21, /* UET has more than one path */
};

struct scenario {
	uint64_t seed;
	char *lab;
	char *profile;
	char *data; /* the one file that the profile names, or NULL */
	int data_fd;
	struct weir_spec spec;
	unsigned int hazards;
	unsigned int workers; /* 0 for virtual time */
	bool has_enough_channels; /* it is a dragonfly or a torus with the prescribed priorities */
	bool lockstep; /* their clock is slowed down, and waits for them */
};

/* Fails if weir refuses what was drawn, or without memory. Free it either way. */
int scenario_draw(struct scenario *scenario, uint64_t seed, struct weir_error *err);
void scenario_free(struct scenario *scenario);

static inline bool has_any(const struct scenario *scenario, unsigned int hazards)
{
	return (scenario->hazards & hazards) != 0;
}
