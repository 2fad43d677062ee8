/* SPDX-License-Identifier: BSD-3-Clause */
/* The witness's books of in-network reductions. It adds up the ranks' words itself. */
#pragma once

#include "host/state.h"
#include "witness.h"

void witness_reduction_begin(const struct weir_network *network, struct testimony *testimony);
void witness_reduction_end(void);

/* These return false for a frame that is not a reduction's. */
bool witness_reduction_sent(const struct weir_host *host, struct rte_mbuf *frame, uint64_t now_ps);
bool witness_reduction_received(const struct weir_host *host, struct rte_mbuf *frame,
				uint64_t now_ps);
