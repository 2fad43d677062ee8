/* SPDX-License-Identifier: BSD-3-Clause */
/* An RDMA port's own counters, which Linux shows as a folder of files. */
#pragma once

#include <limits.h>

#include "peer/protocol.h"

struct weir_nic_counters {
	char folder[PATH_MAX];
	uint32_t count;
	char names[WEIR_PEER_MAX_COUNTERS][WEIR_RDMA_NAME_BYTES];
	uint64_t first[WEIR_PEER_MAX_COUNTERS];
};

/* Takes the first reading of those in `folder`. There are none if the driver has no such folder. */
void weir_nic_counters_begin(struct weir_nic_counters *counters);
/* Waits until readings are not those that the kernel has cached. */
void weir_nic_counters_settle(const struct weir_nic_counters *counters);
/* How much a counter has changed since the first reading. False if it can no longer be read. */
bool weir_nic_counters_read(const struct weir_nic_counters *counters, uint32_t index,
			    struct weir_peer_counter *counter);
