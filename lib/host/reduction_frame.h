/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the frames of an in-network reduction. A switch makes its own in the same way as a host. */
#pragma once

#include "host/path.h"
#include "wire/reduction.h"

/* The headers for a link. `source` may be all zeros but for its version, and `vlan` -1. */
void weir_reduction_path_init(struct weir_path *path, uint64_t mac, const struct weir_ip *source,
			      int vlan);

/*
 * Writes a message, in its class, into a fresh frame of the pool. `is_dirty` says that the pool's
 * payloads may not be zeros.
 */
void weir_reduction_make(struct weir_path *path, struct rte_mbuf *frame,
			 const struct weir_pool *pool, bool is_dirty,
			 const struct weir_reduction_message *message);
