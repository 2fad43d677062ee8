/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fills priority groups to an exact level behind a paused egress. A threshold is then found by
 * asking whether a level brings a pause, so frames in flight and the links' latency do not matter.
 */
#pragma once

#include "qualify/switch/pfc.h"

#define WEIR_FILL_MAX_SENDERS 8
/* The second port that port 0 sends to, in the search for the XON point. */
#define WEIR_FILL_SECOND_RECEIVER 2

/*
 * A level is in bytes of whole cells. It is made of long frames, and short ones for the remainder.
 */
struct weir_fill {
	struct weir_case *c;
	unsigned int senders;
	unsigned int sender_ports[WEIR_FILL_MAX_SENDERS];
	uint64_t others_bytes; /* in a search for XOFF, all senders but the first hold this; or 0 */
	uint32_t frame_bytes;
	uint32_t trim_frame_bytes;
	uint64_t charge_bytes; /* of a long frame */
	uint64_t step_bytes; /* of a short one */
	uint64_t settle_ps;
	uint64_t hold_ps; /* the longest storm */
	unsigned int slowest; /* port */
	uint64_t limit_frames; /* the long frames that a sender can send during that storm */
};

/* The functions below return 0, an error, or this if they have failed or skipped the case. */
#define WEIR_FILL_ENDED 1

/* The senders are port 0, and those ports from 2 on that should have the same thresholds. */
struct weir_fill weir_fill_plan(struct weir_case *c, unsigned int most_senders);

/* The length of a storm that covers sending `frames`, and `waits` times for the DUT to settle. */
uint64_t weir_fill_storm_ps(const struct weir_fill *fill, uint64_t frames, unsigned int waits);
/* Adds streams to `to` that fill the ingress `from` to a level. The long frames go last. */
void weir_fill_add_level(const struct weir_fill *fill, struct weir_trial *trial, unsigned int from,
			 unsigned int to, uint64_t level_bytes);

struct weir_fill_outcome {
	bool leaked; /* frames got out during a storm */
	bool unheld; /* even frames sent after the DUT had surely seen the pause */
	bool settled; /* every frame was in the device, and had its effect, before a storm ended */
	uint64_t lost_frames;
	uint64_t stall_ps;
};

/* Runs a trial of storms and levels. Its first storm must be its shortest. */
int weir_fill_run(const struct weir_fill *fill, struct weir_trial *trial,
		  struct weir_fill_outcome *outcome);

/*
 * Repeats `try` until it sets *sure. If frames get out of a paused queue and no stall explains
 * that, the case fails.
 */
typedef int weir_fill_try(void *context, struct weir_fill_outcome *outcome, bool *sure);
int weir_fill_repeat(const struct weir_fill *fill, weir_fill_try *try, void *context);

/* Finds the least level, at every sender, at which one more frame brings an XOFF. */
int weir_fill_find_xoff(const struct weir_fill *fill, uint64_t guess_bytes, uint64_t *level_bytes);
/*
 * Finds the least level, in steps of `step_bytes`, at which port 0 stays paused. It is 0 if the DUT
 * sends no XON, and WEIR_NEVER, with a note, if there are too few ports or too little time.
 */
int weir_fill_find_xon(const struct weir_fill *fill, uint64_t xoff_bytes, uint64_t gap_bytes,
		       uint64_t step_bytes, uint64_t *level_bytes);

struct weir_sharing {
	double alpha;
	double alpha_error;
	double shared_bytes;
	double shared_error_bytes;
};

/*
 * Works these out from the XOFF points of one sender and of all the fill's senders. Returns false
 * if the XOFF point does not follow the free space.
 */
bool weir_fill_solve_sharing(const struct weir_fill *fill, uint64_t one_bytes, uint64_t each_bytes,
			     double reserve_bytes, struct weir_sharing *sharing);
