/* SPDX-License-Identifier: BSD-3-Clause */
/* Rings and trees among the GPUs of servers: in every channel, the data reaches every rank. */
#include "support/load.h"

#include <stdio.h>

#include "reader/loader.h"
#include "workload/graph.h"

#define RAIL "format = 1; fabric = { topology = \"rail\"; servers = 5; gpus = 4; };"
#define MAX_EDGES 1024

/* The sum that each rank holds in one channel, as a mask of the ranks that have a part in it. */
struct sums {
	uint32_t everyone;
	uint32_t on_edge[MAX_EDGES]; /* what a tree's edge carries; 0 until it is known */
};

/* A rank adds its own part to what its edge waits for, unless that is already the whole sum. */
static uint32_t carried(const struct weir_graph *graph, struct sums *sums, uint32_t edge)
{
	const struct weir_step step = graph->step(graph, edge, 0, 0);
	uint32_t sum = 1U << graph->edges[edge].sender;

	for (uint32_t i = 0; sums->on_edge[edge] == 0 && i < step.need_count; i++) {
		const uint32_t feeder = step.needs[i].of, part = carried(graph, sums, feeder);

		assert_int_equal(graph->edges[feeder].receiver, graph->edges[edge].sender);
		assert_int_equal(feeder / graph->channel_edges, edge / graph->channel_edges);
		assert_true(part == sums->everyone || (part & sum) == 0);
		sum |= part;
	}
	sums->on_edge[edge] = sums->on_edge[edge] ?: sum;
	return sums->on_edge[edge];
}

/* Every pass down ends once at each rank but its root, with the root's data or the whole sum. */
static void check_pipelines(const struct weir_graph *graph)
{
	const struct weir_job_spec *job = graph->job;
	const bool reduces = job->pattern == WEIR_PATTERN_ALLREDUCE;
	const uint32_t pass_edges = job->from.count - 1, root = 1U << job->collective.root;
	struct sums sums = {.everyone = (1U << job->from.count) - 1};
	const uint32_t wanted = reduces ? sums.everyone : root;

	for (uint32_t pass = reduces; pass < graph->edge_count / pass_edges; pass += 1 + reduces) {
		uint32_t reached = reduces ? 0 : root;

		for (uint32_t edge = pass * pass_edges; edge < (pass + 1) * pass_edges; edge++) {
			assert_int_equal(carried(graph, &sums, edge) & wanted, wanted);
			assert_int_equal(reached >> graph->edges[edge].receiver & 1, 0);
			reached |= 1U << graph->edges[edge].receiver;
		}
	}
}

/* Each channel's last edge brings the root the sum of all the other ranks. */
static void check_reduce(const struct weir_graph *graph)
{
	const uint32_t root = graph->job->collective.root;
	struct sums sums = {.everyone = (1U << graph->job->from.count) - 1};

	for (uint32_t last = graph->channel_edges - 1; last < graph->edge_count;
	     last += graph->channel_edges) {
		assert_int_equal(graph->edges[last].receiver, root);
		assert_int_equal(carried(graph, &sums, last), sums.everyone ^ 1U << root);
	}
}

/* Each edge passes on what the edge before it brought, and the edges go once round all ranks. */
static void check_rings(const struct weir_graph *graph)
{
	const uint32_t ranks = graph->job->from.count;

	for (uint32_t first = 0; first < graph->edge_count; first += ranks) {
		uint32_t edge = first, visited = 0;

		for (uint32_t i = 0; i < ranks; i++) {
			const uint32_t before = graph->step(graph, edge, 0, 1).needs[0].of;

			assert_in_range(before, first, first + ranks - 1);
			assert_int_equal(graph->edges[before].receiver, graph->edges[edge].sender);
			visited |= 1U << graph->edges[edge].sender;
			edge = before;
		}
		assert_int_equal(edge, first);
		assert_int_equal(visited, (1U << ranks) - 1);
	}
}

