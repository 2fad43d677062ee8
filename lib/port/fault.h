/* SPDX-License-Identifier: BSD-3-Clause */
/* Link faults: a link that is down, is silent or has bit errors. Its receiver drops the frames. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#include "base/rng.h"
#include "port/frame.h"

struct weir_port;

/*
 * How many frames a fault has dropped, pause frames aside, and when it dropped the last. In virtual
 * time, two threads may run the two ends of its link.
 */
struct weir_fault_tally {
	_Atomic uint64_t frames;
	_Atomic uint64_t last_ps;
};

struct weir_fault {
	bool active; /* received frames must go through weir_fault_filter() */
	bool down;
	bool shut; /* down because the user said so, not because of a timed event */
	bool no_carrier; /* its device says so. The runner, and not this, drops its frames */
	bool silent; /* it loses every frame, as if down, but keeps its carrier */
	uint64_t error_rate; /* the bit error rate, in units of 2^-64 */
	struct weir_rng rng;
	struct weir_fault_tally *down_tally;
	struct weir_fault_tally *silence_tally;
	struct weir_fault_tally *error_tally;
};

void weir_fault_set_down(struct weir_port *port, bool down, struct weir_fault_tally *tally,
			 uint64_t now_ps);
void weir_fault_set_silent(struct weir_port *port, bool silent, struct weir_fault_tally *tally,
			   uint64_t now_ps);
void weir_fault_set_shut(struct weir_port *port, bool shut, uint64_t now_ps);
void weir_fault_set_carrier(struct weir_port *port, bool has_carrier, uint64_t now_ps);
/* The rate is below 1. A damaged frame fails its FCS, so the port drops it. */
void weir_fault_set_errors(struct weir_port *port, double bit_error_rate, struct weir_rng rng,
			   struct weir_fault_tally *tally, uint64_t now_ps);

/* Turns off attachment.hold_ps: the link can now lose an XON, so pauses must expire as usual. */
void weir_fault_stop_holding(struct weir_port *port, uint64_t now_ps);
/* Decides at random whether a frame has a bit error. The rate is in units of 2^-64. */
bool weir_fault_damages(uint64_t error_rate, uint32_t frame_bytes, struct weir_rng *rng);

/* Drops the frames that the link loses. Moves the rest to the front, and returns their number. */
unsigned int weir_fault_filter(struct weir_port *port, struct rte_mbuf **frames, unsigned int count,
			       uint64_t now_ps);

/* Counts a frame that the port drops for want of a link against the event that caused that. */
void weir_fault_count_unsent(struct weir_port *port, uint64_t now_ps);
