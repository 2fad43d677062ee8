/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Credit-based flow control: the shim next to the node, at both ends of a link. A sender counts the
 * cells that it has consumed, and its neighbour reports how many of them it has freed. Both totals
 * only grow, so a lost report does no harm. The sender's own total, which follows its data over the
 * link, shows the neighbour what was lost on the way, and that counts as freed.
 *
 * A class without credit for a longest frame is paused, in the port's own weir_pause. So the
 * schedulers, the balancers, the watchdog and the figures treat it as they do under PFC.
 */
#pragma once

#include "port/port.h"

/* What a port offers its neighbour in one class. All are in its own cells. */
struct weir_credit_buffer {
	struct weir_credit *credit;
	uint32_t limit;
	uint32_t report_cells; /* it reports each time that it has freed so many */
	uint32_t throttle_cells; /* holding more leaves too little for the link's rate */
	uint32_t received; /* a total that wraps, with what was lost on the way */
	uint32_t held; /* by its node. The rest of `received` is freed */
	uint32_t reported; /* the freed total when its last report was due */
	bool has_stopped_peer; /* its neighbour had no credit left after the last frame */
	uint32_t blamed_cells; /* for a switch: what is to come before it counts another pause */
};

/*
 * `restarts` says that the neighbour may have known an earlier port in this place. The port then
 * has no credit until its neighbour has answered it.
 */
void weir_credit_attach(struct weir_port *port, const struct weir_lab *lab, bool restarts);

/* The rest is only for a port that has `credit`, and a priority among its `credited`. */
struct weir_credit_buffer *weir_credit_buffer(const struct weir_port *port, unsigned int priority);

/* A node calls this for each frame that it keeps. One that it does not keep is freed at once. */
static inline void weir_credit_hold(struct weir_credit_buffer *buffer, uint32_t cells)
{
	buffer->held += cells;
}

void weir_credit_release(struct weir_credit_buffer *buffer, uint32_t cells);

/* From now on, a host's port frees nothing that it receives in this mask of priorities. */
void weir_credit_set_stuck(struct weir_port *port, unsigned int priorities);
/* For the live runner: whether anybody is at the other end of the link. */
void weir_credit_set_connected(struct weir_port *port, bool is_connected, uint64_t now_ps);

struct weir_credit_status {
	uint64_t limit_bytes; /* what its neighbour offers */
	uint64_t available_bytes; /* what is left of that */
};

/* The port's side as a sender. */
struct weir_credit_status weir_credit_status(const struct weir_port *port, unsigned int priority);
