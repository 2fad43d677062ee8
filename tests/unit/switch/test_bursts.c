/* SPDX-License-Identifier: BSD-3-Clause */
/* Bursts have code of their own, some of it vector code. It must do as that for one frame does. */
#include "routed.h"

#include "switch/ipv4_avx2.h"

#define SEVEN_HOPS \
	"{ to = \"default\"; via = [\"10.0.1.2\", \"10.0.2.2\", \"10.0.3.2\", \"10.0.4.2\"," \
	"  \"10.0.5.2\", \"10.0.6.2\", \"10.0.7.2\", \"fd00:1::2\", \"fd00:2::2\"]; }"
#define WEIGHTED_HOPS \
	"{ to = \"default\"; via = (\"10.0.1.2\", \"10.0.2.2\"," \
	"  { via = \"10.0.3.2\"; weight = 2; }, \"10.0.4.2\"," \
	"  { via = \"10.0.5.2\"; weight = 4; }); }"
#define ROUNDS 2000

static unsigned int below(struct weir_rng *rng, unsigned int bound)
{
	return (unsigned int)weir_rng_below(rng, bound);
}

#define ONE_OF(rng, type, ...) \
	((type[]){__VA_ARGS__}[below((rng), sizeof((type[]){__VA_ARGS__}) / sizeof(type))])

/* A packet from port 0. Half are damaged, often with the IPv4 checksum mended afterwards. */
static struct rte_mbuf *random_packet(struct rig *rig, struct weir_rng *rng)
{
	struct packet packet = {0};

	packet.dst = ONE_OF(rng, const char *, "20.0.0.1", "20.0.0.1", "223.9.8.7", "224.0.0.1",
			    "10.0.3.2", "10.0.0.1", "2001:db8::1");
	packet.tag = ONE_OF(rng, uint32_t, 0, 0, 0, 0, TAG(2, 0), TAG(2, 9));
	packet.priority = ONE_OF(rng, unsigned int, BULK, ROCE);
	packet.ttl = ONE_OF(rng, uint8_t, 1, 2, 64, 64, 128, 255);
	packet.protocol = ONE_OF(rng, uint8_t, WEIR_IP_UDP, WEIR_IP_UDP, WEIR_IP_TCP, WEIR_IP_ICMP);
	packet.src_port = (uint16_t)weir_rng_next(rng);
	packet.dst_port = ONE_OF(rng, uint16_t, WEIR_ROCE_UDP_PORT, 0xfffe);
	packet.qpn = below(rng, WEIR_QPN_MASK);
	packet.fragment = ONE_OF(rng, uint16_t, 0, 0, 0x4000, 0x2000, 1);

	struct rte_mbuf *frame = make_packet(rig, packet);
	uint8_t *data = weir_frame_data(frame);
	const uint32_t ip_at = WEIR_ETHER_BYTES + (packet.tag != 0 ? WEIR_VLAN_BYTES : 0);
	const unsigned int damage = below(rng, 8), at = below(rng, 64);

	WEIR_PUT(data + ip_at, ipv4, id,
		 weir_ip_version(data + ip_at) == 4 ? weir_rng_next(rng) : 0);
	if (damage == 0 || damage == 1)
		weir_frame_set_held(frame, at);
	if (damage == 1)
		WEIR_PUT(data + ip_at, ipv4, total_length, (uint16_t)(at - ip_at + below(rng, 2)));
	if (damage == 2 || damage == 3)
		data[at] ^= 1U << below(rng, 8);
	if (damage != 2 && weir_ip_version(data + ip_at) == 4)
		seal(data + ip_at);
	return frame;
}

static uint64_t digest(struct rte_mbuf *frame)
{
	uint64_t sum = frame->data_len;

	for (uint32_t i = 0; i < frame->data_len; i++)
		sum = weir_mix64(sum + weir_frame_data(frame)[i]);
	return sum;
}

/* In any order, since a burst's ICMP errors and flooded frames are queued ahead of the rest. */
static uint64_t digest_of_all(struct rig *rig, unsigned int port)
{
	uint64_t sum = 0;

	for (struct rte_mbuf *frame; (frame = take(rig, port)) != NULL;) {
		sum += digest(frame);
		weir_pool_put(rig->pools, frame);
	}
	return sum;
}

static void give_burst(struct rig *rig, unsigned int port, struct rte_mbuf **frames,
		       unsigned int count)
{
	rig->ports[port]->node->ops->rx(rig->ports[port], frames, count, rig->now_ps);
}

