/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a runner drives. A node does no I/O and reads no clock: it is handed frames and the time,
 * and is asked for frames. All calls for one node come from one thread, and time never goes back.
 * A switch that several workers share is one node to each of them.
 */
#pragma once

#include "port/pool.h"

struct weir_node;
struct weir_port;

struct weir_node_ops {
	/* Takes over `count` frames, at most WEIR_BURST, that have arrived whole. */
	void (*rx)(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
		   uint64_t now_ps);
	/* Hands over the frames, at most `max`, that the port may have begun to send by now. */
	unsigned int (*tx)(struct weir_port *port, struct rte_mbuf **frames, unsigned int max,
			   uint64_t now_ps);
	/*
	 * When tx is next worth calling, or WEIR_NEVER. That can get earlier only through a call
	 * for this port, or with weir_port_kick().
	 */
	uint64_t (*next_tx)(struct weir_port *port, uint64_t now_ps);
	/* Runs its timers. */
	void (*step)(struct weir_node *node, uint64_t now_ps);
	/* The runner has set a pause on the port, for which no frame came. May be NULL. */
	void (*paused)(struct weir_port *port, uint64_t now_ps);
	/*
	 * Whether a frame that is lost on the port's link is of a lossless class there. It may
	 * overwrite the frame's weir_frame_meta. May be NULL.
	 */
	bool (*is_lossless)(struct weir_port *port, struct rte_mbuf *frame);
};

struct weir_node {
	const struct weir_node_ops *ops;
	struct weir_pool *pool;
	uint64_t step_ps; /* when to call step. Only calls for this node change it */
	bool congested; /* it cannot keep up: do not call rx until a step clears this */
};
