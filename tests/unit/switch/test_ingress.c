/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking and classifying what comes in, and wire mode. */
#include "rig.h"

#include "base/rng.h"

static unsigned int priority_of(struct rig *rig, struct shape shape)
{
	unsigned int priority = 0;

	shape.to = 2;
	feed(rig, 1, shape);
	while (priority < WEIR_PRIORITIES && queued_cells(rig, 2, priority) == 0)
		priority++;
	assert_int_equal(drain(rig, 2), 1);
	return priority;
}

#define PRIORITY_OF(rig, ...) priority_of((rig), (struct shape){__VA_ARGS__})

static void trusts_dscp_or_pcp(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"switches.s.ports.p1.trust=pcp"});
	const unsigned int by_dscp[] = {BULK, SILVER, 0, ROCE, STORE, 0, CNP, URGENT};

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
		assert_int_equal(PRIORITY_OF(rig, .priority = p, .ecn = WEIR_ECN_CE), by_dscp[p]);
		assert_int_equal(PRIORITY_OF(rig, .priority = p, .type = WEIR_ETHER_IPV6),
				 by_dscp[p]);
		assert_int_equal(PRIORITY_OF(rig, .priority = p, .tag = TAG(2, 0)), by_dscp[p]);
		/* What is not IP has only its tag to go by. */
		assert_int_equal(PRIORITY_OF(rig, .type = WEIR_ETHER_ARP, .tag = TAG(p, 0)), p);
		assert_int_equal(PRIORITY_OF(rig, .type = WEIR_ETHER_ARP, .priority = p), 0);

		assert_int_equal(PRIORITY_OF(rig, .from = 1, .priority = ROCE, .tag = TAG(p, 0)),
				 p);
		assert_int_equal(PRIORITY_OF(rig, .from = 1, .priority = p), 0);
	}
	rig_finish(rig);
}

static void takes_packets_of_9216_bytes(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"defaults.mtu=9216"});

	FEED(rig, 1, .to = 1, .bytes = 9230);
	FEED(rig, 1, .to = 1, .bytes = 9230, .type = WEIR_ETHER_IPV6);
	FEED(rig, 1, .to = 1, .bytes = 9231);
	assert_int_equal(DROPS(rig, 0, oversize), 1);
	assert_int_equal(queued_cells(rig, 1, BULK), 2 * 37);
	EXPECT_FRAME(rig, 1, .to = 1, .bytes = 9230);
	EXPECT_FRAME(rig, 1, .to = 1, .bytes = 9230, .type = WEIR_ETHER_IPV6);
	assert_int_equal(rig->ports[0]->counters.rx_bytes, 3 * 9230 + 1);
	assert_int_equal(rig->ports[1]->counters.tx_bytes, 2 * 9230);
	rig_finish(rig);
}

static void an_mtu_limits_the_packet(void **state UNUSED)
{
	for (int wire = 0; wire < 2; wire++) {
		struct rig *rig = RIG(.wire = wire, .overrides = {"switches.s.ports.p1.mtu=1500"});

		FEED(rig, 1, .from = 1, .bytes = 1514);
		FEED(rig, 1, .from = 1, .bytes = 1518, .tag = TAG(0, 1));
		FEED(rig, 1, .from = 1, .bytes = 1515);
		FEED(rig, 1, .from = 1, .bytes = 1519, .tag = TAG(0, 1));
		FEED(rig, 1, .from = 1, .bytes = 13);
		assert_int_equal(drain(rig, 0), 2);
		assert_int_equal(DROPS(rig, 1, oversize), 2);
		assert_int_equal(DROPS(rig, 1, malformed), 1);

		FEED(rig, 1, .to = 1, .bytes = 1514);
		FEED(rig, 1, .to = 1, .bytes = 1515, .priority = ROCE);
		assert_int_equal(drain(rig, 1), 1);
		assert_int_equal(DROPS(rig, 0, egress_mtu), 1);
		assert_int_equal(rig->ports[0]->counters.lossless_drops, 1);
		rig_finish(rig);
	}
}

