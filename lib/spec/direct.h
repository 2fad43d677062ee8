/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A direct fabric is a dragonfly, a Dragonfly+ or a torus: its routers, or groups of them, join
 * each other with no tier above. This is its geometry, and the rules that follow from it, which the
 * routers and `weir check` share. Its routers are the lab's first nodes, group after group.
 */
#pragma once

#include "spec/lab.h"

#define WEIR_MAX_DIRECT_ROUTERS 4096
#define WEIR_MAX_DIMENSIONS 3
#define WEIR_DIRECT_TTL 64 /* what hosts usually send. A path must pass fewer routers */
#define WEIR_NO_ROUTER UINT16_MAX
/* A packet's channel counts up to this, however few priorities its class has. */
#define WEIR_CHANNELS 16

enum weir_direct_topology {
	WEIR_DRAGONFLY,
	WEIR_DRAGONFLY_PLUS,
	WEIR_TORUS,
};

enum weir_direct_routing {
	WEIR_ROUTING_MINIMAL,
	WEIR_ROUTING_VALIANT,
	WEIR_ROUTING_UGAL,
};

/* In the order of the enums, and ending with NULL. */
extern const char *const weir_direct_topology_names[], *const weir_direct_routing_names[];

enum weir_waypoint_kind {
	WEIR_WAYPOINT_ROUTER,
	WEIR_WAYPOINT_GROUP,
};

/* The link that leaves a router's port. */
struct weir_direct_link {
	uint16_t far; /* the router at its other end, or WEIR_NO_ROUTER */
	uint16_t far_port; /* among that router's own */
	/*
	 * A packet stays in its virtual channel only while it takes links of rising rank. In a
	 * torus, the rank is the link's dimension.
	 */
	uint8_t rank;
	bool is_global; /* it joins two groups */
	bool is_backward; /* it leads to the next lower place in a ring of a torus */
	bool wraps; /* it joins the last place in a ring and the first */
};

struct weir_direct_spec {
	enum weir_direct_topology topology;
	enum weir_direct_routing routing;
	enum weir_waypoint_kind waypoint;
	uint64_t ugal_bias_bytes;
	uint32_t router_count;
	uint32_t group_count; /* in a torus, each router is a group */
	uint32_t group_routers;
	uint32_t group_leaves; /* the first of a group's routers, which have hosts */
	uint32_t leaf_hosts;
	uint32_t global_links; /* the most that a router has */
	uint32_t dimensions;
	uint32_t shape[WEIR_MAX_DIMENSIONS];
	struct weir_direct_link *links; /* by the lab's port */
};

static inline uint32_t weir_direct_group(const struct weir_direct_spec *fabric, uint32_t router)
{
	return router / fabric->group_routers;
}

static inline bool weir_direct_is_leaf(const struct weir_direct_spec *fabric, uint32_t router)
{
	return router % fabric->group_routers < fabric->group_leaves;
}

/* The priorities that are a class's virtual channels, beginning with its own. */
struct weir_channel_map {
	uint8_t count;
	uint8_t priorities[WEIR_PRIORITIES];
};

/* `priority` may be any of the class's. */
struct weir_channel_map weir_channel_map(const struct weir_lab *lab, unsigned int priority);

/* The mask of the priorities that are virtual channels of a class, other than its own priority. */
uint8_t weir_further_channels(const struct weir_lab *lab);
/* Adds to a mask of priorities all the other virtual channels of their classes. */
uint8_t weir_with_channels(const struct weir_lab *lab, uint8_t priorities);

/* Of a router in a torus: its place in the ring of one dimension. */
uint32_t weir_torus_place(const struct weir_direct_spec *fabric, uint32_t router,
			  uint32_t dimension);
/* How many links lead from one router's place to another's, in the ring and direction of `way`. */
uint32_t weir_torus_hops(const struct weir_direct_spec *fabric, uint32_t from, uint32_t to,
			 const struct weir_direct_link *way);

/* The wiring. A router's ports lead to its hosts first, and then to other routers. */
uint32_t weir_direct_port_count(const struct weir_direct_spec *fabric, uint32_t router);
struct weir_direct_link weir_direct_link_at(const struct weir_direct_spec *fabric, uint32_t router,
					    uint32_t port);

/*
 * A target is what a router has next hops for: each router, and then, if detours go through groups,
 * each group. A waypoint is the target that a packet on a detour reaches before its destination.
 */
static inline uint32_t weir_direct_target_count(const struct weir_direct_spec *fabric)
{
	return fabric->router_count +
	       (fabric->waypoint == WEIR_WAYPOINT_GROUP ? fabric->group_count : 0);
}

static inline uint32_t weir_target_group(const struct weir_direct_spec *fabric, uint32_t target)
{
	return target < fabric->router_count ? weir_direct_group(fabric, target)
					     : target - fabric->router_count;
}

static inline bool weir_target_holds(const struct weir_direct_spec *fabric, uint32_t target,
				     uint32_t router)
{
	return target == router ||
	       target == fabric->router_count + weir_direct_group(fabric, router);
}

/*
 * Maps `draw` evenly to the waypoints between two routers of different groups. In a torus those are
 * all routers; otherwise they are in the other groups.
 */
uint32_t weir_direct_waypoint(const struct weir_direct_spec *fabric, uint32_t from, uint32_t to,
			      uint32_t draw);

/*
 * The virtual channel in which a packet leaves a router by `out`. It came in `channel` by the port
 * whose own link is `in`. No routes can close a cycle of buffers while each channel has a priority.
 */
unsigned int weir_direct_next_channel(const struct weir_direct_spec *fabric,
				      const struct weir_direct_link *in, unsigned int channel,
				      const struct weir_direct_link *out);
