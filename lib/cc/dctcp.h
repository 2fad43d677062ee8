/* SPDX-License-Identifier: BSD-3-Clause */
/* DCTCP's state for one queue pair. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct weir_dctcp {
	uint64_t window; /* frames, with 16 bits of fraction */
	uint32_t alpha; /* with 16 bits of fraction, as is g */
	uint32_t g;
	/* The round trip that is being watched. */
	uint32_t round_frames;
	uint32_t acked_frames;
	uint32_t marked_frames;
	uint32_t uncut_frames; /* that were in flight at the last cut, and cannot cause another */
	bool slow_start;
};
