/* SPDX-License-Identifier: BSD-3-Clause */
#include "rig.h"

#define ROAMER UINT64_C(0x02aa00000000)

/* p0 and p1 are access ports of VLANs 10 and 20, p2 is a trunk for both, and p3 only for 20. */
#define VLANS \
	"switches.s.ports.p0.vlan=10", "switches.s.ports.p1.vlan=20", \
		"switches.s.ports.p2.trunk=[10,20]", "switches.s.ports.p3.trunk=[20]"

static void floods_until_it_has_learned(void **state UNUSED)
{
	struct rig *rig = RIG(.strangers = true);

	FEED(rig, 1, .from = 0, .to = 2);
	for (unsigned int i = 1; i < 4; i++)
		EXPECT_FRAME(rig, i, .from = 0, .to = 2);
	FEED(rig, 1, .from = 2, .to = 0);
	assert_int_equal(outlets(rig), BIT(0));
	FEED(rig, 1, .from = 0, .to = 2);
	assert_int_equal(outlets(rig), BIT(2));
	assert_int_equal(rig->ports[0]->counters.flooded_frames, 1);
	assert_int_equal(rig->ports[2]->counters.flooded_frames, 0);
	rig_finish(rig);
}

static void floods_groups_to_linked_ports(void **state UNUSED)
{
	struct rig *rig = RIG(.unlinked = BIT(3), .strangers = true);

	FEED(rig, 1, .from = 1, .dst = WEIR_MAC_BROADCAST);
	assert_int_equal(outlets(rig), BIT(0) | BIT(2));
	FEED(rig, 1, .from = 0, .dst = 0x01005e000001);
	assert_int_equal(outlets(rig), BIT(1) | BIT(2));
	rig_finish(rig);
}

static void flooded_frames_are_not_lossless(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"classes.roce.limit=2560"});

	FEED(rig, 15, .priority = ROCE, .dst = WEIR_MAC_BROADCAST);
	assert_null(take(rig, 0));
	assert_audit(rig);
	for (unsigned int i = 1; i < 4; i++) {
		assert_int_equal(drain(rig, i), 10);
		assert_int_equal(DROPS(rig, i, queue_limit), 5);
		assert_int_equal(rig->ports[i]->counters.lossless_drops, 5);
	}
	rig_finish(rig);
}

static void counts_a_copy_that_no_mbuf_holds(void **state UNUSED)
{
	struct rig *rig = RIG(.strangers = true);
	struct weir_pool large = weir_pool_on_heap(1000);

	rig->pools[0] = weir_pool_on_heap(WEIR_FRAME_HEAD_BYTES);
	give(rig, 0, make_frame(&large, &(struct shape){.to = 1, .bytes = 1000}));
	rig->pools[0].in_use += large.in_use;
	assert_int_equal(DROPS(rig, 0, no_mbuf), 2);
	assert_int_equal(outlets(rig), BIT(3));
	rig_finish(rig);
	weir_pool_destroy(&large);
}

static void follows_a_station_that_moves(void **state UNUSED)
{
	struct rig *rig = RIG();

	for (unsigned int port = 1; port < 4; port++) {
		FEED(rig, 1, .from = port, .src = ROAMER);
		FEED(rig, 1, .from = 0, .dst = ROAMER);
		assert_int_equal(outlets(rig), BIT(0) | BIT(port));
	}
	FEED(rig, 1, .from = 3, .dst = ROAMER);
	assert_int_equal(outlets(rig), 0);
	assert_int_equal(rig->ports[3]->counters.filtered_frames, 1);
	rig_finish(rig);
}

/* However recently the entry was rewritten, it lasts the ageing time, and a 16th more at most. */
static void forgets_a_silent_station(void **state UNUSED)
{
	for (uint64_t heard_ps = 0; heard_ps < 3 * WEIR_S; heard_ps += 333 * WEIR_MS) {
		struct rig *rig = RIG(.overrides = {"switches.s.mac_ageing=16s"});

		advance_to(rig, heard_ps);
		FEED(rig, 1, .from = 1, .to = 1);
		advance_to(rig, heard_ps + 16 * WEIR_S - WEIR_US);
		FEED(rig, 1, .to = 1);
		assert_int_equal(outlets(rig), BIT(1));
		advance_to(rig, heard_ps + 17 * WEIR_S + WEIR_US);
		FEED(rig, 1, .to = 1);
		assert_int_equal(outlets(rig), BIT(1) | BIT(2) | BIT(3));
		rig_finish(rig);
	}
}

