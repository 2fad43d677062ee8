/* SPDX-License-Identifier: BSD-3-Clause */
/* A link that is down, or that damages frames, as the port at one end of it receives it. */
#pragma once

#include <stdbool.h>

#include "base/rng.h"
#include "port/frame.h"

struct weir_port;

/* What a fault has cost. Pause frames are not counted. */
struct weir_fault_tally {
	uint64_t frames;
	uint64_t last_ps;
};

struct weir_fault {
	bool active; /* the runner must pass what arrives through weir_fault_filter() */
	bool down;
	bool shut; /* down because the user said so, not because of a timed event */
	uint64_t error_rate; /* of a bit, in units of 2^-64 */
	struct weir_rng rng;
	struct weir_fault_tally *down_tally;
	struct weir_fault_tally *error_tally;
};

void weir_fault_set_down(struct weir_port *port, bool down, struct weir_fault_tally *tally,
			 uint64_t now_ps);
void weir_fault_set_shut(struct weir_port *port, bool shut, uint64_t now_ps);
/* The rate is below 1. A damaged frame fails its FCS, so the port drops it. */
void weir_fault_set_errors(struct weir_port *port, double bit_error_rate, struct weir_rng rng,
			   struct weir_fault_tally *tally, uint64_t now_ps);

/* Says that an XON can now be lost, so that no pause may wait for one. */
void weir_fault_stop_holding(struct weir_port *port, uint64_t now_ps);
/* Draws whether a frame meets a bit error. The rate is in units of 2^-64. */
bool weir_fault_damages(uint64_t error_rate, uint32_t frame_bytes, struct weir_rng *rng);

/* Drops the frames that the link loses, closes up the rest, and returns how many those are. */
unsigned int weir_fault_filter(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
			       uint64_t now_ps);
