/* SPDX-License-Identifier: BSD-3-Clause */
/* The links by which the lab says that packets go from one host to another. */
#pragma once

#include "qualify/harness/scratch.h"
#include "spec/lab.h"

#define WEIR_UNREACHED UINT32_MAX
/* A route through more switches than this is not followed. */
#define WEIR_MOST_HOPS 32

/* One direction of a link. It is known by the port that sends on it. */
struct weir_route_link {
	uint32_t port;
	uint32_t hop; /* 0 for the sender's own link, 1 for those out of its switch, and so on */
	double share; /* of the route's flows */
};

struct weir_route_query {
	uint32_t from; /* the two hosts' nodes */
	uint32_t to;
	/* By hop: the interface that the packets are known to arrive at, or WEIR_NO_PORT. Or NULL.
	 */
	const uint32_t *arrivals;
	uint32_t cut; /* a port whose link is left out, or WEIR_NO_PORT */
	uint32_t first_switch; /* where to begin, in place of `from`; or WEIR_UNREACHED */
};

static inline struct weir_route_query weir_route_between(uint32_t from, uint32_t to)
{
	return (struct weir_route_query){from, to, NULL, WEIR_NO_PORT, WEIR_UNREACHED};
}

/*
 * A new array of weir_route_link, in order of hop, with every next hop and every member of a LAG.
 * It is empty if nothing leads there.
 */
GArray *weir_route_links(const struct weir_lab *lab, struct weir_route_query query);

/* By node, in a new array: how many links a switch is from this one, or WEIR_UNREACHED. */
uint32_t *weir_switch_distances(const struct weir_lab *lab, uint32_t node);

static inline const struct weir_route_link *weir_route_link_at(const GArray *links, unsigned int i)
{
	return &g_array_index(links, struct weir_route_link, i);
}

/* The node at the other end of a port's link. */
static inline uint32_t weir_far_node(const struct weir_lab *lab, uint32_t port)
{
	return lab->ports[lab->ports[port].peer].node;
}

/* The switch that a host is linked to. */
static inline uint32_t weir_edge_switch(const struct weir_lab *lab, uint32_t host)
{
	return weir_far_node(lab, lab->nodes[host].first_port);
}

/* Whether the port's link joins two switches. */
static inline bool weir_port_is_inner(const struct weir_lab *lab, uint32_t port)
{
	return lab->ports[port].peer != WEIR_NO_PORT &&
	       lab->nodes[lab->ports[port].node].kind == WEIR_NODE_SWITCH &&
	       lab->nodes[weir_far_node(lab, port)].kind == WEIR_NODE_SWITCH;
}

/* The next hops that the lab gives a switch for a host, or NULL if it has no such route. */
const struct weir_hop_group *weir_route_next_hops(const struct weir_lab *lab, uint32_t node,
						  uint32_t host);