static unsigned int count_known(struct rig *rig, uint64_t first, unsigned int count)
{
	unsigned int known = 0;

	for (unsigned int i = 0; i < count; i++) {
		FEED(rig, 1, .from = 0, .dst = first + i);

		unsigned int ports = outlets(rig);

		assert_true(ports == BIT(1) || ports == (BIT(1) | BIT(2) | BIT(3)));
		known += ports == BIT(1);
	}
	return known;
}

static void a_full_table_floods_and_recovers(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"switches.s.mac_entries=64"});

	for (unsigned int i = 0; i < 1000; i++)
		FEED(rig, 1, .from = 1, .src = ROAMER + i);
	assert_int_equal(drain(rig, 0), 1000);

	uint64_t unlearned = rig->ports[1]->counters.unlearned_frames;

	assert_in_range(unlearned, 700, 940);
	assert_int_equal(count_known(rig, ROAMER, 60), 60);
	assert_int_equal(count_known(rig, ROAMER, 1000), 1000 - unlearned);

	advance_to(rig, 320 * WEIR_S);
	for (unsigned int i = 0; i < 60; i++)
		FEED(rig, 1, .from = 1, .src = ROAMER + 5000 + i);
	outlets(rig);
	assert_int_equal(count_known(rig, ROAMER + 5000, 60), 60);
	rig_finish(rig);
}

static void keeps_link_local_frames_and_refuses_group_sources(void **state UNUSED)
{
	struct rig *rig = RIG();

	for (unsigned int i = 0; i < 16; i++)
		FEED(rig, 1, .dst = 0x0180c2000000 + i);
	assert_int_equal(rig->ports[0]->counters.filtered_frames, 16);
	FEED(rig, 2, .to = 1, .src = 0x01005e000001);
	FEED(rig, 1, .to = 1, .src = WEIR_MAC_BROADCAST);
	assert_int_equal(DROPS(rig, 0, bad_source), 3);
	assert_int_equal(outlets(rig), 0);

	FEED(rig, 1, .dst = 0x0180c2000010);
	assert_int_equal(outlets(rig), BIT(1) | BIT(2) | BIT(3));
	FEED(rig, 1, .from = 1, .dst = 0x01005e000001);
	assert_int_equal(outlets(rig), BIT(0) | BIT(2) | BIT(3));
	rig_finish(rig);
}

static void vlans_are_apart(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {VLANS});

	FEED(rig, 1, .from = 0, .to = 1);
	assert_int_equal(outlets(rig), BIT(2));
	FEED(rig, 1, .from = 2, .dst = WEIR_MAC_BROADCAST);
	assert_int_equal(outlets(rig), BIT(3));

	FEED(rig, 1, .from = 3, .to = 0, .tag = TAG(0, 10));
	FEED(rig, 1, .from = 0, .to = 1, .tag = TAG(0, 20));
	assert_int_equal(DROPS(rig, 3, vlan), 1);
	assert_int_equal(DROPS(rig, 0, vlan), 1);
	assert_int_equal(outlets(rig), 0);

	/* One address may be at another port in each VLAN. */
	FEED(rig, 1, .from = 0, .src = ROAMER, .dst = ROAMER);
	FEED(rig, 1, .from = 1, .src = ROAMER, .dst = ROAMER);
	FEED(rig, 1, .from = 2, .dst = ROAMER, .tag = TAG(0, 10));
	assert_int_equal(outlets(rig), BIT(0));
	FEED(rig, 1, .from = 2, .dst = ROAMER, .tag = TAG(0, 20));
	assert_int_equal(outlets(rig), BIT(1));
	rig_finish(rig);
}

