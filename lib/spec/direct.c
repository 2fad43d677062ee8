/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/direct.h"

#include <stddef.h>
#include <sys/param.h>

#include "base/macros.h"

/* The ranks of links. A minimal route in a dragonfly is local, global, local: two channels. */
enum {
	RANK_UP,
	RANK_GLOBAL,
	RANK_LOCAL, /* in a Dragonfly+, from a spine down to a leaf */
};

const char *const weir_direct_topology_names[] = {"dragonfly", "dragonfly-plus", "torus", NULL};
const char *const weir_direct_routing_names[] = {"minimal", "valiant", "ugal", NULL};

struct weir_channel_map weir_channel_map(const struct weir_lab *lab, unsigned int priority)
{
	struct weir_channel_map map = {.count = 1, .priorities = {(uint8_t)priority}};

	WEIR_FOR_EACH_BIT(p, lab->classes[priority].channels)
		map.priorities[lab->classes[p].is_further_channel ? map.count++ : 0] = (uint8_t)p;
	return map;
}

uint8_t weir_further_channels(const struct weir_lab *lab)
{
	uint8_t mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		mask |= lab->classes[p].is_further_channel << p;
	return mask;
}

uint8_t weir_with_channels(const struct weir_lab *lab, uint8_t priorities)
{
	uint8_t mask = priorities;

	WEIR_FOR_EACH_BIT(p, priorities)
		mask |= lab->classes[p].channels;
	return mask;
}

/* How far apart the numbers of two neighbours in a dimension are. */
static uint32_t torus_stride(const struct weir_direct_spec *fabric, uint32_t dimension)
{
	uint32_t stride = 1;

	for (uint32_t i = 0; i < dimension; i++)
		stride *= fabric->shape[i];
	return stride;
}

uint32_t weir_torus_place(const struct weir_direct_spec *fabric, uint32_t router,
			  uint32_t dimension)
{
	return router / torus_stride(fabric, dimension) % fabric->shape[dimension];
}

uint32_t weir_torus_hops(const struct weir_direct_spec *fabric, uint32_t from, uint32_t to,
			 const struct weir_direct_link *way)
{
	const uint32_t size = fabric->shape[way->rank];
	const uint32_t ahead = weir_torus_place(fabric, to, way->rank) + size -
			       weir_torus_place(fabric, from, way->rank);

	return (way->is_backward ? 2 * size - ahead : ahead) % size;
}

/* Each dimension has a link forward, and then one backward. */
static struct weir_direct_link torus_link(const struct weir_direct_spec *fabric, uint32_t router,
					  uint32_t index)
{
	const uint32_t dimension = index / 2, size = fabric->shape[dimension];
	const bool is_backward = index % 2 != 0;
	const uint32_t place = weir_torus_place(fabric, router, dimension);
	const uint32_t far_place = (place + (is_backward ? size - 1 : 1)) % size;
	const uint32_t stride = torus_stride(fabric, dimension);

	return (struct weir_direct_link){
		.far = (uint16_t)(router - place * stride + far_place * stride),
		.far_port = (uint16_t)(fabric->leaf_hosts + (index ^ 1)),
		.rank = (uint8_t)dimension,
		.is_backward = is_backward,
		.wraps = (is_backward ? place : far_place) == 0,
	};
}

/* The first of a group's routers that have global links. */
static uint32_t first_gateway(const struct weir_direct_spec *fabric)
{
	return fabric->topology == WEIR_DRAGONFLY_PLUS ? fabric->group_leaves : 0;
}

/* How many ports of such a router come before its global links. */
static uint32_t first_global_port(const struct weir_direct_spec *fabric)
{
	return fabric->topology == WEIR_DRAGONFLY_PLUS
		       ? fabric->group_leaves
		       : fabric->leaf_hosts + fabric->group_routers - 1;
}

/*
 * A group's global links go to each other group in turn, and then round again. With one round, that
 * is BookSim's wiring.
 */
static struct weir_direct_link global_link(const struct weir_direct_spec *fabric, uint32_t router,
					   uint32_t index)
{
	const uint32_t others = fabric->group_count - 1, group = weir_direct_group(fabric, router);
	const uint32_t gateway = router % fabric->group_routers - first_gateway(fabric);
	const uint32_t number = gateway * fabric->global_links + index, other = number % others;
	const uint32_t far_group = other + (other >= group);
	const uint32_t far_number = number - other + group - (group > far_group);

	return (struct weir_direct_link){
		.far = (uint16_t)(far_group * fabric->group_routers + first_gateway(fabric) +
				  far_number / fabric->global_links),
		.far_port =
			(uint16_t)(first_global_port(fabric) + far_number % fabric->global_links),
		.rank = RANK_GLOBAL,
		.is_global = true,
	};
}

