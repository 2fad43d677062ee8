/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A rank's end of a tree of an in-network reduction. Every rank of the tree posts the same
 * messages. A message is received, and completes, when the results of all its chunks have arrived.
 */
#pragma once

#include "spec/reduction.h"
#include "transport/transport.h"

struct weir_reduction_options {
	const struct weir_connection *connection; /* only its first side is used */
	const struct weir_tree_end *end;
	uint32_t job_id; /* which no other job in the tree's switches has */
	uint32_t place; /* among the tree's ranks */
	uint32_t rank_count;
};

/* On the main thread. NULL without memory. */
struct weir_flow_end *weir_reduction_open(const struct weir_reduction_options *options);

/* It has only the operations that are for the host's worker. */
extern const struct weir_transport_ops weir_reduction_transport;