static void a_wire_passes_what_a_bridge_would_not(void **state UNUSED)
{
	struct rig *rig = RIG(.wire = true);
	struct shape shapes[] = {
		{.src = station(7), .dst = station(7)},
		{.src = WEIR_MAC_BROADCAST},
		{.dst = 0x0180c200000e, .type = 0x88cc},
		{.tag = TAG(5, 0)},
		{.tag = TAG(0, 1)},
		{.tag = TAG(7, 4095), .type = WEIR_ETHER_VLAN},
		{.type = WEIR_ETHER_IPV6, .priority = ROCE, .ecn = WEIR_ECN_ECT0},
		{.type = WEIR_ETHER_ARP, .bytes = 42},
	};

	for (size_t i = 0; i < 2 * WEIR_DIM(shapes); i++) {
		shapes[i / 2].from = i % 2;
		feed(rig, 1, shapes[i / 2]);
		expect_frame(rig, 1 - i % 2, shapes[i / 2]);
	}
	assert_int_equal(outlets(rig), 0);
	rig_finish(rig);
}

static void a_wire_with_one_link_drops(void **state UNUSED)
{
	struct rig *rig = RIG(.wire = true, .unlinked = BIT(1));

	FEED(rig, 3, .to = 1);
	assert_int_equal(DROPS(rig, 0, no_link), 3);
	rig_finish(rig);
}

#define PICK(rng, ...) \
	((uint64_t[]){__VA_ARGS__})[weir_rng_below((rng), sizeof((uint64_t[]){__VA_ARGS__}) / 8)]

/* Random bytes, with enough likely values among them to get past the first checks. */
static struct rte_mbuf *make_garbage(struct weir_pool *pool, struct weir_rng *rng)
{
	struct rte_mbuf *frame = weir_pool_get(pool);
	uint8_t *data = weir_frame_data(frame);
	const uint64_t noise = weir_rng_next(rng);

	for (int at = 0; at < 64; at += 8)
		weir_put64(data + at, weir_rng_next(rng));
	weir_put_mac(data, PICK(rng, noise, station(noise % 4), 0x0180c2000001, 0));
	weir_put_mac(data + 6, PICK(rng, noise >> 8, station(noise >> 8 & 3), 0));
	for (int at = 12; at < 20; at += 4) {
		weir_put16(data + at, PICK(rng, noise, 0x0800, 0x86dd, 0x8100, 0x8100, 0x8808));
		weir_put16(data + at + 2,
			   PICK(rng, noise >> 16, 0x0101, 1, 0x6000, 0x600a, 0x4562, 0x6620));
	}
	weir_frame_set_held(frame,
			    PICK(rng, noise % 70, noise % 70, noise % 9260, 9210 + noise % 9));
	return frame;
}

static void swallow_garbage(struct rig *rig, struct weir_rng *rng)
{
	for (unsigned int i = 1; i <= 20000; i++) {
		unsigned int port = weir_rng_below(rng, rig->port_count);
		struct rte_mbuf *frame;

		give(rig, port, make_garbage(rig->ports[port]->node->pool, rng));
		if (i % 3 == 0 && (frame = take(rig, port)) != NULL) {
			assert_in_range(frame->pkt_len, WEIR_ETHER_BYTES, WEIR_MAX_FRAME_BYTES);
			weir_pool_put(rig->ports[port]->node->pool, frame);
		}
		if (i % 500 == 0)
			assert_audit(rig);
	}
}

static void garbage_is_accounted_for(void **state UNUSED)
{
	for (unsigned int seed = 0; seed < 6; seed++) {
		struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_TEST, 0);
		bool wire = seed >= 4;
		struct rig *rig =
			RIG(.wire = wire, .workers = 1 + seed % 4,
			    .overrides = {
				    "defaults={mtu=9216; buffer={size=\"3MB\"; cell=64; alpha=2}}",
				    "switches.s.watchdog.detect=50us",
				    "switches.s.watchdog.restore=5us",
				    "switches.s.watchdog.poll=5us", "switches.s.mac_entries=16",
				    "switches.s.ports.p1.trust=pcp",
				    "classes.bulk.ecn={kmin=0; kmax=\"200KB\"; pmax=1}",
				    wire ? NULL : "switches.s.ports.p0.vlan=10"});

		print_message("seed %u\n", seed);
		swallow_garbage(rig, &rng);
		assert_true(rig->ports[1]->counters.tx_frames > 1000);
		assert_true(rig->ports[1]->counters.pfc_rx_frames > 0);
		rig_finish(rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(trusts_dscp_or_pcp),
		cmocka_unit_test(takes_packets_of_9216_bytes),
		cmocka_unit_test(an_mtu_limits_the_packet),
		cmocka_unit_test(a_wire_passes_what_a_bridge_would_not),
		cmocka_unit_test(a_wire_with_one_link_drops),
		cmocka_unit_test(garbage_is_accounted_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
