/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab in virtual time: its nodes, driven from an event queue over links that have a rate and a
 * delay. Events at one instant run in a fixed order: the workload's timers, then arrivals, then
 * nodes' timers, then transmissions, and each kind in the lab's order. So a run repeats bit for
 * bit, and neither watchers nor the number of threads change it.
 *
 * In a large lab, running events strictly in time order would miss the cache at every port, and use
 * one CPU. But no frame crosses a link in less than its delay. So the lab is divided into regions,
 * which run by themselves for a window of the shortest delay between them: the lookahead.
 */
#pragma once

#include "base/event_queue.h"
#include "engine/network.h"
#include "sim/partition.h"

/*
 * Sees each frame as `port` begins to send it, and may change its bytes. Returns false to have the
 * link lose it.
 */
typedef bool weir_link_filter(void *context, uint32_t port, struct rte_mbuf *frame,
			      uint64_t now_ps);

struct weir_sim {
	struct weir_network network;
	uint64_t now_ps;
	weir_link_filter *filter; /* or NULL */
	void *filter_context;

	uint64_t filtered_frames;
	struct weir_pool pool; /* the first region's, whose heap the others share */
	bool has_captures;
	bool shims_running; /* there are some, and they have not been stopped */
	uint64_t sample_ps; /* of the series; not an event, or the events would never run out */
	uint64_t rib_delay_ps; /* as weir_rib_least_delay_ps() */

	struct weir_partition partition;
	struct weir_sim_port **ports; /* by index in the lab */
	/* These six are by region. */
	struct weir_sim_region *regions;
	uint64_t *next_ps; /* of its next event, leaving out frames that are still in outboxes */
	struct weir_event_queue next_events; /* the same, once no thread is changing that */
	bool *runs_ahead; /* see windows.c, as for the rest */
	unsigned int *home_threads;
	struct weir_event_queue turns;
	uint32_t *due_regions; /* those that have yet to reach the end of the window */
	uint32_t due_count;
	/* The jobs' start sets the times of the profile's events, and their stop ends the shims. */
	bool barriers_reach_switches;
	bool barriers_are_held;
	uint64_t profile_event_ps; /* when the next of the profile's events is due */
	uint64_t window_last_ps;
	uint64_t window_events; /* in the last window */
	unsigned int outbox; /* which of each port's two this window fills */
	struct weir_sim_thread *threads;
	unsigned int thread_count;
	struct weir_thread_pool *thread_pool; /* NULL until a window is worth it */
};

/* The sim must stay where it is. Call weir_sim_destroy() even if this fails. */
int weir_sim_create(struct weir_sim *sim, const struct weir_spec *spec,
		    const struct weir_run_options *options, struct weir_error *err);
/* Accepts one that is all zeros. */
void weir_sim_destroy(struct weir_sim *sim);

/* Shows the observer a preview of the result, creates the capture files, and checks the links. */
int weir_sim_prepare(struct weir_sim *sim, struct weir_error *err);
/* Runs it, and sets *result as weir_runtime_run() describes. */
int weir_sim_measure(struct weir_sim *sim, json_t **result, struct weir_error *err);
/* Runs it as its options say, and drains it. Returns whether it was interrupted. */
bool weir_sim_run(struct weir_sim *sim);

/*
 * Runs the events that are due by `until_ps`, and returns false. If that takes over `max_events`,
 * it returns true early, as soon as all regions have reached the same time.
 */
bool weir_sim_advance(struct weir_sim *sim, uint64_t until_ps, uint64_t max_events);

uint64_t weir_sim_next_event_ps(const struct weir_sim *sim);

/* Stops the hosts at `stop_ps`. No pending event may be earlier. The network then drains. */
void weir_sim_stop(struct weir_sim *sim, uint64_t stop_ps);

/* These four are of all regions' pools. */
void weir_sim_omit_icrcs(struct weir_sim *sim); /* see `omits_icrcs` in a weir_pool */
void weir_sim_free_frames(struct weir_sim *sim); /* once none is in use */
int64_t weir_sim_frames_in_use(const struct weir_sim *sim);
bool weir_sim_ran_dry(const struct weir_sim *sim);

/* Checks that every frame, cell and mbuf is accounted for, and that none is stuck in a switch. */
struct weir_audit weir_sim_audit(const struct weir_sim *sim);
