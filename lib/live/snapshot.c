/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/snapshot.h"

#include "live/change.h"
#include "live/live.h"

/* A worker reads this many ports in one request, during which it polls no link. */
#define PORTS_AT_ONCE 16
/* The same, when it must also go through each port's histogram of depths. */
#define HISTOGRAMS_AT_ONCE 4

struct batch {
	struct weir_snapshot *snapshot;
	uint32_t first;
	uint32_t end;
	bool is_last;
	bool restart_peaks;
};

static void read_batch(void *context, struct weir_worker *worker)
{
	const struct batch *batch = context;

	weir_snapshot_read_ports(batch->snapshot, worker->index, batch->first, batch->end,
				 worker->now_ps);
	if (batch->restart_peaks)
		weir_restart_peaks(&batch->snapshot->source, worker->index, batch->first,
				   batch->end);
	if (batch->is_last)
		weir_snapshot_read_jobs(batch->snapshot, worker->index);
}

void weir_live_snapshot(struct weir_live *live, struct weir_snapshot *snapshot, uint32_t first,
			uint32_t end, bool restart_peaks)
{
	const unsigned int most =
		snapshot->source.for_result || restart_peaks ? HISTOGRAMS_AT_ONCE : PORTS_AT_ONCE;
	struct batch batch = {.snapshot = snapshot, .end = first, .restart_peaks = restart_peaks};

	while (!batch.is_last) {
		unsigned int count = 0;

		for (batch.first = batch.end; batch.end < end && count < most; batch.end++)
			count += snapshot->source.ports[batch.end] != NULL;
		batch.is_last = batch.end == end;
		weir_live_ask_each(live, read_batch, &batch);
	}
	/* Only the main thread knows of carriers, and whether `weir switch` has a generator. */
	for (uint32_t i = first; i < end; i++) {
		const bool is_parked =
			live->plan.kinds[i] == WEIR_LINK_MEMIF && live->worker_control.park;

		if (snapshot->ports[i].up)
			snapshot->ports[i].up = weir_live_link_is_up(live, i) && !is_parked;
	}
	weir_snapshot_finish(snapshot);
}
