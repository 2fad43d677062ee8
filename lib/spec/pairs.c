/* SPDX-License-Identifier: BSD-3-Clause */
#include "spec/pairs.h"

static struct weir_pair among(const struct weir_job_spec *job, uint32_t sender, uint32_t receiver)
{
	const struct weir_ranks *ranks = &job->from;

	sender %= ranks->count;
	receiver %= ranks->count;
	return (struct weir_pair){ranks->at[sender], ranks->at[receiver], sender, receiver};
}

static struct weir_pair reversed(struct weir_pair pair)
{
	return (struct weir_pair){pair.to, pair.from, pair.receiver, pair.sender};
}

static struct weir_pair between_sets(const struct weir_job_spec *job, uint32_t index)
{
	const uint32_t outward = job->from.count * job->fanout;
	const uint32_t sender = index % outward / job->fanout;
	const uint32_t receiver = index % outward % job->to.count;
	const struct weir_pair pair = {job->from.at[sender], job->to.at[receiver], sender,
				       receiver};

	return index < outward ? pair : reversed(pair);
}

/* The second tree is the first shifted or mirrored, so that its inner nodes are the first's leaves.
 */
static uint32_t tree_place(uint32_t tree, uint32_t node, uint32_t count)
{
	if (tree == 0)
		return node;
	return count % 2 != 0 ? (node + 1) % count : count - 1 - node;
}

static struct weir_pair tree_pair(const struct weir_job_spec *job, uint32_t index)
{
	const uint32_t ranks = job->from.count, node = index % (ranks - 1) + 1;
	const uint32_t tree = index / (ranks - 1) / 2;
	const struct weir_pair up = among(job, tree_place(tree, node, ranks),
					  tree_place(tree, weir_tree_parent(node, ranks), ranks));

	return index / (ranks - 1) % 2 == 0 ? up : reversed(up);
}

static struct weir_pair broadcast_pair(const struct weir_job_spec *job, uint32_t index)
{
	const uint32_t root = job->collective.root, others = job->from.count - 1;
	const uint32_t tree = index / others, node = index % others;

	if (job->collective.algorithm == WEIR_ALGORITHM_RING)
		return among(job, root + index, root + index + 1);
	return among(job,
		     node == 0
			     ? root
			     : root + 1 + tree_place(tree, weir_tree_parent(node, others), others),
		     root + 1 + tree_place(tree, node, others));
}

static struct weir_pair halving_pair(const struct weir_job_spec *job, uint32_t index)
{
	const uint32_t levels = weir_halving_levels(job->from.count), core = 1U << levels;
	const uint32_t extra = job->from.count - core;

	if (index < core * levels)
		return among(job, index / levels, index / levels ^ 1U << index % levels);
	index -= core * levels;
	return index < extra ? among(job, core + index, index)
			     : among(job, index - extra, core + index - extra);
}

uint64_t weir_pair_count(const struct weir_job_spec *job)
{
	const uint64_t ranks = job->from.count, levels = weir_halving_levels(job->from.count);
	const bool tree = job->collective.algorithm == WEIR_ALGORITHM_TREE;

	if (job->to.count > 0)
		return ranks * job->fanout * (job->pattern == WEIR_PATTERN_RPC ? 2 : 1);
	if (job->collective.algorithm == WEIR_ALGORITHM_HALVING_DOUBLING)
		return (levels << levels) + 2 * (ranks - (UINT64_C(1) << levels));
	switch (job->pattern) {
	case WEIR_PATTERN_ALLREDUCE:
		return tree ? 4 * (ranks - 1) : ranks;
	case WEIR_PATTERN_BROADCAST:
		return (tree ? 2 : 1) * (ranks - 1);
	case WEIR_PATTERN_ALL_TO_ALL:
		return ranks * (ranks - 1);
	case WEIR_PATTERN_BACKGROUND:
	case WEIR_PATTERN_MATRIX:
		return job->matrix.flow_count;
	default:
		return ranks;
	}
}

struct weir_pair weir_pair_at(const struct weir_job_spec *job, uint32_t index)
{
	if (job->to.count > 0)
		return between_sets(job, index);
	if (job->pattern == WEIR_PATTERN_MATRIX)
		return among(job, job->matrix.flows[index].sender,
			     job->matrix.flows[index].receiver);
	if (!weir_job_is_collective(job))
		return among(job, index, index);
	if (job->pattern == WEIR_PATTERN_BROADCAST)
		return broadcast_pair(job, index);
	if (job->collective.algorithm == WEIR_ALGORITHM_TREE)
		return tree_pair(job, index);
	if (job->collective.algorithm == WEIR_ALGORITHM_HALVING_DOUBLING)
		return halving_pair(job, index);
	/* A ring is the first round of an all-to-all. */
	return among(job, index, index + 1 + index / job->from.count);
}
