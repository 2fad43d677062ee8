/* SPDX-License-Identifier: BSD-3-Clause */
/* What a router of a dragonfly or a torus keeps, beside what every router does. */
#pragma once

#include "spec/direct.h"
#include "switch/router.h"
#include "wire/path_label.h"

/* How a flow is routed at its first router. Flows whose hashes collide share one. */
struct weir_detour_slot {
	uint64_t until_ps; /* when its flowlet ends, if no frame comes */
	uint32_t turn; /* how many waypoints have been drawn */
	bool detours;
};

/* Of a port and a group: when the queue to that group will have drained, by the latest notices. */
struct weir_notices {
	_Atomic uint64_t heard_ps; /* the neighbour's queue */
	_Atomic uint64_t contended_ps; /* until when other routers are taken to compete for that */
	_Atomic uint64_t told_ps; /* this router's */
};

/* Each worker of a router has its own. */
struct weir_direct_router {
	const struct weir_direct_spec *fabric;
	const struct weir_direct_link *links; /* by its own ports */
	uint32_t index; /* among the fabric's routers */
	struct weir_channel_map channels[WEIR_PRIORITIES]; /* by any of a class's priorities */
	struct weir_detour_slot *slots; /* `balance.table_entries` of them, if it has detours */
	/* By port and group, and shared by all workers. NULL unless it is a dragonfly with UGAL. */
	struct weir_notices *notices;
	bool owns_notices;
};

static inline uint64_t weir_queued_bytes(const struct weir_arrival *arrival, unsigned int port)
{
	return (uint64_t)weir_read_egress_status(arrival->worker, port, arrival->now_ps)
		       .queued_cells *
	       arrival->worker->sw->spec->buffer.cell_bytes;
}

/* The next hops towards a target of spec/direct.h. */
const struct weir_route_group *weir_direct_hops(const struct weir_switch_worker *worker,
						uint32_t target);

/* For a packet that enters the fabric here, with that flow hash: a waypoint or WEIR_NO_WAYPOINT. */
uint16_t weir_choose_waypoint(const struct weir_arrival *arrival, uint32_t destination,
			      uint64_t hash);

/* For a router with `notices`, which is about to queue a frame that is bound for `target`. */
void weir_notices_account(const struct weir_arrival *arrival, const struct weir_frame_meta *meta,
			  uint32_t target);
/* What is thought to wait for a group at the neighbour on that port. */
uint64_t weir_noticed_bytes(const struct weir_arrival *arrival, unsigned int port, uint32_t group);
