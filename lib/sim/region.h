/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A region is some nodes with their own clock and event queues. One thread at a time runs it, and
 * touches nothing of other regions: frames for them wait in outboxes until the next window.
 */
#pragma once

#include "port/cable.h"
#include "port/shim.h"
#include "sim/sim.h"

/* Of events at one instant, this is the order. Within a kind it is the lab's. */
enum weir_sim_event_kind {
	WEIR_SIM_WORKLOAD_TIMER,
	WEIR_SIM_ARRIVAL,
	WEIR_SIM_NODE_TIMER,
	WEIR_SIM_SEND,
};

/* An event's rank is its kind above this bit, and below it the lab's index of its port or node. */
#define WEIR_SIM_KIND_SHIFT 30

struct weir_sim_event {
	uint64_t due_ps;
	uint32_t rank;
};

/*
 * Frames on a link, oldest first. The arrival_ps of each is that of the frame behind it, so that no
 * frame is read before it is due.
 */
struct weir_flight {
	struct weir_fifo frames;
	uint64_t first_arrival_ps;
};

struct weir_sim_node {
	struct weir_node *node;
	uint64_t step_ps; /* as scheduled */
	uint32_t index; /* in the lab */
};

struct weir_sim_port {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_port *port;
	struct weir_sim_node *node;
	struct weir_fifo arriving; /* as in a weir_flight */
	struct weir_cable cable;
	uint32_t item; /* its place in its region's ports and queues */
	uint32_t index; /* in the lab */
	uint32_t peer_index; /* likewise; WEIR_NO_PORT without a link */
	uint32_t peer_region;
	/* What it has sent to another region: in this window, and in the last. */
	struct weir_outbox {
		struct weir_flight flight;
		struct weir_sim_port *next; /* the next sender to the same region */
	} outboxes[2];
};

/* What one thread has done in a window. */
struct weir_sim_thread {
	/* By region, for this window and the last: a list of the ports that have sent to it. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_sim_port **senders[2];
	uint32_t *receivers; /* the regions that it has sent to in this window */
	uint32_t receiver_count;
	uint64_t first_arrival_ps; /* of the frames that it has put in outboxes */
	uint64_t latest_event_ps;
	uint64_t events;
};

struct weir_sim_region {
	_Alignas(RTE_CACHE_LINE_SIZE) struct weir_sim *sim;
	struct weir_sim_thread *thread; /* that is running it */
	struct weir_event_queue arrivals; /* by port */
	struct weir_event_queue node_timers; /* by node */
	struct weir_event_queue sends; /* by port */
	const struct weir_workload_agenda *agenda; /* one that stays empty, if it has no hosts */
	struct weir_port *kicked; /* the ports whose next send may have moved: weir_port_kick() */
	struct weir_sim_port *ports;
	struct weir_sim_node *nodes;
	uint32_t port_count;
	uint32_t node_count;
	uint32_t index; /* if it has hosts, this is also its number as a worker of the workload */
	struct weir_sim_event last_event;
	struct weir_sim_event news; /* the event that gave its agenda news */
	struct weir_pool pool; /* but the first region has the sim's */
};

/* Takes the frames that other regions have sent it in the last window. */
void weir_region_collect(struct weir_sim_region *region);

/* Brings the frames that will arrive by `last_ps` into the cache, if they fit. */
void weir_region_prefetch(const struct weir_sim_region *region, uint64_t last_ps);

/* Its next event. If its agenda has news, publishing that is the next thing that it must do. */
struct weir_sim_event weir_region_next(const struct weir_sim_region *region);

/*
 * Runs at most `max_events` that are due by `last_ps`, and adds them to its thread's figures. It
 * stops early after an event that gives its agenda news, unless that already had some.
 */
void weir_region_run(struct weir_sim_region *region, uint64_t last_ps, uint64_t max_events);

/* After anything but its own events has acted on its nodes or ports. */
void weir_region_reschedule(struct weir_sim_region *region, uint64_t now_ps);
/* The traffic is over: stops the shims of one of its ports, whose timers might never end. */
void weir_region_stop_shims(struct weir_sim_region *region, struct weir_sim_port *port,
			    uint64_t now_ps);

/* windows.c: between windows, has each region act on what was done to the workload or ports. */
void weir_sim_synchronize(struct weir_sim *sim);

/* The last two shims, the pipeline and credits, look into no payload and fall silent unbidden. */
static inline bool weir_sim_stops_shims(const struct weir_port *port)
{
	return port->shims != NULL && port->shims->ops->kind < WEIR_SHIM_PIPELINE;
}
