/* SPDX-License-Identifier: BSD-3-Clause */
/* Events, transports, and the keys of collectives, checkpoints and RPCs. */
#include "support/load.h"

#include "cc/dctcp.h"
#include "reader/loader.h"
#include "spec/pairs.h"

#define JOB(keys) "format = 1; jobs = { j = { " keys " }; };"
#define RING JOB("pattern = \"allreduce\"; ranks = \"all\"; size = \"1MB\";")
#define RPC JOB("pattern = \"rpc\"; from = \"all\"; to = \"h0-h1\"; request = 1; response = 1;")
#define FABRIC(keys) "format = 1; fabric = { " keys " };"
#define LEAVES FABRIC("topology = \"leaf-spine\"; leaves = 2; spines = 2; hosts_per_leaf = 5;")
#define EVENT(keys) "events.e={at=\"1ms\"; " keys "}"
#define DOWN EVENT("kind=\"link-down\"; link=\"h1\"")
/* h0 to h8 are on one switch, and a and b have only each other. */
#define ISLANDS STAR "hosts = { a = { link = \"b\"; }; b = {}; };"

static void events_name_their_links_in_three_ways(UNUSED void **state)
{
	struct weir_spec spec = LOAD(
		LEAVES,
		INCAST
		"events = { a = { kind = \"link-down\"; at = \"1ms\"; link = \"leaf0-spine1\"; };"
		"b = { kind = \"link-speed\"; at = 0; link = \"h3\"; speed = \"25G\"; };"
		"c = { kind = \"bit-errors\"; at = 0; link = \"h4.p0\"; bit_error_rate = 1e-7; };"
		"d = { kind = \"stuck-pause\"; at = 0; host = \"h5\"; priorities = [1, 3]; }; };",
		"events.b.duration=2us");
	const struct weir_event_spec *events = spec.profile.events;
	const struct weir_port_spec *ports = spec.lab.ports, *near = &ports[events[0].port];

	assert_int_equal(spec.profile.event_count, 4);
	assert_string_equal(spec.lab.nodes[near->node].name, "leaf0");
	assert_string_equal(spec.lab.nodes[ports[near->peer].node].name, "spine1");
	assert_true(events[0].at_ps == WEIR_MS && events[0].duration_ps == WEIR_NEVER);
	assert_ptr_equal(&ports[events[1].port], port_of(&spec, "h3"));
	assert_true(events[1].speed_bps == 25000000000 && events[1].duration_ps == 2 * WEIR_US);
	assert_true(&ports[events[2].port] == port_of(&spec, "h4") &&
		    events[2].bit_error_rate == 1e-7);
	assert_true(&ports[events[3].port] == port_of(&spec, "h5") && events[3].priorities == 0x0a);
	weir_spec_free(&spec);
}

static void dctcp_and_reordering_have_defaults(UNUSED void **state)
{
	struct weir_spec spec =
		LOAD(STAR, INCAST, "transport={congestion=\"dctcp\"; out_of_order=true}");
	const struct weir_transport_spec *transport = &spec.profile.jobs[0].transport;
	const struct weir_dctcp_spec *dctcp = (const void *)transport->cc.config;

	assert_string_equal(transport->cc.algorithm->name, "dctcp");
	assert_true(transport->out_of_order);
	assert_true(dctcp->g == 0.0625 && dctcp->initial_window_frames == 64);
	assert_true(transport->reorder_frames == 4096 &&
		    transport->reorder_ps == WEIR_REORDER_AUTO);
	weir_spec_free(&spec);
}

static void round_robin_takes_a_rank_of_each_host_in_turn(UNUSED void **state)
{
	static const uint32_t wanted[][2] = {{0, 0}, {1, 0}, {2, 0}, {0, 1}, {2, 1}, {0, 2}};
	struct weir_spec spec = LOAD(STAR, RING, "fabric.hosts=3", "hosts.h0.endpoints=3",
				     "hosts.h2.endpoints=2", "jobs.j.placement=round-robin");
	const struct weir_ranks *ranks = &spec.profile.jobs[0].from;

	assert_int_equal(ranks->count, WEIR_DIM(wanted));
	for (uint32_t i = 0; i < ranks->count; i++) {
		assert_int_equal(ranks->at[i].node - ranks->at[0].node, wanted[i][0]);
		assert_int_equal(ranks->at[i].endpoint, wanted[i][1]);
	}
	weir_spec_free(&spec);
}

static void a_tree_has_one_root_and_at_most_two_children_a_node(UNUSED void **state)
{
	for (uint32_t count = 2; count <= 1030; count++) {
		uint8_t children[1030] = {0};

		for (uint32_t node = 1; node < count; node++) {
			/* The first pass goes up the first tree. */
			const uint32_t parent = weir_allreduce_tree_edge(count, node - 1).receiver;

			assert_true(parent < count && parent % 2 == 0);
			assert_in_range(++children[parent], 1, parent == 0 ? 1 : 2);
		}
	}
}

