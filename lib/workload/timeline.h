/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A profile's timed events, as a sorted list of actions. The routes that they will need are
 * computed beforehand. Every worker goes through the list, and applies each entry to its own ports.
 */
#pragma once

#include <stdio.h>

#include "workload/workload.h"

struct weir_timeline;

/* The options outlive the timeline. Call weir_timeline_destroy() even if this fails. */
int weir_timeline_create(struct weir_timeline **timeline, const struct weir_lab *lab,
			 const struct weir_profile *profile,
			 const struct weir_workload_options *options, struct weir_error *err);
void weir_timeline_destroy(struct weir_timeline *timeline);

/* When the worker's next entry is due, counting from `start_ps`; or WEIR_NEVER. */
uint64_t weir_timeline_next_ps(const struct weir_timeline *timeline, unsigned int worker,
			       uint64_t start_ps);
/* Applies the entries that are due, and returns when the next one is. */
uint64_t weir_timeline_run(struct weir_timeline *timeline, unsigned int worker, uint64_t start_ps,
			   uint64_t now_ps);
/*
 * Ends the `stuck-pause` events, so that the network can drain, and cancels the events that have
 * not begun. The others still end on time.
 */
void weir_timeline_stop(struct weir_timeline *timeline, unsigned int worker);
/* Leaves the worker's links and routers as they were before any event. */
void weir_timeline_undo(struct weir_timeline *timeline, unsigned int worker, uint64_t now_ps);

/* Records that a queue pair has recovered from a loss that it noticed at `noticed_ps`. */
void weir_timeline_note_recovery(struct weir_timeline *timeline, unsigned int worker,
				 uint64_t noticed_ps, uint64_t now_ps);

/* Only while no worker runs. */
struct weir_event_report weir_timeline_report(const struct weir_timeline *timeline, uint32_t event);
/* Likewise: the events' part of weir_workload_export() and weir_workload_import(). */
void weir_timeline_export(const struct weir_timeline *timeline, FILE *out);
int weir_timeline_import(struct weir_timeline *timeline, FILE *in);
