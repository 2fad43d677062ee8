/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shared-buffer switch with virtual output queues. Each of its workers owns both directions of
 * some ports, and is a weir_node to the runner.
 */
#pragma once

#include "base/error.h"
#include "base/histogram.h"
#include "port/port.h"
#include "spec/buffer_plan.h"
#include "switch/options.h"

struct weir_switch;

struct weir_switch_options {
	uint64_t seed;
	unsigned int workers;
	struct weir_pool *const *pools; /* by worker */
	const struct weir_switch_port_options *ports;
};

/* The peak buffer use of one port and priority. */
struct weir_watermarks {
	uint64_t queue_bytes; /* in its egress queue */
	uint64_t group_bytes; /* in its ingress priority group, without headroom; lossless only */
	uint64_t headroom_bytes;
};

/* The lab must outlive the switch. */
int weir_switch_create(struct weir_switch **sw, const struct weir_lab *lab, uint32_t node,
		       const struct weir_switch_options *options, struct weir_error *err);
/* Also frees the frames that it still holds. Takes NULL. */
void weir_switch_destroy(struct weir_switch *sw);

struct weir_node *weir_switch_worker(struct weir_switch *sw, unsigned int worker);
struct weir_port *weir_switch_port(struct weir_switch *sw, unsigned int port);

/* Adds a route table to a router, and returns its number. The lab's own table is number 0. */
uint32_t weir_switch_add_routes(struct weir_switch *sw, const struct weir_routes *routes);
/* Frees the added tables, once no worker uses them. */
void weir_switch_remove_added_routes(struct weir_switch *sw);
/* Switches one worker to another route table. Each worker calls this for itself. */
void weir_switch_use_routes(struct weir_node *node, uint32_t table);
/* Builds a route table for this router, without installing it. */
struct weir_route_table *weir_switch_make_routes(const struct weir_switch *sw,
						 const struct weir_routes *routes);
/* While all workers are stopped: replaces a route table. The caller destroys the one returned. */
struct weir_route_table *weir_switch_replace_routes(struct weir_switch *sw, uint32_t table,
						    struct weir_route_table *replacement);
/* From any thread: a router no longer routes through a port that has failed. */
void weir_switch_set_failed(struct weir_switch *sw, unsigned int port, bool failed);
/* For the port's worker: the peak depth of the port's queues since the last call. */
uint64_t weir_switch_take_peak_bytes(struct weir_port *port);

/* The rest may be called only while no worker runs. */

/*
 * Allocates for the classes that `lab` gives the ports of `node`, which is this switch. Call it
 * before weir_switch_follow_lab(). Unlike the rest, it may be called while the workers run.
 */
void weir_switch_reserve_classes(struct weir_switch *sw, const struct weir_lab *lab, uint32_t node);
/* Reloads the buffer and ECN thresholds, after the lab has been changed in place. */
void weir_switch_follow_lab(struct weir_switch *sw, const struct weir_lab *lab, bool new_watchdog,
			    uint64_t now_ps);

struct weir_watermarks weir_switch_watermarks(const struct weir_switch *sw, unsigned int port,
					      unsigned int priority);
uint64_t weir_switch_peak_queue_bytes(const struct weir_switch *sw, unsigned int port);

/* A port as an egress. */
struct weir_egress_report {
	uint64_t balanced_bytes; /* sent to it by a choice among next hops */
	double fair_bytes; /* what the weights would have given it of those */
	/* Pauses sent because of its queue. They are relayed if the port itself was paused. */
	uint64_t pauses_caused;
	uint64_t pauses_relayed;
};

/* One worker's part of these. That worker may ask while it runs. */
struct weir_egress_report weir_switch_egress_report(const struct weir_switch *sw,
						    unsigned int worker, unsigned int port);
uint64_t weir_switch_flowlets(const struct weir_switch *sw, unsigned int worker);

struct weir_switch_audit {
	uint64_t held_frames;
	bool frames; /* each frame that came in was sent, dropped for a reason, or is held */
	bool cells; /* every account, and the pools, agree with the frames that are held */
};

/* Checks the accounting. With several workers, first step them until their rings are empty. */
struct weir_switch_audit weir_switch_audit(const struct weir_switch *sw);
