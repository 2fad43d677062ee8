/* SPDX-License-Identifier: BSD-3-Clause */
/* DCTCP's settings, and its state for one queue pair. Only its tests need them from outside. */
#pragma once

#include "cc/cc.h"

/* After Alizadeh et al., "Data Center TCP", SIGCOMM 2010. */
struct weir_dctcp_spec {
	double g;
	uint32_t initial_window_frames;
};

struct weir_dctcp {
	struct weir_cc cc;
	uint64_t window; /* frames, with 16 bits of fraction */
	uint32_t alpha; /* with 16 bits of fraction, as is g */
	uint32_t g;
	/* The current observation window, of one round trip. */
	uint32_t round_frames;
	uint32_t acked_frames;
	uint32_t marked_frames;
	uint32_t uncut_frames; /* frames in flight at the last cut, which cannot cause another */
	bool slow_start;
};
