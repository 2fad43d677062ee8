/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a worker in lockstep does instead of polling. It knows when each of its ports next receives
 * or sends and when each node's timers are due, and runs those events at their very time and in the
 * order of virtual time. So one worker gives the figures of `weir sim`, to the last digit.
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
	bool are_stale; /* something other than an event may have changed a port or a node */
	bool is_held_up; /* frames wait for another thread to make room */
};

/* For a worker that has its links and nodes. Returns 0 or -ENOMEM; free it either way. */
int weir_link_events_init(struct weir_worker *worker, const struct weir_lab *lab);
/* Takes one that is all zeros. */
void weir_link_events_free(struct weir_link_events *events);

/* Takes what other threads have sent, and returns when the next event is due. */
uint64_t weir_link_events_next_ps(struct weir_worker *worker);
/* Runs all that are due by the worker's time. */
void weir_link_events_run(struct weir_worker *worker);