/* A dragonfly's group is a full mesh, and that of a Dragonfly+ a leaf-spine. */
static struct weir_direct_link local_link(const struct weir_direct_spec *fabric, uint32_t router,
					  uint32_t index)
{
	const uint32_t place = router % fabric->group_routers, first = router - place;
	uint32_t far = index, far_port = fabric->leaf_hosts + place - first_gateway(fabric);
	uint8_t rank = RANK_LOCAL;

	if (fabric->topology == WEIR_DRAGONFLY) {
		far += index >= place;
		far_port -= place > far;
	} else if (weir_direct_is_leaf(fabric, router)) {
		far += fabric->group_leaves;
		far_port = place;
		rank = RANK_UP;
	}
	return (struct weir_direct_link){
		.far = (uint16_t)(first + far), .far_port = (uint16_t)far_port, .rank = rank};
}

uint32_t weir_direct_port_count(const struct weir_direct_spec *fabric, uint32_t router)
{
	const uint32_t place = router % fabric->group_routers;
	const uint32_t gateways = fabric->group_routers - first_gateway(fabric);

	if (fabric->topology == WEIR_TORUS)
		return fabric->leaf_hosts + 2 * fabric->dimensions;
	if (place < first_gateway(fabric))
		return fabric->leaf_hosts + gateways;

	/* Only whole rounds of global links are made, so that all pairs of groups have as many. */
	const uint32_t room = gateways * fabric->global_links;
	const uint32_t made = room - room % (fabric->group_count - 1);
	const uint32_t before = MIN(made, (place - first_gateway(fabric)) * fabric->global_links);

	return first_global_port(fabric) + MIN(made - before, fabric->global_links);
}

struct weir_direct_link weir_direct_link_at(const struct weir_direct_spec *fabric, uint32_t router,
					    uint32_t port)
{
	const uint32_t hosts = weir_direct_is_leaf(fabric, router) ? fabric->leaf_hosts : 0;

	if (port < hosts || port >= weir_direct_port_count(fabric, router))
		return (struct weir_direct_link){.far = WEIR_NO_ROUTER};
	if (fabric->topology == WEIR_TORUS)
		return torus_link(fabric, router, port - hosts);
	if (router % fabric->group_routers >= first_gateway(fabric) &&
	    port >= first_global_port(fabric))
		return global_link(fabric, router, port - first_global_port(fabric));
	return local_link(fabric, router, port - hosts);
}

static uint32_t draw_below(uint32_t draw, uint32_t bound)
{
	return (uint32_t)((uint64_t)draw * bound >> 32);
}

uint32_t weir_direct_waypoint(const struct weir_direct_spec *fabric, uint32_t from, uint32_t to,
			      uint32_t draw)
{
	if (fabric->topology == WEIR_TORUS)
		return draw_below(draw, fabric->router_count);

	const bool is_group = fabric->waypoint == WEIR_WAYPOINT_GROUP;
	const uint32_t each = is_group ? 1 : fabric->group_routers;
	uint32_t index = draw_below(draw, (fabric->group_count - 2) * each);

	if (index / each >= weir_direct_group(fabric, MIN(from, to)))
		index += each;
	if (index / each >= weir_direct_group(fabric, MAX(from, to)))
		index += each;
	return is_group ? fabric->router_count + index : index;
}

/*
 * Channels come in pairs. A packet enters each ring in the first of its pair, and takes the second
 * from the wrap-around link on (Dally and Seitz, 1987). A turn against the order of the dimensions,
 * or a second wrap, begins the next pair.
 */
static unsigned int next_torus_channel(const struct weir_direct_link *in, unsigned int channel,
				       const struct weir_direct_link *out)
{
	const unsigned int pair = channel & ~1U;
	const bool goes_straight = out->rank == in->rank && out->is_backward != in->is_backward;

	if (in->far == WEIR_NO_ROUTER || out->rank > in->rank)
		return pair + out->wraps;
	if (goes_straight && !(out->wraps && channel != pair))
		return channel + out->wraps;
	return MIN(pair + 2, WEIR_CHANNELS - 2U) + out->wraps;
}

unsigned int weir_direct_next_channel(const struct weir_direct_spec *fabric,
				      const struct weir_direct_link *in, unsigned int channel,
				      const struct weir_direct_link *out)
{
	if (fabric->topology == WEIR_TORUS)
		return next_torus_channel(in, channel, out);
	if (in->far == WEIR_NO_ROUTER)
		return channel;

	/* A local link of a Dragonfly+ that leads up from this end leads down from the other. */
	const bool is_reversed = fabric->topology == WEIR_DRAGONFLY_PLUS && !in->is_global;
	const unsigned int came_by = is_reversed ? RANK_UP + RANK_LOCAL - in->rank : in->rank;

	return MIN(channel + (out->rank <= came_by), WEIR_CHANNELS - 1U);
}
