/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab in virtual time: its nodes, driven from an event queue over links that have a rate and a
 * delay. Events at one instant run in a fixed order: the workload's timers, then arrivals, then
 * nodes' timers, then transmissions, and each kind in the lab's order. So a run repeats bit for
 * bit, and neither watchers nor the division into regions change it.
 *
 * In a large lab, running events strictly in time order would miss the cache at every port. But no
 * frame crosses a link in less than its delay. So each switch is a region with its own event queue,
 * and runs ahead of the others by up to the shortest delay: the lookahead.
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
	struct weir_event_queue turns; /* by region: at or before the time of its next event */
	uint64_t lookahead_ps;
	struct weir_port
		*kicked; /* the ports whose next send may have moved: see weir_port_kick() */
	struct weir_sim_link *links; /* by the port that sends */
	struct weir_sim_node *nodes; /* and one more, for the workload */
	struct weir_pool pool;
	bool shims_running; /* there are some, and they have not been stopped */
	uint64_t filtered_frames;
	uint64_t sample_ps; /* of the series; not an event, or the events would never run out */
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

uint64_t weir_sim_next_event_ps(struct weir_sim *sim);

/* Stops the hosts at `stop_ps`. No pending event may be earlier. The network then drains. */
void weir_sim_stop(struct weir_sim *sim, uint64_t stop_ps);

/* Checks that every frame, cell and mbuf is accounted for, and that none is stuck in a switch. */
struct weir_audit weir_sim_audit(const struct weir_sim *sim);
