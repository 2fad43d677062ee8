/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A switch's port has one set of peaks, and each run that starts restarts it. So a run that is
 * already going keeps what the peaks had been until then, and has the higher ones in its result.
 */
#pragma once

#include "live/live.h"
#include "stats/snapshot.h"

/* What one run keeps of one port. */
struct weir_kept_peaks {
	struct weir_watermarks priorities[WEIR_PRIORITIES];
	uint64_t queue_bytes;
	uint64_t pool_bytes;
	struct weir_microburst_totals microbursts;
	struct weir_histogram depths;
};

/* Adds the ports' peaks to each of `count` arrays, which are by port. It may then restart them. */
void weir_peaks_keep(struct weir_live *live, struct weir_kept_peaks *const *keepers,
		     unsigned int count, bool restart);
/* Puts the peaks that were kept in the place of the snapshot's own. */
void weir_peaks_put(const struct weir_kept_peaks *kept, struct weir_snapshot *snapshot);
