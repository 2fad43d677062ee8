/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Builds a queue at port 0 without pausing it, and works out how deep it was for each frame.
 *
 * In a round, the next ports send bursts at up to twice port 0's speed, so its queue grows, and
 * then drains. A frame joins the queue at the time it was sent plus its sender's idle latency, and
 * a port with a backlog sends at line rate. Those two facts give the depth at every moment. They
 * also predict when each frame arrives, which shows how far the depths can be trusted.
 */
#pragma once

#include "qualify/harness/trial.h"

#define WEIR_OVERLOAD_MAX_SENDERS 8

struct weir_overload {
	unsigned int senders; /* the ports from 1 on */
	uint64_t rates_bps[WEIR_OVERLOAD_MAX_SENDERS];
	uint64_t total_bps;
};

/* A frame that passed through the queue. */
struct weir_queued_frame {
	uint64_t joined_ps; /* when it would have arrived, had the queue been empty */
	uint64_t arrived_ps;
	uint64_t wire_ps; /* at port 0 */
	uint32_t frames_ahead; /* when it joined the queue */
	uint32_t frames_behind; /* when it left */
	uint8_t traffic_class;
};

struct weir_overload_round {
	struct weir_queued_frame *frames; /* g_free() them */
	uint32_t frame_count;
	uint32_t peak_frames;
	uint32_t error_frames; /* the largest gap between a predicted and a real arrival */
};

/* Chooses the senders. Returns false if all of them together are too slow. */
bool weir_overload_init(struct weir_overload *overload, const struct weir_tester_setup *tester);

/*
 * Fills an empty trial with as many as `rounds` rounds, which each take the queue to `depth_frames`
 * frames like those of `stream`. Returns the trial's length.
 */
uint64_t weir_overload_plan(const struct weir_overload *overload,
			    const struct weir_tester_setup *tester, struct weir_trial_stream stream,
			    uint64_t depth_frames, uint64_t rounds, struct weir_trial *trial);

/* Reads the round whose streams start at index `first`: a multiple of `senders`, but not 0. */
struct weir_overload_round weir_overload_read(const struct weir_overload *overload,
					      const struct weir_tester_setup *tester,
					      const struct weir_trial *trial, unsigned int first);
