/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A link-state group: the ports that go down together. They are the two ends of a link and, where
 * an end belongs to a wire-mode switch with `pass.link`, the link on that switch's other side too.
 */
#pragma once

#include "spec/lab.h"

/* Walks from the first port to one end of the chain, and then from the first port to the other. */
struct weir_link_group_walk {
	uint32_t port; /* WEIR_NO_PORT after the last */
	uint32_t first;
	bool across; /* the next step is across a wire-mode switch, not along a link */
	bool turned; /* it has reached one end, and is walking towards the other */
};

/* The port to which a wire-mode switch passes the loss of `port`'s link, or WEIR_NO_PORT. */
static inline uint32_t weir_link_group_across(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_node_spec *node = &lab->nodes[lab->ports[port].node];

	if (node->kind != WEIR_NODE_SWITCH || !node->sw.pass.link)
		return WEIR_NO_PORT;
	return node->first_port + ((port - node->first_port) ^ 1);
}

static inline void weir_link_group_next(const struct weir_lab *lab,
					struct weir_link_group_walk *walk)
{
	uint32_t next = walk->across ? weir_link_group_across(lab, walk->port)
				     : lab->ports[walk->port].peer;

	if (next == WEIR_NO_PORT && !walk->turned) {
		walk->turned = walk->across = true;
		next = weir_link_group_across(lab, walk->first);
	}
	walk->across = !walk->across;
	walk->port = next != walk->first ? next : WEIR_NO_PORT;
}

/* Sets `member.port` to each port of the group of `from`, beginning with `from` itself. */
#define WEIR_FOR_EACH_IN_LINK_GROUP(member, lab, from) \
	for (struct weir_link_group_walk member = {.port = (from), .first = (from)}; \
	     (member).port != WEIR_NO_PORT; weir_link_group_next(lab, &(member)))

static inline bool weir_link_group_has(const struct weir_lab *lab, uint32_t from, uint32_t port)
{
	WEIR_FOR_EACH_IN_LINK_GROUP(member, lab, from) {
		if (member.port == port)
			return true;
	}
	return false;
}