static void finish_alike(struct rig *a, struct rig *b)
{
	for (unsigned int i = 0; i < a->port_count; i++) {
		const struct weir_port *left = a->ports[i], *right = b->ports[i];

		assert_memory_equal(&left->counters, &right->counters, sizeof(left->counters));
		assert_memory_equal(left->priorities, right->priorities, sizeof(left->priorities));
		assert_memory_equal(left->drops, right->drops, sizeof(left->drops));
		assert_int_equal(weir_switch_egress_report(a->sw, 0, i).balanced_bytes,
				 weir_switch_egress_report(b->sw, 0, i).balanced_bytes);
	}
	rig_finish(a);
	rig_finish(b);
}

static void a_router_treats_a_burst_as_its_frames(void **state UNUSED)
{
	struct rig *together = ROUTER(SEVEN_HOPS, .workers = 1);
	struct rig *apart = ROUTER(SEVEN_HOPS, .workers = 1);
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);

	for (unsigned int round = 0; round < ROUNDS; round++) {
		const unsigned int count = 1 + below(&rng, WEIR_BURST);
		struct rte_mbuf *frames[WEIR_BURST];

		/* Long enough for every ICMP error to be allowed, which are 16 at once. */
		advance_to(together, (round + 1) * 2 * WEIR_MS);
		advance_to(apart, together->now_ps);
		for (unsigned int i = 0; i < count; i++) {
			frames[i] = random_packet(together, &rng);
			give(apart, 0, weir_pool_copy(apart->pools, frames[i]));
		}
		give_burst(together, 0, frames, count);
		for (unsigned int port = 0; port < MAX_PORTS; port++) {
			if (digest_of_all(together, port) != digest_of_all(apart, port))
				fail_msg("round %u, port %u", round, port);
		}
	}
	assert_true(DROPS(apart, 0, malformed) > 0 && DROPS(apart, 0, ttl) > 0 &&
		    DROPS(apart, 0, vlan) > 0 && apart->ports[7]->counters.tx_frames > 0);
	finish_alike(together, apart);
}

/* Between twelve stations, any of which may turn up on any port. Now and then it is an odd one. */
static struct shape random_shape(struct weir_rng *rng)
{
	struct shape shape = {0};

	shape.src = station(below(rng, 12)) | (uint64_t)(below(rng, 16) == 0) << 40;
	shape.dst = below(rng, 16) == 0 ? UINT64_C(0xffffffffffff) : station(below(rng, 13));
	shape.tag = ONE_OF(rng, uint32_t, 0, 0, 0, 0, TAG(2, 0), TAG(2, 10), TAG(2, 20));
	shape.type = ONE_OF(rng, uint16_t, 0, 0, 0, 0, WEIR_ETHER_IPV6, WEIR_ETHER_ARP);
	shape.priority = ONE_OF(rng, unsigned int, BULK, ROCE, CNP);
	shape.bytes = ONE_OF(rng, uint32_t, 64, 64, 64, 1014, 1015, 1514, 1515);
	return shape;
}

static void a_bridge_treats_a_burst_as_its_frames(void **state UNUSED)
{
	const struct setup setup = {
		.overrides = {"switches.s.ports.p0.vlan=10", "switches.s.ports.p1.trunk=[10]",
			      "switches.s.ports.p2.trunk=[10,20]", "switches.s.ports.p2.mtu=1000",
			      "switches.s.ports.p3.mtu=1500"},
		.strangers = true,
	};
	struct rig *together = rig_create(&setup), *apart = rig_create(&setup);
	struct weir_rng rng = weir_rng_seed(4, WEIR_RNG_TEST, 0);

	for (unsigned int round = 0; round < ROUNDS; round++) {
		const unsigned int from = below(&rng, together->port_count);
		const unsigned int count = 1 + below(&rng, WEIR_BURST);
		struct shape shape = random_shape(&rng);
		struct rte_mbuf *frames[WEIR_BURST];

		advance_to(together, (round + 1) * WEIR_MS);
		advance_to(apart, together->now_ps);
		for (unsigned int i = 0; i < count; i++) {
			if (below(&rng, 3) == 0)
				shape = random_shape(&rng);
			shape.serial = i;
			frames[i] = make_frame(together->pools, &shape);
			give(apart, from, make_frame(apart->pools, &shape));
		}
		give_burst(together, from, frames, count);
		for (unsigned int port = 0; port < together->port_count; port++) {
			if (digest_of_all(together, port) != digest_of_all(apart, port))
				fail_msg("round %u, port %u", round, port);
		}
	}
	assert_true(DROPS(apart, 1, bad_source) > 0 && DROPS(apart, 1, vlan) > 0 &&
		    DROPS(apart, 1, egress_mtu) > 0 && DROPS(apart, 2, oversize) > 0);
	finish_alike(together, apart);
}

