/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Turns the nodes of one Chakra file into records. A node that depends on one further on is held
 * until that has been read. Of the nodes behind it, it remembers the latest, and a bit for each
 * other.
 */
#pragma once

#include "reader/trace/builder.h"

struct weir_chakra_order;

/* A chain is nodes that run one after another, such as a CUDA stream's. Chain 0 is no chain. */
#define WEIR_CHAKRA_MAX_CHAINS 4096

struct weir_chakra_order *weir_chakra_order_create(struct weir_trace_builder *builder);
void weir_chakra_order_destroy(struct weir_chakra_order *order);

/* If these two refuse a node, they set *blamed to its id. */
int weir_chakra_order_add(struct weir_chakra_order *order, const struct weir_trace_record *record,
			  uint32_t chain, const uint64_t *dependencies, size_t dependency_count,
			  uint64_t *blamed);
int weir_chakra_order_finish(struct weir_chakra_order *order, uint64_t *blamed);
