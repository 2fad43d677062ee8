/* SPDX-License-Identifier: BSD-3-Clause */
/* Fits a marking curve, by maximum likelihood, to the frames that were seen at each depth. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct weir_ecn_count {
	uint32_t frames;
	uint32_t marked;
};

/* Set `step_bytes` and zero the rest. g_free() `at`. */
struct weir_ecn_tally {
	uint64_t step_bytes;
	struct weir_ecn_count *at; /* by depth, in steps */
	uint32_t length; /* up to the deepest frame */
	uint64_t error_bytes; /* how far a frame's true depth may be from where it is counted */
	uint64_t marked_frames;
	double marked_depth_bytes; /* the sum of the marked frames' depths */
};

/* Makes room for frames up to this depth. */
void weir_ecn_tally_reach(struct weir_ecn_tally *tally, uint64_t depth_bytes);

static inline void weir_ecn_tally_add(struct weir_ecn_tally *tally, uint64_t depth_bytes,
				      bool marked)
{
	struct weir_ecn_count *count = &tally->at[depth_bytes / tally->step_bytes];

	count->frames++;
	if (!marked)
		return;
	count->marked++;
	tally->marked_frames++;
	tally->marked_depth_bytes += (double)depth_bytes;
}

static inline uint64_t weir_ecn_tally_deepest_bytes(const struct weir_ecn_tally *tally)
{
	return tally->length > 0 ? (tally->length - 1) * tally->step_bytes : 0;
}

/* The error is the longer side of a 99.9% likelihood-ratio interval. */
struct weir_estimate {
	double value;
	double error;
};

struct weir_ecn_fit {
	/* The tally reaches beyond Kmax. If not, `kmax_bytes` and `pmax` describe its deep end. */
	bool saturates;
	/* There are marks below Kmax. If not, Kmin is Kmax, and `pmax` is NAN. */
	bool ramps;
	struct weir_estimate kmin_bytes;
	struct weir_estimate kmax_bytes;
	struct weir_estimate pmax;
};

/* The tally has at least one frame. */
void weir_ecn_fit(const struct weir_ecn_tally *tally, struct weir_ecn_fit *fit);
