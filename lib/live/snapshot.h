/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking a snapshot while the workers run. */
#pragma once

#include "stats/snapshot.h"

struct weir_live;

/*
 * For the main thread: fills and finishes a snapshot from weir_snapshot_init(), with its jobs and
 * the ports from `first` to before `end`. With `restart_peaks`, each port's peaks start again once
 * it has been read, as they must for a snapshot that is to be a result's baseline.
 */
void weir_live_snapshot(struct weir_live *live, struct weir_snapshot *snapshot, uint32_t first,
			uint32_t end, bool restart_peaks);
