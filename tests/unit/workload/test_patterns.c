/* SPDX-License-Identifier: BSD-3-Clause */
/* The patterns, by who sends what to whom on the wire, and when. */
#include "../host/rig.h"
#include "workload/graph.h"

#define PROFILE(job) "format = 1; transport = { first_psn = 0; }; jobs = { j = { " job " }; };"
#define RING PROFILE("pattern = \"allreduce\"; ranks = \"h0-h4\"; size = 50003;")
#define PERMUTATION PROFILE("pattern = \"permutation\"; ranks = \"all\"; size = 100;")
#define BURSTS \
	PROFILE("pattern = \"microburst\"; from = \"h1-h8\"; to = \"h0\"; size = 100;" \
		"period = \"100us\"; iterations = 50;")
#define PERIOD_PS (100 * WEIR_US)

static bool has_flags(const struct sent *sent, uint8_t flags)
{
	return sent->kind == WEIR_FRAME_ROCE && (weir_opcodes[sent->opcode].flags & flags) == flags;
}

static bool lose_some(struct rig *rig, const struct sent *sent, UNUSED struct rte_mbuf *frame)
{
	return sent->kind != WEIR_FRAME_ROCE || weir_rng_below(&rig->rng, 20) != 0;
}

/* Each step is a message of three frames. Loss makes the ranks uneven. */
static void a_ring_passes_on_only_what_has_arrived(UNUSED void **state)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		struct rig *rig = SEEDED_RIG(seed, STAR, RING, "hosts.h2.speed=10G");
		uint32_t passed[5] = {0}; /* frames of each rank that got through in order */
		uint64_t passed_ps[5][8] = {0};
		uint32_t pieces_bytes[5][8] = {0};

		rig->meddle = lose_some;
		rig_deliver(rig);
		assert_int_equal(rig->counters.delivered_bytes, 2 * 4 * 50003);
		for (const struct sent *sent = rig->trace; sent < rig->trace + rig->count; sent++) {
			const uint32_t step = sent->psn / 3, before = (sent->host + 4) % 5;

			if (!has_flags(sent, WEIR_OPF_DATA))
				continue;
			assert_in_range(step, 0, 7);
			assert_true(passed[before] >= 3 * step);
			if (sent->reth_bytes != 0)
				pieces_bytes[sent->host][step] = sent->reth_bytes;
			if (step > 0) {
				assert_true(sent->time_ps >
					    passed_ps[before][step - 1] + 2 * WEIR_US);
				assert_int_equal(pieces_bytes[sent->host][step],
						 pieces_bytes[before][step - 1]);
			}
			if (!sent->lost && sent->psn == passed[sent->host]) {
				passed[sent->host]++;
				passed_ps[sent->host][step] = sent->time_ps;
			}
		}
		rig_destroy(rig);
	}
}

static void a_ring_crosses_the_wire_only_between_hosts(UNUSED void **state)
{
	for (uint32_t qps = 1; qps <= 3; qps++) {
		struct rig *rig = SEEDED_RIG(qps, STAR, RING, "defaults.endpoints=4",
					     "jobs.j.size=200000", "jobs.j.iterations=3",
					     "jobs.j.message=999", SET("jobs.j.qps", qps));
		const uint64_t edge_bytes = UINT64_C(3) * 2 * 19 * 10000;

		rig->meddle = lose_some;
		rig_deliver(rig);
		assert_int_equal(rig->report.iterations, 3);
		assert_int_equal(rig->counters.delivered_bytes, 5 * edge_bytes);
		assert_int_equal(rig->report.local_bytes, 15 * edge_bytes);
		rig_destroy(rig);
	}
}

/* Returns the host of the first rank's target. */
static uint32_t check_permutation(const struct weir_job_spec *job, uint64_t seed)
{
	struct weir_graph graph;
	bool taken[16][16] = {0};

	assert_int_equal(weir_graph_build(&graph, NULL, job, seed), 0);
	assert_int_equal(graph.edge_count, job->from.count);
	for (uint32_t i = 0; i < graph.edge_count; i++) {
		assert_memory_equal(&graph.edges[i].from, &job->from.at[i], sizeof(*job->from.at));
		assert_int_not_equal(graph.edges[i].to.node, graph.edges[i].from.node);
		taken[graph.edges[i].to.node][graph.edges[i].to.endpoint] = true;
	}
	for (uint32_t i = 0; i < job->from.count; i++)
		assert_true(taken[job->from.at[i].node][job->from.at[i].endpoint]);

	const uint32_t target = graph.edges[0].to.node;

	weir_graph_free(&graph);
	return target;
}

static void a_permutation_is_valid_for_any_seed(UNUSED void **state)
{
	/* In the last two, one host has half of the ranks. */
	const char *const labs[] = {"defaults.endpoints=1", "defaults.endpoints=5",
				    "hosts.h0.endpoints=8", "jobs.j.ranks=h0,h1"};

	for (size_t i = 0; i < RTE_DIM(labs); i++) {
		struct rig *rig = SEEDED_RIG(1, STAR, PERMUTATION, labs[i]);
		unsigned int targets = 0;

		for (uint64_t seed = 0; seed < 1000; seed++)
			targets |= 1U << check_permutation(&rig->spec.profile.jobs[0], seed);
		assert_int_equal(__builtin_popcount(targets), i < 3 ? 8 : 1);
		rig_deliver(rig);
		rig_destroy(rig);
	}
}

