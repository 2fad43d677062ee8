/* SPDX-License-Identifier: BSD-3-Clause */
/* The tiers of a lab, as its links make them, whatever its switches are called. */
#pragma once

#include "spec/lab.h"

/*
 * By node: how many links lie between it and the nearest host. A switch that no host leads to is in
 * tier 1. The caller frees the array.
 */
uint32_t *weir_tiers_find(const struct weir_lab *lab);

/*
 * The speed of a switch's links to the tier below, over that of its other links. NAN if it lacks
 * either kind.
 */
double weir_oversubscription(const struct weir_lab *lab, const uint32_t *tiers, uint32_t node);

/* Runs its body with `port` set to each port of a node that has a link. */
#define WEIR_FOR_EACH_LINK(port, lab, node) \
	for (uint32_t(port) = (lab)->nodes[node].first_port; \
	     (port) < (lab)->nodes[node].first_port + (lab)->nodes[node].port_count; (port)++) \
		if ((lab)->ports[port].peer != WEIR_NO_PORT)

/* The node at the other end of a port's link. */
static inline uint32_t weir_far_node(const struct weir_lab *lab, uint32_t port)
{
	return lab->ports[lab->ports[port].peer].node;
}