static void bad_events_and_transports_are_refused(UNUSED void **state)
{
	static const struct refusal refusals[] = {
		{"did you mean \"duration\"", {STAR, INCAST, {DOWN, "events.e.duraton=1ms"}}},
		{"a link-up event has no key \"duration\"",
		 {STAR, INCAST, {DOWN, "events.e.kind=link-up", "events.e.duration=1ms"}}},
		{"\"speed\" is missing", {STAR, INCAST, {DOWN, "events.e.kind=link-speed"}}},
		{"at most the link's own 100 Gb/s",
		 {STAR, INCAST, {DOWN, "events.e.kind=link-speed", "events.e.speed=101G"}}},
		{"above 0",
		 {STAR, INCAST, {DOWN, "events.e.kind=bit-errors", "events.e.bit_error_rate=0"}}},
		{"no link joins leaf0 and leaf1",
		 {LEAVES, INCAST, {DOWN, "events.e.link=leaf0-leaf1"}}},
		{"no node \"spine7\"", {LEAVES, INCAST, {DOWN, "events.e.link=leaf0-spine7"}}},
		{"s0 is a switch", {STAR, INCAST, {EVENT("kind=\"stuck-pause\"; host=\"s0\"")}}},
		{"there is no event \"f\"", {STAR, INCAST, {DOWN, "events.f.at=1ms"}}},
		{"dctcp does not work with READ",
		 {STAR, INCAST, {"transport.congestion=dctcp", "jobs.j.verb=read"}}},
		{"a power of two from 64", {STAR, INCAST, {"transport.reorder_window=100"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

static void bad_workloads_are_refused(UNUSED void **state)
{
	static const struct refusal refusals[] = {
		{"a cannot reach h0", {ISLANDS, INCAST, {"jobs.j.from=h1,a"}}},
		{"h8 cannot reach a", {ISLANDS, RING, {"jobs.j.ranks=h0-h8,a,b"}}},
		{"cannot reach", {ISLANDS, RING, {"jobs.j.pattern=all-to-all"}}},
		{"must rise", {STAR, RING, {"jobs.j.sizes={from=2; to=1}"}}},
		{"give a larger chunk", {STAR, RING, {"jobs.j.size=1GB", "jobs.j.chunk=1"}}},
		{"needs a compute time", {STAR, RING, {"jobs.j.stragglers=h1"}}},
		{"h2:0 is not one of the job's ranks",
		 {STAR,
		  RING,
		  {"jobs.j.ranks=h0,h1", "jobs.j.compute=1ms", "jobs.j.stragglers=h2"}}},
		{"30 days", {STAR, RING, {"jobs.j.compute=16d", "jobs.j.stragglers=h1"}}},
		{"from 0 to 8", {STAR, RING, {"jobs.j.pattern=broadcast", "jobs.j.root=9"}}},
		{"the root must be a single rank",
		 {STAR, RING, {"jobs.j.pattern=broadcast", "jobs.j.root=h1-h2"}}},
		{"either ranks, or from and to",
		 {STAR, RING, {"jobs.j.pattern=send-receive", "jobs.j.to=h1"}}},
		{"QPs, and the limit is",
		 {STAR, RING, {"jobs.j.pattern=all-to-all", "defaults.endpoints=256"}}},
		{"at most the 2 ranks", {STAR, RPC, {"jobs.j.fanout=3"}}},
		{"\"write\" or \"send\" for rpc", {STAR, RPC, {"jobs.j.verb=read"}}},
		{"needs a period",
		 {STAR, INCAST, {"jobs.j.pattern=checkpoint", "jobs.j.iterations=2"}}},
	};

	assert_refused(refusals, WEIR_DIM(refusals));
}

static void a_pattern_may_be_spelt_with_or_without_hyphens(void **state UNUSED)
{
	static const struct {
		const char *override;
		enum weir_pattern pattern;
	} spellings[] = {
		{"jobs.j.pattern=all-reduce", WEIR_PATTERN_ALLREDUCE},
		{"jobs.j.pattern=AllToAll", WEIR_PATTERN_ALL_TO_ALL},
		{"jobs.j.pattern=reduce_scatter", WEIR_PATTERN_REDUCE_SCATTER},
	};

	for (size_t i = 0; i < WEIR_DIM(spellings); i++) {
		struct weir_spec spec =
			LOAD(STAR, "format = 1; jobs = { j = { ranks = \"all\"; size = 9000; }; };",
			     spellings[i].override);

		assert_int_equal(spec.profile.jobs[0].pattern, spellings[i].pattern);
		weir_spec_free(&spec);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_pattern_may_be_spelt_with_or_without_hyphens),
		cmocka_unit_test(events_name_their_links_in_three_ways),
		cmocka_unit_test(dctcp_and_reordering_have_defaults),
		cmocka_unit_test(round_robin_takes_a_rank_of_each_host_in_turn),
		cmocka_unit_test(a_tree_has_one_root_and_at_most_two_children_a_node),
		cmocka_unit_test(bad_events_and_transports_are_refused),
		cmocka_unit_test(bad_workloads_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
