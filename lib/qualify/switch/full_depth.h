/* SPDX-License-Identifier: BSD-3-Clause */
/* How many frames a lossy queue holds, from a trial that has made it overflow. */
#pragma once

#include "qualify/harness/trial.h"

struct weir_full_depth {
	double frames; /* NAN if nothing was lost */
	double error_frames;
};

/*
 * The queue was full whenever it refused a frame: this counts what was ahead of each such frame.
 * All the trial's streams are traced, and go to that queue.
 */
struct weir_full_depth weir_find_full_depth(const struct weir_trial *trial);
