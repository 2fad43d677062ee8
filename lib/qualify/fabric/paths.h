/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The paths through a fabric, and the flows that take each. A flow is a pair of hosts and a UDP
 * source port. Where a trace shows its way, a path has one link at each hop. Elsewhere it has every
 * link that its flows may take: the members of a LAG, a tunnel's underlay, or where they are
 * sprayed.
 */
#pragma once

#include "qualify/harness/fabric.h"
#include "qualify/harness/test.h"

struct weir_fabric_path {
	uint32_t from; /* the hosts' nodes */
	uint32_t to;
	GArray *links; /* of weir_route_link */
	GArray *source_ports; /* of uint16_t */
	/* A router that answered a probe although no route of the lab leads there; else 0. */
	uint32_t stray_hop;
	uint32_t stray_node;
};

struct weir_paths {
	GPtrArray *all;
	GPtrArray **by_port; /* the paths that have the port's link */
	uint32_t port_count;
	uint64_t probes; /* that a router should have answered */
	uint64_t answers;
};

/* Finds the paths, unless an earlier test has. They are then the tester's `fabric->paths`. */
int weir_paths_find(struct weir_case *c);
void weir_paths_free(struct weir_paths *paths);

/* The path's link that this port sends on, or NULL. */
const struct weir_route_link *weir_path_link(const struct weir_fabric_path *path, uint32_t port);

static inline uint32_t weir_path_hops(const struct weir_fabric_path *path)
{
	return weir_route_link_at(path->links, path->links->len - 1)->hop + 1;
}

/* Whether each of its flows takes every one of its links. */
static inline bool weir_path_is_exact(const struct weir_fabric_path *path)
{
	return weir_path_hops(path) == path->links->len;
}

static inline bool weir_path_is_local(const struct weir_fabric_path *path)
{
	return path->links->len == 2;
}

uint64_t weir_path_slowest_bps(const struct weir_lab *lab, const struct weir_fabric_path *path);

#define WEIR_FOR_EACH_LINK(link, links) \
	for (const struct weir_route_link *(link) = (const void *)(links)->data; \
	     (links)->len > 0 && (link) < weir_route_link_at(links, 0) + (links)->len; (link)++)
