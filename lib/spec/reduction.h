/* SPDX-License-Identifier: BSD-3-Clause */
/* The trees of an in-network all-reduce, which reader/reduce lays over a lab's switches. */
#pragma once

#include "base/assert.h"
#include "spec/profile.h"
#include "wire/reduction.h"

/* One rank's end of a tree. */
struct weir_tree_end {
	struct weir_rank rank; /* on the tree's plane */
	uint32_t tree; /* its number among all the trees of its job */
	uint32_t window; /* of the tree, in chunks */
	uint32_t depth;
	uint32_t switches[WEIR_REDUCTION_LEVELS]; /* nodes, from its own switch to the root */
	struct weir_reduction_hop route[WEIR_REDUCTION_LEVELS]; /* likewise */
};

/*
 * Each channel of the layout has a tree, with one end in each server. The job's own channels,
 * planes and QPs make copies of those, each with a tree of its own.
 */
struct weir_trees {
	uint32_t count;
	uint32_t ends_per_tree;
	struct weir_tree_end ends[]; /* by copy, by channel of the layout, and by server */
};

/* The end that an edge of the layout has in one of those copies. */
static inline const struct weir_tree_end *weir_layout_tree_end(const struct weir_layout *layout,
							       uint32_t edge, uint32_t copy)
{
	return &layout->trees->ends[(size_t)copy * layout->channels * layout->trees->ends_per_tree +
				    layout->edges[edge].tree_end];
}

/* How many slots a tree may have in a switch. Its first is its own, and jobs share the others. */
static inline uint32_t weir_reduction_share(const struct weir_reduction_spec *spec, uint32_t jobs,
					    uint32_t trees_of_job)
{
	WEIR_ASSERT(jobs > 0 && trees_of_job > 0);
	return 1 + spec->slots / jobs / trees_of_job;
}