static void each_port_gets_its_own_tagging(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {VLANS});

	/* A pushed tag carries the frame's priority. */
	FEED(rig, 1, .from = 0, .to = 9, .priority = ROCE, .bytes = 100);
	EXPECT_FRAME(rig, 2, .to = 9, .priority = ROCE, .bytes = 104, .tag = TAG(ROCE, 10));

	FEED(rig, 1, .from = 2, .to = 9, .bytes = 104, .tag = TAG(5, 20));
	EXPECT_FRAME(rig, 1, .from = 2, .to = 9, .bytes = 100);
	EXPECT_FRAME(rig, 3, .from = 2, .to = 9, .bytes = 104, .tag = TAG(5, 20));

	/* A priority tag, or an access port's own VLAN, means that VLAN. */
	FEED(rig, 1, .from = 0, .to = 9, .tag = TAG(5, 0));
	EXPECT_FRAME(rig, 2, .to = 9, .tag = TAG(5, 10));
	FEED(rig, 1, .from = 0, .to = 9, .tag = TAG(5, 10));
	EXPECT_FRAME(rig, 2, .to = 9, .tag = TAG(5, 10));
	FEED(rig, 1, .from = 2, .to = 3, .bytes = 104, .tag = TAG(5, 0));
	EXPECT_FRAME(rig, 3, .from = 2, .to = 3, .bytes = 100);
	assert_int_equal(outlets(rig), 0);
	rig_finish(rig);
}

static void pads_what_a_pop_makes_short(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {VLANS});

	FEED(rig, 1, .from = 2, .tag = TAG(0, 10), .bytes = 60);

	struct rte_mbuf *frame = take(rig, 0);

	assert_int_equal(frame->pkt_len, 60);
	assert_memory_equal(weir_frame_data(frame) + 54, "\xa5\xa5\0\0\0\0", 6);
	assert_int_equal(rig->ports[0]->counters.tx_bytes, 60);
	weir_pool_put(rig->pools, frame);
	rig_finish(rig);
}

static void marks_after_a_push_or_a_pop(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {VLANS, "classes.roce.ecn={kmin=0; kmax=0; pmax=1}"});
	const uint16_t types[] = {WEIR_ETHER_IPV4, WEIR_ETHER_IPV6};

	for (size_t i = 0; i < WEIR_DIM(types); i++) {
		const struct shape bare = {.to = 2,
					   .type = types[i],
					   .priority = ROCE,
					   .ecn = WEIR_ECN_ECT0,
					   .bytes = 100};
		struct shape tagged = bare;

		tagged.tag = TAG(ROCE, 10);
		tagged.bytes = 104;
		tagged.ecn = WEIR_ECN_CE;
		feed(rig, 2, bare);
		expect_frame(rig, 2, tagged);
		assert_int_equal(drain(rig, 2), 1);

		FEED(rig, 2, .from = 2, .type = types[i], .priority = ROCE, .ecn = WEIR_ECN_ECT1,
		     .bytes = 104, .tag = TAG(0, 10));
		EXPECT_FRAME(rig, 0, .from = 2, .type = types[i], .priority = ROCE,
			     .ecn = WEIR_ECN_CE, .bytes = 100);
		assert_int_equal(drain(rig, 0), 1);
	}
	rig_finish(rig);
}

static void a_tag_may_be_pushed_on_the_longest_packet(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {VLANS, "defaults.mtu=9216"});

	FEED(rig, 1, .to = 2, .bytes = 9230);
	EXPECT_FRAME(rig, 2, .to = 2, .bytes = 9234, .tag = TAG(0, 10));
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(floods_until_it_has_learned),
		cmocka_unit_test(floods_groups_to_linked_ports),
		cmocka_unit_test(flooded_frames_are_not_lossless),
		cmocka_unit_test(counts_a_copy_that_no_mbuf_holds),
		cmocka_unit_test(follows_a_station_that_moves),
		cmocka_unit_test(forgets_a_silent_station),
		cmocka_unit_test(a_full_table_floods_and_recovers),
		cmocka_unit_test(keeps_link_local_frames_and_refuses_group_sources),
		cmocka_unit_test(vlans_are_apart),
		cmocka_unit_test(each_port_gets_its_own_tagging),
		cmocka_unit_test(pads_what_a_pop_makes_short),
		cmocka_unit_test(marks_after_a_push_or_a_pop),
		cmocka_unit_test(a_tag_may_be_pushed_on_the_longest_packet),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