static void each_frame_of_a_train_counts_as_unlearned(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"switches.s.mac_entries=1"});
	const uint64_t *unlearned_frames = &rig->ports[1]->counters.unlearned_frames;
	struct shape shape = {.from = 1, .src = station(MAX_PORTS)};
	struct rte_mbuf *frames[WEIR_BURST];

	while (*unlearned_frames == 0) {
		shape.src++;
		feed(rig, 1, shape);
	}
	drain(rig, 0);
	for (unsigned int i = 0; i < WEIR_BURST; i++)
		frames[i] = make_frame(rig->pools, &shape);
	give_burst(rig, 1, frames, WEIR_BURST);
	assert_int_equal(*unlearned_frames, 1 + WEIR_BURST);
	assert_int_equal(drain(rig, 0), WEIR_BURST);
	rig_finish(rig);
}

static void the_vector_hash_is_the_flow_hash(void **state UNUSED)
{
	if (!weir_ipv4_avx2_is_supported())
		skip();

	struct rig *rig = ROUTER(SEVEN_HOPS, .workers = 1);
	struct weir_rng rng = weir_rng_seed(2, WEIR_RNG_TEST, 0);
	unsigned int hashed = 0;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		const uint32_t fields = (uint32_t)weir_rng_next(&rng);
		const struct weir_flow_hasher hasher =
			weir_flow_hasher(fields, weir_rng_next(&rng));
		const unsigned int count = 1 + below(&rng, WEIR_BURST);
		struct weir_routed burst[WEIR_BURST];

		for (struct weir_routed *r = burst; r < burst + count; r++) {
			r->frame = random_packet(rig, &rng);
			r->ip = weir_frame_data(r->frame) + WEIR_ETHER_BYTES;
			r->parsed.packet_bytes =
				RTE_MAX(r->frame->pkt_len, (uint32_t)WEIR_ETHER_BYTES) -
				WEIR_ETHER_BYTES;
		}
		WEIR_FOR_EACH_BIT(i, weir_ipv4_avx2_take_hop(&hasher, burst, count)) {
			assert_int_equal(burst[i].hash,
					 weir_flow_hash(&hasher, burst[i].frame, burst[i].ip,
							burst[i].parsed.packet_bytes));
			hashed++;
		}
		for (unsigned int i = 0; i < count; i++)
			weir_pool_put(rig->pools, burst[i].frame);
	}
	assert_true(hashed > ROUNDS);
	rig_finish(rig);
}

/*
 * Into port 0, from any other, of any size and in classes that are weighted, strict or marked. Half
 * of the bursts begin with a train.
 */
static void feed_both(struct rig *together, struct rig *apart, struct weir_rng *rng)
{
	const unsigned int from = 1 + below(rng, MAX_PORTS - 1), count = 1 + below(rng, WEIR_BURST);
	struct rte_mbuf *frames[WEIR_BURST];
	const unsigned int train = below(rng, 2) * below(rng, WEIR_BURST);
	struct shape shape = {.from = from};

	for (unsigned int i = 0; i < count; i++) {
		shape.serial = (uint32_t)weir_rng_next(rng);
		if (i == 0 || (i > train && below(rng, 2) == 0))
			shape.priority =
				ONE_OF(rng, unsigned int, BULK, SILVER, ROCE, ROCE, ROCE, CNP);
		if (i == 0 || (i > train && below(rng, 2) == 0))
			shape.ecn = ONE_OF(rng, enum weir_ecn, WEIR_ECN_NOT_ECT, WEIR_ECN_ECT0,
					   WEIR_ECN_CE);
		if (i == 0 || (i > train && below(rng, 2) == 0))
			shape.bytes = 40 + below(rng, 1400);
		frames[i] = make_frame(together->pools, &shape);
		give(apart, from, make_frame(apart->pools, &shape));
	}
	give_burst(together, from, frames, count);
}

