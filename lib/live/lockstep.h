/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lab's clock when it is slowed down and the lab has no device. Nothing outside weir then keeps
 * time, so the clock can wait for weir. A worker moves its time from one event to the next, never
 * faster than the slowed wall clock, and never past a time at which a frame from another worker or
 * process could still arrive. A stall makes the run longer, and changes no figure.
 */
#pragma once

#include <stdatomic.h>

#include "ethdev/eal.h"
#include "port/pool.h"
#include "spec/lab.h"

/* How long an early worker sleeps. It is less than what the lab's clock may catch up. */
#define WEIR_EARLY_US 150

struct weir_worker;

struct weir_lockstep_plan {
	bool on;
	uint64_t skew_ps; /* how far one worker of a process may be ahead of another */
};

struct weir_lockstep {
	struct weir_lockstep_plan plan;
	unsigned int worker_count;
	const struct weir_pool
		*pools[2]; /* time also stands still while one of these is low on mbufs */
	uint64_t joined_ps; /* of a generator: the switch's time at its own time zero */
	/* By worker. These outlast the workers, which `qualify` makes anew for each trial. */
	struct weir_lockstep_worker {
		_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t now_ps;
		uint64_t stopped_for_ps; /* the total time for which it has stood still, and will
				      not make up */
		struct weir_port *kicked; /* the list of weir_port_kick() */
	} workers[WEIR_MAX_WORKERS];
};

struct weir_lockstep_plan weir_lockstep_plan(const struct weir_lab *lab, unsigned int workers);

/* The time that every worker has reached. Any thread may ask. */
uint64_t weir_lockstep_now_ps(const struct weir_lockstep *lockstep);
/* While no worker runs: moves every worker's time forward by `length_ps`. */
void weir_lockstep_skip(struct weir_lockstep *lockstep, struct weir_worker *workers,
			uint64_t length_ps);

/*
 * Starts a pass: moves the worker's time towards its next event, as far as the wall clock and the
 * other threads allow, and returns it. Sets `is_waiting` if another thread holds it back, and
 * `is_early` if only the wall clock does.
 */
uint64_t weir_lockstep_advance(struct weir_worker *worker, uint64_t cycles);
/* Ends a pass: runs the events that are due, and publishes the worker's time to the others. */
void weir_lockstep_run(struct weir_worker *worker);
