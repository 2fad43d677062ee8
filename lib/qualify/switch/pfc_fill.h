/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fills priority groups to an exact level behind a paused egress. A threshold is then found by
 * asking whether a level brings a pause, so frames in flight and the links' latency do not matter.
 */
#pragma once

#include "qualify/switch/pfc.h"

#define WEIR_FILL_MAX_SENDERS 8
/* The other port that port 0 sends to, in the search for the XON point. */
#define WEIR_FILL_SECOND_RECEIVER 2

/* Levels are bytes of whole cells: long frames for the bulk, and short ones for the rest. */
struct weir_fill {
	struct weir_case *c;
	unsigned int senders;
	unsigned int sender_ports[WEIR_FILL_MAX_SENDERS];
	uint32_t frame_bytes;
	uint32_t trim_frame_bytes;
	uint64_t charge_bytes; /* of a long frame */
	uint64_t step_bytes; /* of a short one */
	uint64_t settle_ps;
	uint64_t hold_ps; /* the longest storm */
	unsigned int slowest; /* port */
	uint64_t limit_frames; /* long ones, that a sender can send in that storm */
};

/*
 * What the functions below return, beside 0 and errors, when they have given the test its verdict.
 */
#define WEIR_FILL_ENDED 1

/* The senders are port 0, and then those from 2 on whose thresholds should be the same as its. */
struct weir_fill weir_fill_plan(struct weir_case *c, unsigned int most_senders);

/* How long a storm should last in which `frames` are sent, with `waits` waits for the device. */
uint64_t weir_fill_storm_ps(const struct weir_fill *fill, uint64_t frames, unsigned int waits);
/* Adds the streams that take an ingress to a level, in frames for `to`. The last is a long one. */
void weir_fill_add_level(const struct weir_fill *fill, struct weir_trial *trial, unsigned int from,
			 unsigned int to, uint64_t level_bytes);

struct weir_fill_outcome {
	bool leaked; /* frames passed a storm */
	bool unheld; /* even those that were sent when the device surely knew of it */
	bool settled; /* every frame was in the device, and had its effect, before a storm ended */
	uint64_t lost_frames;
	uint64_t stall_ps;
};

/* Runs a trial of the above, whose shortest storm is its first. */
int weir_fill_run(const struct weir_fill *fill, struct weir_trial *trial,
		  struct weir_fill_outcome *outcome);

/*
 * Repeats `try` until it says that it is sure. A device that lets frames pass with no stall to
 * explain it fails the test.
 */
typedef int weir_fill_try(void *context, struct weir_fill_outcome *outcome, bool *sure);
int weir_fill_repeat(const struct weir_fill *fill, weir_fill_try *try, void *context);

/* The least level at which one more frame brings an XOFF, when all the senders have it. */
int weir_fill_find_xoff(const struct weir_fill *fill, uint64_t guess_bytes, uint64_t *level_bytes);
