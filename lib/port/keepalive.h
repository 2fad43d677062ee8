/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The timers by which BFD and LACP tell that a neighbour has gone silent. Live, they keep weir's
 * own stalls apart from the neighbour's silence. docs/reference/bfd.md gives the rules.
 */
#pragma once

#include "port/port.h"

struct weir_keepalive {
	struct weir_port *port;
	bool is_own; /* the neighbour is a port of weir's, with no device on the way */
	bool is_direct; /* it is also at the other end of this port's link */
	uint8_t priority; /* whose pauses hold the neighbour's packets, or WEIR_NO_PRIORITY */
	double slowdown; /* 1, unless the neighbour keeps the wall clock and the lab does not */
	uint64_t tick_ps; /* when to call weir_keepalive_tick(); WEIR_NEVER if it is stopped */
	uint64_t tick_length_ps;
	uint64_t flight_ps; /* added to the first timeout, since the link starts empty */
	unsigned int ticks_left;
	uint64_t losses; /* the port's drops and pauses when the neighbour was last heard */
	uint64_t sent_ps; /* when we last sent */
	uint64_t lapsed_until_ps; /* until then, a neighbour that gives up does so through our fault
				   */
};

/* `neighbour` is the port of the lab that speaks the protocol with this one, or WEIR_NO_PORT. */
void weir_keepalive_init(struct weir_keepalive *keepalive, struct weir_port *port,
			 const struct weir_lab *lab, uint32_t neighbour, double slowdown);

/* A time of the protocol's on the lab's clock. */
static inline uint64_t weir_keepalive_scale(const struct weir_keepalive *keepalive, uint64_t ps)
{
	return keepalive->slowdown == 1 ? ps : (uint64_t)((double)ps / keepalive->slowdown);
}

/* Starts to wait afresh for the neighbour, for a time of the protocol's. */
void weir_keepalive_restart(struct weir_keepalive *keepalive, uint64_t timeout_ps, uint64_t now_ps);
/* Call at `tick_ps`. Returns true, and stops, if the neighbour has been silent for too long. */
bool weir_keepalive_tick(struct weir_keepalive *keepalive, uint64_t now_ps);

/*
 * Call before sending or receiving while the neighbour expects a packet every `timeout_ps`. Notes
 * whether weir was so late with the one due at `due_ps` that the neighbour may have timed out.
 */
void weir_keepalive_check_lapse(struct weir_keepalive *keepalive, uint64_t due_ps,
				uint64_t timeout_ps, uint64_t now_ps);
/* The neighbour has given us up. Returns true, and counts it, if that followed such a lapse. */
bool weir_keepalive_take_blame(struct weir_keepalive *keepalive, uint64_t now_ps);