/* How late a burst began, if the job's first period began at time 0. */
static uint64_t lateness_ps(const struct rig *rig, uint32_t host, uint32_t burst)
{
	return rig_roce(rig, host, burst)->time_ps - burst * PERIOD_PS;
}

static struct rig *run_bursts(uint64_t jitter_us, bool synchronized)
{
	char jitter[32];

	snprintf(jitter, sizeof(jitter), "jobs.j.jitter=%uus", (unsigned int)jitter_us);

	struct rig *rig = SEEDED_RIG(1, STAR, BURSTS, "defaults.resolve=false", jitter,
				     SET("jobs.j.synchronized", synchronized));

	rig_deliver(rig);
	assert_int_equal(rig->counters.data_tx_frames, 8 * 50);
	return rig;
}

static void synchronized_bursts_share_their_jitter(UNUSED void **state)
{
	for (uint64_t jitter_us = 0; jitter_us <= 40; jitter_us += 40) {
		struct rig *rig = run_bursts(jitter_us, true);
		uint64_t sum_ps = 0;

		for (uint32_t burst = 0; burst < 50; burst++) {
			sum_ps += lateness_ps(rig, 1, burst);
			assert_in_range(lateness_ps(rig, 1, burst), 0, jitter_us * WEIR_US);
			for (uint32_t host = 2; host <= 8; host++)
				assert_int_equal(lateness_ps(rig, host, burst),
						 lateness_ps(rig, 1, burst));
		}
		assert_in_range(sum_ps / 50, jitter_us * 350 * WEIR_NS, jitter_us * 650 * WEIR_NS);
		rig_destroy(rig);
	}
}

static void other_bursts_have_a_phase_and_jitter_of_their_own(UNUSED void **state)
{
	struct rig *steady = run_bursts(0, false), *jittery = run_bursts(40, false);

	for (uint32_t burst = 0; burst < 50; burst++) {
		uint64_t last_phase_ps = WEIR_NEVER, last_jitter_ps = WEIR_NEVER;

		for (uint32_t host = 1; host <= 8; host++) {
			const uint64_t phase_ps = lateness_ps(steady, host, 0);
			const uint64_t jitter_ps = lateness_ps(jittery, host, burst) - phase_ps;

			assert_true(phase_ps < PERIOD_PS && phase_ps != last_phase_ps);
			assert_int_equal(lateness_ps(steady, host, burst), phase_ps);
			assert_true(jitter_ps <= 40 * WEIR_US && jitter_ps != last_jitter_ps);
			last_phase_ps = phase_ps;
			last_jitter_ps = jitter_ps;
		}
	}
	rig_destroy(steady);
	rig_destroy(jittery);
}

static void bursts_keep_to_the_clock_while_earlier_ones_are_open(UNUSED void **state)
{
	struct rig *rig = SEEDED_RIG(1, STAR, BURSTS, "hosts.h0.delay=200us");

	rig_deliver(rig);
	assert_int_equal(lateness_ps(rig, 1, 49), lateness_ps(rig, 1, 0));
	rig_destroy(rig);
}

static void an_iteration_waits_for_the_slowest_sender_and_the_gap(UNUSED void **state)
{
	struct rig *rig = RIG("jobs.j.from=h1,h2", "hosts.h2.speed=1G", "jobs.j.iterations=2",
			      "jobs.j.gap=50us", "jobs.j.start=1ms");

	rig_deliver(rig);
	assert_in_range(rig_roce(rig, 1, 0)->time_ps, WEIR_MS, 1010 * WEIR_US);
	assert_int_equal(rig_roce(rig, 1, 10)->time_ps, rig_roce(rig, 2, 10)->time_ps);
	/* h0's second ACK is h2's, and takes under 3 us to get there. */
	assert_in_range(rig_roce(rig, 1, 10)->time_ps - rig_roce(rig, 0, 1)->time_ps, 52 * WEIR_US,
			53 * WEIR_US);
	assert_int_equal(rig->report.elapsed_ps, rig->report.busy_ps + 50 * WEIR_US);
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_ring_passes_on_only_what_has_arrived),
		cmocka_unit_test(a_ring_crosses_the_wire_only_between_hosts),
		cmocka_unit_test(a_permutation_is_valid_for_any_seed),
		cmocka_unit_test(synchronized_bursts_share_their_jitter),
		cmocka_unit_test(other_bursts_have_a_phase_and_jitter_of_their_own),
		cmocka_unit_test(bursts_keep_to_the_clock_while_earlier_ones_are_open),
		cmocka_unit_test(an_iteration_waits_for_the_slowest_sender_and_the_gap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
