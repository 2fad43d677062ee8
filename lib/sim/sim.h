/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab in virtual time: its nodes, driven from an event queue over links that have a rate and a
 * delay. Events at one instant run in an order that depends only on what they are: the workload's
 * timers, then arrivals, then nodes' timers, then transmissions, and each kind in the lab's order.
 * So a run repeats bit for bit, and neither watchers nor the division into regions change it.
 *
 * Taking a large lab's events strictly by time would go round all of its ports for every frame, and
 * miss the cache at each. But nothing crosses a link in less than its delay. So each switch is a
 * region with a queue of its own, and runs that far at a stretch.
 */
#pragma once

#include "base/event_queue.h"
#include "engine/network.h"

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

	struct weir_sim_region *regions;
	uint32_t region_count;
	struct weir_event_queue turns; /* by region: no later than its first event */
	uint64_t lookahead_ps;
	struct weir_port *kicked;
	struct weir_sim_link *links; /* by the port that sends */
	struct weir_sim_node *nodes; /* and one more, for the workload */
	struct weir_pool pool;
	bool shims_running; /* there are some, and they have not been stopped */
	uint64_t filtered_frames;
	uint64_t sample_ps; /* not an event, which would keep the sim going */
};

/* The sim must stay where it is. Call weir_sim_destroy() even if this fails. */
int weir_sim_create(struct weir_sim *sim, const struct weir_spec *spec,
		    const struct weir_run_options *options, struct weir_error *err);
/* Takes one that is all zeros. */
void weir_sim_destroy(struct weir_sim *sim);

/* Shows the observer the result's keys, creates the capture files, and checks the links. */
int weir_sim_prepare(struct weir_sim *sim, struct weir_error *err);
/* Runs it, and sets *result as weir_runtime_run() describes. */
int weir_sim_measure(struct weir_sim *sim, json_t **result, struct weir_error *err);
/* Runs it as its options say, and drains it. Returns whether it was interrupted. */
bool weir_sim_run(struct weir_sim *sim);

/*
 * Runs the events that are due by `until_ps`, and returns false. After `max_events` it returns true
 * instead, as soon as all regions are level.
 */
bool weir_sim_advance(struct weir_sim *sim, uint64_t until_ps, uint64_t max_events);

/* WEIR_NEVER if there is none. */
uint64_t weir_sim_next_event_ps(struct weir_sim *sim);

/* Stops the hosts at `stop_ps`, which no pending event precedes. The network then drains. */
void weir_sim_stop(struct weir_sim *sim, uint64_t stop_ps);

/* Accounts for every frame, cell and mbuf. Only a sim that has events left may still hold any. */
struct weir_audit weir_sim_audit(const struct weir_sim *sim);
