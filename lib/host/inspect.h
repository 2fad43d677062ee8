/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading the state of a running host, for `weir ctl`. Only its worker may call these. */
#pragma once

#include "host/host.h"
#include "port/neighbours.h"

struct weir_qp_status {
	uint32_t qpn;
	uint32_t remote_qpn;
	struct weir_ip ip;
	struct weir_ip remote_ip;
	uint8_t priority;
	const char *state; /* "idle", "sending", "recovering" or "failed" */
	uint32_t next_psn;
	uint32_t expected_psn;
	uint64_t unacked_frames;
	uint64_t delivered_bytes;
	uint64_t paused_ps;
	uint64_t rate_bps; /* that congestion control allows; 0 if it sets no rate */
};

/*
 * Each looks at `count` entries from `first`, and copies the queue pairs, or the neighbours whose
 * address is known. Returns how many it found, or -1 if `first` is beyond the last.
 */
int weir_host_read_qps(const struct weir_host *host, size_t first, unsigned int count,
		       struct weir_qp_status *qps, uint64_t now_ps);
int weir_host_read_neighbours(const struct weir_host *host, size_t first, unsigned int count,
			      struct weir_neighbour *neighbours);