static void every_channel_reaches_every_rank(UNUSED void **state)
{
	static const struct {
		const char *keys;
		void (*check)(const struct weir_graph *graph);
	} jobs[] = {
		{"pattern = \"allreduce\";", check_rings},
		{"pattern = \"allreduce\"; algorithm = \"tree\";", check_pipelines},
		{"pattern = \"broadcast\"; root = 2;", check_pipelines},
		{"pattern = \"broadcast\"; root = 2; algorithm = \"tree\";", check_pipelines},
		{"pattern = \"reduce\"; root = 2;", check_reduce},
	};
	/* h5 has two endpoints. */
	static const struct {
		const char *ranks;
		uint32_t channels;
	} sets[] = {
		{"all", 4},
		{"h0-h2", 3},
		{"h0-h15", 4},
		{"h2-h13", 2},
		{"h19,h1,h17,h3,h5,h6", 2},
		{"h0,h4,h8", 1},
		{"h5,h8-h11", 1},
	};

	for (size_t i = 0; i < WEIR_DIM(jobs) * WEIR_DIM(sets); i++) {
		const size_t job = i / WEIR_DIM(sets), set = i % WEIR_DIM(sets);
		struct weir_graph graph;
		char profile[256];

		snprintf(profile, sizeof(profile),
			 "format = 1; jobs = { j = { ranks = \"%s\"; size = 9000; %s }; };",
			 sets[set].ranks, jobs[job].keys);

		struct weir_spec spec = LOAD(RAIL, profile, "hosts.h5.endpoints=2");

		assert_int_equal(weir_graph_build(&graph, &spec.lab, spec.profile.jobs, 1), 0);
		assert_in_range(graph.edge_count, 1, MAX_EDGES);
		assert_int_equal(graph.edge_count, sets[set].channels * graph.channel_edges);
		jobs[job].check(&graph);
		weir_graph_free(&graph);
		weir_spec_free(&spec);
	}
}

/* Also that the sets are few: a sum over a ring of thousands must not visit every step. */
static void check_equal_steps(const struct weir_graph *graph, uint32_t edge)
{
	const uint32_t steps = graph->steps(graph, edge, 0);
	uint64_t count = 0, bytes = 0, squares = 0, sets = 0;

	for (uint32_t step = 0; step < steps; step++) {
		const uint64_t own = graph->step(graph, edge, 0, step).bytes;

		bytes += own;
		squares += own * own;
	}
	for (struct weir_equal_steps alike = {0}; alike.next < steps; sets++) {
		const uint64_t own = graph->step(graph, edge, 0, alike.next).bytes;

		alike = graph->equal_steps(graph, edge, 0, alike.next);
		count += alike.count;
		bytes -= alike.count * own;
		squares -= alike.count * own * own;
	}
	assert_int_equal(count, steps);
	assert_int_equal(bytes, 0);
	assert_int_equal(squares, 0);
	assert_in_range(sets, 1, 10);
}

static void collectives_know_their_equal_steps(UNUSED void **state)
{
	static const char *const patterns[] = {
		"\"allreduce\"",
		"\"reduce-scatter\"",
		"\"all-gather\"",
		"\"broadcast\"",
		"\"allreduce\"; algorithm = \"tree\"",
		"\"allreduce\"; algorithm = \"halving-doubling\"",
	};
	static const uint32_t sizes[] = {21, 9000, 9001, 9019, 100007, 400013};

	for (size_t i = 0; i < WEIR_DIM(patterns) * WEIR_DIM(sizes); i++) {
		struct weir_graph graph;
		char profile[256];

		snprintf(profile, sizeof(profile),
			 "format = 1; jobs = { j = { pattern = %s; ranks = \"all\"; size = %u; "
			 "chunk = 512; }; };",
			 patterns[i / WEIR_DIM(sizes)], sizes[i % WEIR_DIM(sizes)]);

		struct weir_spec spec = LOAD(RAIL, profile, "hosts.h5.endpoints=2");

		assert_int_equal(weir_graph_build(&graph, &spec.lab, spec.profile.jobs, 1), 0);
		for (uint32_t edge = 0; edge < graph.edge_count; edge++)
			check_equal_steps(&graph, edge);
		weir_graph_free(&graph);
		weir_spec_free(&spec);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_channel_reaches_every_rank),
		cmocka_unit_test(collectives_know_their_equal_steps),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
