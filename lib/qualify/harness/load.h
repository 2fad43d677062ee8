/* SPDX-License-Identifier: BSD-3-Clause */
/* For the performance tests: frame sizes and rates, and retrying trials that a stall upset. */
#pragma once

#include "qualify/harness/samples.h"
#include "qualify/harness/test.h"

#define WEIR_LOAD_SIZES 4
#define WEIR_LOAD_KEY_BYTES 48

/* Frame sizes without the FCS, in rising order. */
struct weir_load_sizes {
	uint32_t bytes[WEIR_LOAD_SIZES];
	unsigned int count;
};

/* The longest frame that each of the first `ports` can send to port 0. */
uint32_t weir_load_longest_frame_bytes(const struct weir_tester_setup *tester, unsigned int ports);
/*
 * Of 64, 512, 1518 and the longest frame, those from `least_bytes` up that the first `ports` carry.
 */
struct weir_load_sizes weir_load_sizes(const struct weir_tester_setup *tester, unsigned int ports,
				       uint32_t least_bytes);
/* 1514 bytes, or the longest frame that the first `ports` all carry if that is less. */
uint32_t weir_load_frame_bytes(const struct weir_tester_setup *tester, unsigned int ports);
/*
 * Makes a key such as "loss_1518_frames", whose size counts the FCS as the RFCs do. Returns `key`.
 */
const char *weir_load_key(const char *name, uint32_t frame_bytes, const char *unit,
			  char key[WEIR_LOAD_KEY_BYTES]);

/* The speed of the slowest of the first `ports`. */
uint64_t weir_load_line_bps(const struct weir_tester_setup *tester, unsigned int ports);
/* A trial length that is much longer than the DUT's latency, and than most stalls of a process. */
uint64_t weir_load_span_ps(const struct weir_tester_setup *tester);

/* Adds a traced UDP stream of a lossy class, which ends even if the device pauses it for good. */
struct weir_trial_stream *weir_load_add(struct weir_trial *trial,
					const struct weir_tester_setup *tester,
					struct weir_trial_stream stream);

bool weir_load_lost_nothing(const struct weir_tester_setup *tester, const struct weir_trial *trial);
/*
 * The latency that a verdict rests on: the median, or live, where stalls delay many frames, the
 * first decile. WEIR_NEVER if no frame arrived.
 */
uint64_t weir_load_latency_ps(const struct weir_tester_setup *tester,
			      const struct weir_trial_stream *stream);
/* Whether frames arrived, and that latency is within the stream's limit and its doubt. */
bool weir_load_was_prompt(const struct weir_tester_setup *tester,
			  const struct weir_trial_stream *stream);

typedef bool weir_load_check_fn(const struct weir_tester_setup *tester,
				const struct weir_trial *trial);

/* Applies weir_load_was_prompt() to a trial's first stream. */
weir_load_check_fn weir_load_first_was_prompt;

/*
 * Runs a trial that `is_good` should accept. Live, a software switch that loses its CPU looks like
 * a slow one. So a bad trial is repeated, and counts only once it has twice been bad with no gaps
 * in its traffic. If that never happens, this fails with -EAGAIN.
 */
int weir_load_run(struct weir_case *c, struct weir_trial *trial, weir_load_check_fn *is_good);

/* A search for the largest value that passes: it doubles up to `most`, and then bisects. */
struct weir_search {
	uint64_t good; /* the largest that has passed, or 0 */
	uint64_t bad; /* the smallest that has not, or 0 */
	uint64_t most;
	uint64_t resolution;
};

/* Takes the outcome for `value`, and returns the value to try next, or 0 at the end. */
uint64_t weir_search_next(struct weir_search *search, uint64_t value, bool passed);
