/* SPDX-License-Identifier: BSD-3-Clause */
/* The process groups of a Chakra trace: by name, their ranks. */
#pragma once

#include "reader/trace/builder.h"

struct weir_chakra_groups {
	struct weir_trace_builder *builder;
	GHashTable *given; /* by the job's `groups`; each is a GArray of uint32_t */
	GHashTable *declared; /* by the file that is being read */
	GArray *all;
	struct weir_digest digest; /* of the job's file of groups; or empty */
};

/* Needs the trace's rank count. Call weir_chakra_groups_free() even if this fails. */
int weir_chakra_groups_init(struct weir_chakra_groups *groups, struct weir_trace_builder *builder);
void weir_chakra_groups_free(struct weir_chakra_groups *groups);

/* Reads the inputs of PyTorch's node "## process_group:init ##". */
int weir_chakra_groups_declare(struct weir_chakra_groups *groups, const char *inputs);
/* NULL if there is no such group. Without a name, or as PyTorch's "0", it is all ranks. */
const GArray *weir_chakra_groups_find(const struct weir_chakra_groups *groups, const char *name);
