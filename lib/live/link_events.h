/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The event queue that a worker in lockstep runs instead of polling. It holds when each port next
 * receives or sends, and when each node's timers are due. Events run at their exact times, with
 * ties in the simulator's order, so one worker gives exactly the figures of `weir sim`.
 */
#pragma once

#include <stdbool.h>

#include "base/event_queue.h"
#include "spec/lab.h"

struct weir_worker;

struct weir_link_events {
	/* Its items are arrivals by sending port, then timers by node, then sends by port. */
	struct weir_event_queue queue;
	const struct weir_lab *lab;
	struct weir_link **links; /* by port; NULL for those that are not this worker's */
	struct weir_node **nodes; /* by node; likewise */
	struct weir_link **outside_links; /* to other workers and processes; it ends with NULL */
	bool are_stale; /* all must be rescheduled: a port or a node may have changed */
	bool is_held_up; /* a ring to another thread is full, so time must not advance */
};

/* The worker must already have its links and nodes. */
void weir_link_events_init(struct weir_worker *worker, const struct weir_lab *lab);
/* Accepts one that is all zeros. */
void weir_link_events_free(struct weir_link_events *events);

/* Fetches the frames that other threads have sent, and returns when the next event is due. */
uint64_t weir_link_events_next_ps(struct weir_worker *worker);
/* Runs the events that are due by the worker's `now_ps`. */
void weir_link_events_run(struct weir_worker *worker);
