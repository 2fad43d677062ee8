/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every traffic pattern is a graph. An edge joins two ranks, and makes a series of transfers, its
 * steps, in each iteration. A step may wait for a time, and for steps of other edges: its needs.
 * Steps are computed on demand, so a graph takes memory only for its edges.
 *
 * A graph knows nothing of queue pairs, planes or scale-up links. The workload runs one copy of it
 * for each channel, and splits each step's bytes among them. Rings and trees among the GPUs of
 * servers are the exception: their channels join different ranks, so the graph holds them all.
 */
#pragma once

#include "spec/profile.h"

#define WEIR_MAX_NEEDS 4

struct weir_edge {
	struct weir_rank from;
	struct weir_rank to;
	/* The indexes of those two in the job's lists of ranks. */
	uint32_t sender;
	uint32_t receiver;
	uint32_t nic_node; /* of its channel in the sender's server, or 0: see spec/rank_path.h */
};

enum weir_need_kind {
	WEIR_NEED_ARRIVED, /* steps of an edge that ends at the rank where this one begins */
	WEIR_NEED_COMPLETED, /* steps, acknowledged, of an edge that begins where this one does */
	WEIR_NEED_GATE, /* a gate's count. It reaches any rank, so all must share one worker */
};

struct weir_need {
	enum weir_need_kind kind;
	uint32_t of; /* the edge or the gate */
	uint32_t count; /* in this iteration; a graph with gates has only one */
};

struct weir_step {
	uint64_t bytes; /* may be 0, which still sends a message */
	uint64_t delay_ps; /* it starts no sooner than this after the iteration does */
	uint64_t wait_ps; /* nor sooner than this after its needs are met */
	uint32_t need_count;
	struct weir_need needs[WEIR_MAX_NEEDS];
};

/* Some steps of an edge that have the same bytes. */
struct weir_equal_steps {
	uint32_t count; /* at least 1 */
	uint32_t next; /* the first step that is neither among these nor among earlier ones */
};

struct weir_graph {
	const struct weir_job_spec *job;
	uint64_t seed;
	struct weir_edge *edges;
	uint32_t edge_count;
	uint32_t channel_edges; /* the edges of one channel, where it holds several */
	uint32_t gate_count;
	/*
	 * A phase is, say, one size of a sweep, and has `iterations` iterations with the same
	 * steps. Each iteration starts when all of the one before is complete.
	 */
	uint32_t phases;
	uint32_t iterations;
	/* How many the edge has: at least 1. This and `step` are NULL for streams and storms. */
	uint32_t (*steps)(const struct weir_graph *graph, uint32_t edge, uint32_t phase);
	/* `iteration` counts on through all phases. An edge's steps start in order. */
	struct weir_step (*step)(const struct weir_graph *graph, uint32_t edge, uint32_t iteration,
				 uint32_t step);
	/*
	 * Those known to have the bytes of `step`, which is 0 or the `next` of the answer before.
	 * Sums over a graph multiply by their count, since a large ring has too many steps to
	 * visit.
	 */
	struct weir_equal_steps (*equal_steps)(const struct weir_graph *graph, uint32_t edge,
					       uint32_t phase, uint32_t step);
	/*
	 * A gate is a counter that steps can wait for. This is the one to which a step adds 1 when
	 * it has arrived, or else completed; 0 means none. NULL in a graph without gates.
	 */
	uint32_t (*gate)(const struct weir_graph *graph, uint32_t edge, uint32_t step,
			 bool arrival);
	const uint64_t *sizes_bytes; /* of a collective, by phase */
	/* The rest is for the patterns' own use. */
	uint32_t parts; /* see weir_graph_cut(); 0 if its transfers are not cut */
	uint32_t chunks[WEIR_MAX_SIZES]; /* by phase: the steps that each transfer is cut into */
	/* `step` without the ranks' compute time, if they have any. */
	struct weir_step (*bare_step)(const struct weir_graph *graph, uint32_t edge,
				      uint32_t iteration, uint32_t step);
	void *data; /* the pattern's own: one allocation, freed with the graph */
};

/* Returns 0 or -ENOMEM. Call weir_graph_free() either way. */
int weir_graph_build(struct weir_graph *graph, const struct weir_lab *lab,
		     const struct weir_job_spec *job, uint64_t seed);
void weir_graph_free(struct weir_graph *graph);
/* Gives a collective other sizes, which the graph keeps pointing to. Its edges stay the same. */
void weir_graph_resize(struct weir_graph *graph, const uint64_t *sizes_bytes);

/* How long the collective's rank with index `place` computes before an iteration. */
uint64_t weir_graph_compute_ps(const struct weir_graph *graph, uint32_t place, uint32_t iteration);

/* The least time that one iteration takes, if only the hosts' ports and scale-up links limit it. */
struct weir_least_time {
	double with_headers_s;
	double payload_s;
};

/* Fills in `times`, by phase. */
void weir_graph_least_times(const struct weir_graph *graph, const struct weir_lab *lab,
			    struct weir_least_time *times);

static inline bool weir_graph_has_steps(const struct weir_graph *graph)
{
	return graph->step != NULL;
}
