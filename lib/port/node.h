/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A node is a switch or a host, as a runner sees it. It does no I/O and reads no clock: it is given
 * frames and the time, and is asked for frames. One thread makes all calls for a node, and time
 * never goes back. A switch with several workers has a node for each.
 */
#pragma once

#include "port/pool.h"

struct weir_node;
struct weir_port;

struct weir_node_ops {
	/* Takes over `count` frames, at most WEIR_BURST, that have arrived whole. */
	void (*rx)(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		   uint64_t now_ps);
	/* Returns up to `max` frames whose transmission may have started by now. */
	unsigned int (*tx)(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			   uint64_t now_ps);
	/*
	 * When tx is next worth calling, or WEIR_NEVER. Whatever makes that earlier, but for
	 * tx itself, calls weir_port_kick().
	 */
	uint64_t (*next_tx)(struct weir_port *port, uint64_t now_ps);
	/* Runs its timers. */
	void (*step)(struct weir_node *node, uint64_t now_ps);
	/* The runner has paused the port itself, without a PFC frame. May be NULL. */
	void (*paused)(struct weir_port *port, uint64_t now_ps);
	/* weir_port_has_link() may have changed. May be NULL. */
	void (*link_changed)(struct weir_port *port, uint64_t now_ps);
	/*
	 * Whether a frame that was dropped before classification would have been in a lossless
	 * class. It may overwrite the frame's weir_frame_meta. May be NULL.
	 */
	bool (*is_lossless)(struct weir_port *port, struct rte_mbuf *frame);
};

struct weir_node {
	const struct weir_node_ops *ops;
	struct weir_pool *pool;
	uint64_t step_ps; /* when to call step. Only calls for this node change it */
	bool congested; /* it cannot keep up: do not call rx until a step clears this */
};
