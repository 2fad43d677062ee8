/* SPDX-License-Identifier: BSD-3-Clause */
/* How long a frame should take from one tester port to another, and how long it does take. */
#pragma once

#include "qualify/harness/test.h"

/* Whether the lab gives the switch's latency. For an external switch, 0 means that it does not. */
bool weir_latency_is_stated(const struct weir_tester_setup *tester);

/* What the lab predicts across an idle switch, from the first bit sent to the last bit received. */
uint64_t weir_latency_expected_ps(const struct weir_tester_setup *tester, unsigned int from,
				  unsigned int to, uint32_t frame_bytes);

struct weir_idle_latency {
	uint64_t measured_ps; /* WEIR_NEVER if no probe arrived */
	uint64_t error_ps;
	uint64_t least_ps; /* of any probe. This one is not rounded */
	/*
	 * The limit: the lab's latency with its tolerance or, if it states none, the measured one.
	 */
	uint64_t most_ps;
	uint64_t doubt_ps; /* what the tester itself may have added to the measurement */
};

/* Measures it with probes that are too far apart to wait for each other. */
int weir_latency_measure_idle(struct weir_case *c, unsigned int from, unsigned int to,
			      uint32_t frame_bytes, struct weir_idle_latency *idle);

/*
 * Sets the most that a stream's frames may take under load, when `waiting_bytes` may be ahead of
 * each at the egress port. Live, it allows for a backlog that a stall has left.
 */
void weir_latency_limit_loaded(const struct weir_tester_setup *tester,
			       const struct weir_idle_latency *idle, uint64_t waiting_bytes,
			       struct weir_trial_stream *stream);

/*
 * Skips the case if a latency is over its limit by no more than the tester itself may have added.
 * Does nothing to a case that has already failed or been skipped.
 */
void weir_latency_skip_if_over(struct weir_case *c, const char *what, uint64_t latency_ps,
			       uint64_t most_ps);