static void a_port_sends_a_burst_as_its_frames(void **state UNUSED)
{
	const struct setup setup = {
		.overrides = {"classes.roce.ecn={ kmin = \"4KB\"; kmax = \"40KB\"; pmax = 0.5; }"},
		.ports = MAX_PORTS,
	};
	struct rig *together = rig_create(&setup), *apart = rig_create(&setup);
	struct weir_port *a = together->ports[0], *b = apart->ports[0];
	struct weir_rng rng = weir_rng_seed(3, WEIR_RNG_TEST, 0);

	a->attachment.catch_up_ps = b->attachment.catch_up_ps = 10 * WEIR_US;
	for (unsigned int round = 0; round < ROUNDS; round++) {
		const unsigned int max = 2 + below(&rng, WEIR_BURST - 1);
		const uint64_t now_ps = together->now_ps + below(&rng, 2 * WEIR_US);
		struct rte_mbuf *frames[WEIR_BURST], *frame;

		together->now_ps = apart->now_ps = now_ps;
		if (below(&rng, 4) != 0)
			feed_both(together, apart, &rng);

		const unsigned int count = a->node->ops->tx(a, frames, max, now_ps);

		for (unsigned int i = 0; i < count; i++) {
			assert_int_equal(b->node->ops->tx(b, &frame, 1, now_ps), 1);
			assert_int_equal(digest(frame), digest(frames[i]));
			weir_pool_put(apart->pools, frame);
		}
		if (count < max)
			assert_int_equal(b->node->ops->tx(b, &frame, 1, now_ps), 0);
		weir_pool_put_burst(together->pools, frames, count);
		assert_memory_equal(&a->pacer, &b->pacer, sizeof(a->pacer));
	}
	assert_true(a->counters.ecn_marked_frames > 0);
	finish_alike(together, apart);
}

/* A burst with a frame of each flow, in the two priorities by turns. */
static void give_flows(struct rig *rig, unsigned int even, unsigned int odd)
{
	struct rte_mbuf *frames[WEIR_BURST];

	for (uint16_t i = 0; i < WEIR_BURST; i++)
		frames[i] = make_packet(rig, (struct packet){.dst = "20.0.0.1",
							     .src_port = i,
							     .priority = i % 2 == 0 ? even : odd});
	give_burst(rig, 0, frames, WEIR_BURST);
}

static void the_flowlets_of_a_burst_follow_the_weights(void **state UNUSED)
{
	struct rig *rig = ROUTER(WEIGHTED_HOPS, .overrides = {"switches.s.balance.mode=flowlet"});
	static const unsigned int frames[] = {0, 4, 4, 8, 0, 16};

	weir_switch_set_failed(rig->sw, 4, true);
	give_flows(rig, BULK, ROCE);
	for (unsigned int port = 0; port < WEIR_DIM(frames); port++)
		assert_int_equal(drain(rig, port), frames[port]);
	rig_finish(rig);
}

static void sprayed_bursts_follow_the_weights(void **state UNUSED)
{
	struct rig *rig = ROUTER(WEIGHTED_HOPS, .overrides = {"switches.s.balance.mode=spray"});
	static const unsigned int expected[] = {0, 400, 400, 800, 0, 1600};
	unsigned int frames[WEIR_DIM(expected)] = {0};

	weir_switch_set_failed(rig->sw, 4, true);
	for (unsigned int round = 0; round < 100; round++) {
		give_flows(rig, BULK, ROCE);
		for (unsigned int port = 0; port < WEIR_DIM(frames); port++)
			frames[port] += drain(rig, port);
	}
	for (unsigned int port = 0; port < WEIR_DIM(frames); port++)
		assert_in_range(frames[port], expected[port] * 95 / 100,
				expected[port] * 105 / 100);
	rig_finish(rig);
}

static void a_burst_avoids_a_port_only_in_its_paused_class(void **state UNUSED)
{
	static const char *const modes[] = {"switches.s.balance.mode=flowlet",
					    "switches.s.balance.mode=spray"};

	for (size_t i = 0; i < WEIR_DIM(modes); i++) {
		struct rig *rig = ROUTER(SEVEN_HOPS, .overrides = {modes[i]});

		pause_port(rig, 3, ROCE, WEIR_PFC_MAX_QUANTA);
		advance_to(rig, 50 * WEIR_US);
		give_flows(rig, BULK, ROCE);
		assert_int_equal(queued_cells(rig, 3, ROCE), 0);
		assert_true(queued_cells(rig, 3, BULK) > 0);
		rig_finish(rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_router_treats_a_burst_as_its_frames),
		cmocka_unit_test(a_bridge_treats_a_burst_as_its_frames),
		cmocka_unit_test(each_frame_of_a_train_counts_as_unlearned),
		cmocka_unit_test(the_vector_hash_is_the_flow_hash),
		cmocka_unit_test(a_port_sends_a_burst_as_its_frames),
		cmocka_unit_test(the_flowlets_of_a_burst_follow_the_weights),
		cmocka_unit_test(sprayed_bursts_follow_the_weights),
		cmocka_unit_test(a_burst_avoids_a_port_only_in_its_paused_class),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
