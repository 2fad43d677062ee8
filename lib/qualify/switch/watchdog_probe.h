/* SPDX-License-Identifier: BSD-3-Clause */
/* Long storms, and what becomes of the sparse probes that are sent into them. */
#pragma once

#include "qualify/switch/pfc.h"

/* What became of a probe sent early in a storm. The first three match the watchdog's actions. */
enum weir_fate {
	WEIR_FATE_DROPPED = WEIR_WATCHDOG_DROP,
	WEIR_FATE_FORWARDED = WEIR_WATCHDOG_FORWARD, /* after a wait, but during the storm */
	WEIR_FATE_HELD = WEIR_WATCHDOG_ALERT, /* until the storm's end */
	WEIR_FATE_UNPAUSED,
};

static inline const struct weir_watchdog_spec *weir_watchdog_of(const struct weir_case *c)
{
	return &c->tester->dut->sw.watchdog;
}

/*
 * The length of a storm that must trip the lab's watchdog, and of a quiet time that must restore
 * it.
 */
uint64_t weir_watchdog_storm_ps(const struct weir_case *c);
uint64_t weir_watchdog_calm_ps(const struct weir_case *c);
/* The interval between probes, in a trial of this length. */
uint64_t weir_watchdog_interval_ps(const struct weir_case *c, uint64_t length_ps);

/* Adds probes of the case's priority, from the trial's start until `end_ps`. */
struct weir_trial_stream *weir_watchdog_add_probes(const struct weir_case *c,
						   struct weir_trial *trial, unsigned int from,
						   unsigned int to, uint64_t end_ps);

/* Repeats the trial until its stalls are short beside the detection time. */
int weir_watchdog_run(struct weir_attempt *attempt, struct weir_trial *trial, uint64_t *stall_ps);

/* The fate of the first probe to meet the storm. Sets *arrival_ps, unless NULL, if it arrived. */
enum weir_fate weir_watchdog_fate(const struct weir_case *c, const struct weir_trial_stream *probes,
				  const struct weir_trial_storm *storm, uint64_t stall_ps,
				  uint64_t *arrival_ps);
/* What follows "the frames were". */
const char *weir_fate_text(enum weir_fate fate);

/* When the first probe that was lost was sent; WEIR_NEVER if none was. */
uint64_t weir_watchdog_first_loss_ps(const struct weir_trial_stream *probes);
/* The send time from which on every probe arrived; WEIR_NEVER if the last one was lost. */
uint64_t weir_watchdog_recovery_ps(const struct weir_trial_stream *probes);

#define WEIR_WATCHDOG_MOST_ROUNDS 16

struct weir_watchdog_samples {
	double values_s[WEIR_WATCHDOG_MOST_ROUNDS];
	double errors_s[WEIR_WATCHDOG_MOST_ROUNDS];
	unsigned int count;
};

struct weir_watchdog_times {
	uint64_t storm_ps; /* the length of the last storm */
	enum weir_fate fate;
	bool restored;
	struct weir_watchdog_samples detect;
	struct weir_watchdog_samples restore;
};

/*
 * Times `rounds` storms, whose starts are spread over `spread_ps` so that they meet the watchdog's
 * poll at several phases. It allows for a watchdog that is up to 16 times slower than the lab's.
 */
int weir_watchdog_time(struct weir_attempt *attempt, unsigned int rounds, uint64_t spread_ps,
		       struct weir_watchdog_times *times);

int weir_watchdog_timers(struct weir_case *c);
