/* SPDX-License-Identifier: BSD-3-Clause */
/* What a router does to a packet, and what it says itself. */
#include <netinet/in.h>

#include "base/rng.h"
#include "routed.h"

#define ROUTES \
	"{ to = [\"20.0.0.0/8\", \"fd20::/16\"]; via = [\"10.0.1.2\", \"fd00:1::2\"]; }," \
	"{ to = [\"20.1.0.0/17\", \"fd20:1::/33\"]; via = [\"10.0.2.2\", \"fd00:2::2\"]; }"
#define DEFAULT_ROUTE "{ to = \"default\"; via = [\"10.0.1.2\", \"fd00:1::2\"]; }"

static const struct dialect {
	unsigned int version;
	const char *far; /* beyond p1 */
	const char *own; /* of p3 */
	unsigned int header_bytes;
	uint8_t icmp, request, reply, time_exceeded;
} dialects[] = {
	{4, "20.0.0.1", "10.0.3.1", WEIR_IPV4_BYTES, WEIR_IP_ICMP, 8, 0, 11},
	{6, "fd20::1", "fd00:3::1", WEIR_IPV6_BYTES, WEIR_IP_ICMPV6, 128, 129, 3},
};

#define FOR_EACH_DIALECT(d) for (const struct dialect *(d) = dialects; (d) < dialects + 2; (d)++)

static uint8_t *ip_of(struct rte_mbuf *frame)
{
	assert_non_null(frame);
	return weir_frame_data(frame) + WEIR_ETHER_BYTES;
}

/* `packet` must leave by `port`, with that port's addresses. */
static void expect_packet(struct rig *rig, unsigned int port, struct packet packet)
{
	struct rte_mbuf *wanted = make_packet(rig, packet), *frame = take(rig, port);

	weir_put_mac(weir_frame_data(wanted), station(port));
	weir_put_mac(weir_frame_data(wanted) + 6, rig->ports[port]->spec->mac);
	assert_non_null(frame);
	assert_int_equal(frame->pkt_len, wanted->pkt_len);
	assert_memory_equal(weir_frame_data(frame), weir_frame_data(wanted), wanted->pkt_len);
	weir_pool_put(rig->pools, frame);
	weir_pool_put(rig->pools, wanted);
}

#define EXPECT_PACKET(rig, port, ...) expect_packet((rig), (port), (struct packet){__VA_ARGS__})

static void the_longest_prefix_wins(void **state UNUSED)
{
	struct rig *rig = ROUTER(ROUTES, .workers = 1);

	assert_int_equal(ROUTE(rig, .dst = "20.1.127.255"), 2);
	assert_int_equal(ROUTE(rig, .dst = "20.1.128.0"), 1);
	assert_int_equal(ROUTE(rig, .dst = "fd20:1:7fff::1"), 2);
	assert_int_equal(ROUTE(rig, .dst = "fd20:1:8000::1"), 1);
	assert_int_equal(ROUTE(rig, .dst = "10.0.5.2"), 5);
	assert_int_equal(ROUTE(rig, .dst = "fd00:0::2"), 0);
	EXPECT_NO_ROUTE(rig, .dst = "21.0.0.0");
	EXPECT_NO_ROUTE(rig, .dst = "fd21::");
	weir_switch_set_failed(rig->sw, 1, true);
	EXPECT_NO_ROUTE(rig, .dst = "20.0.0.1");
	EXPECT_NO_ROUTE(rig, .dst = "10.0.1.2");
	assert_int_equal(DROPS(rig, 0, no_route), 4);
	rig_finish(rig);
}

static void only_the_macs_the_ttl_and_the_checksum_change(void **state UNUSED)
{
	struct rig *rig = ROUTER(ROUTES, .workers = 2);

	FOR_EACH_DIALECT(d)
	{
		for (uint32_t ttl = 2; ttl <= UINT8_MAX; ttl++) {
			SEND(rig, .dst = d->far, .ttl = ttl, .priority = ROCE);
			EXPECT_PACKET(rig, 1, .dst = d->far, .ttl = ttl - 1, .priority = ROCE);
		}
	}
	/* This takes the checksum through every value. */
	for (uint32_t word = 0; word <= UINT16_MAX; word++) {
		SEND(rig, .dst = "20.0.0.1", .fragment = word, .bytes = 64);
		EXPECT_PACKET(rig, 1, .dst = "20.0.0.1", .fragment = word, .bytes = 64, .ttl = 63);
	}
	rig_finish(rig);
}

static void each_port_has_its_own_tag_and_mtu(void **state UNUSED)
{
	struct rig *rig = ROUTER(ROUTES, .overrides = {"switches.s.ports.p1.vlan=10",
						       "switches.s.ports.p2.vlan=20",
						       "switches.s.ports.p3.mtu=1500"});

	SEND(rig, .dst = "10.0.1.2", .priority = ROCE);
	EXPECT_PACKET(rig, 1, .dst = "10.0.1.2", .priority = ROCE, .ttl = 63, .tag = TAG(ROCE, 10),
		      .bytes = CELL_BYTES + WEIR_VLAN_BYTES);
	SEND(rig, .from = 1, .dst = "fd00:2::2", .tag = TAG(5, 10));
	EXPECT_PACKET(rig, 2, .from = 1, .dst = "fd00:2::2", .ttl = 63, .tag = TAG(5, 20));
	SEND(rig, .from = 1, .dst = "10.0.3.2", .tag = TAG(0, 10), .bytes = 1518);
	EXPECT_PACKET(rig, 3, .from = 1, .dst = "10.0.3.2", .ttl = 63, .bytes = 1514);

	assert_int_equal(ROUTE(rig, .dst = "10.0.3.2", .bytes = 1515), NOWHERE);
	assert_int_equal(DROPS(rig, 0, egress_mtu), 1);
	assert_int_equal(ROUTE(rig, .from = 1, .dst = "10.0.3.2", .tag = TAG(0, 20)), NOWHERE);
	assert_int_equal(DROPS(rig, 1, vlan), 1);
	rig_finish(rig);
}

static uint16_t icmp_checksum(const struct dialect *d, struct rte_mbuf *frame)
{
	const uint32_t bytes = frame->pkt_len - WEIR_ETHER_BYTES - d->header_bytes;

	if (d->version == 6)
		return weir_icmpv6_checksum(ip_of(frame), bytes);
	return weir_checksum_finish(weir_checksum_sum(ip_of(frame) + d->header_bytes, bytes));
}

/* Its length is odd. */
static struct rte_mbuf *make_icmp(struct rig *rig, const struct dialect *d, uint8_t type,
				  struct packet packet)
{
	packet.protocol = d->icmp;
	packet.bytes = 101;

	struct rte_mbuf *frame = make_packet(rig, packet);
	uint8_t *icmp = ip_of(frame) + d->header_bytes;

	weir_put32(icmp, (uint32_t)type << 24);
	weir_frame_data(frame)[packet.bytes - 1] = 0x5a;
	weir_put16(icmp + 2, icmp_checksum(d, frame));
	return frame;
}

#define ICMP(rig, d, type, ...) make_icmp((rig), (d), (type), (struct packet){__VA_ARGS__})

/* The next frame at p0 must be ICMP from `src` to the station there. */
static void expect_icmp(struct rig *rig, const struct dialect *d, struct weir_ip src, uint8_t type,
			const uint8_t *body, uint32_t body_bytes)
{
	struct rte_mbuf *frame = take(rig, 0);
	const uint8_t *ip = ip_of(frame);
	const struct weir_ip ends[2] = {weir_ip_src(ip), weir_ip_dst(ip)};
	const struct weir_ip wanted[2] = {src, address_at(0, d->version, 2)};

	assert_memory_equal(ends, wanted, sizeof(ends));
	assert_int_equal(weir_get16(ip + d->header_bytes), type << 8);
	assert_int_equal(icmp_checksum(d, frame), 0);
	assert_int_equal(frame->pkt_len, WEIR_ETHER_BYTES + d->header_bytes + 8 + body_bytes);
	assert_memory_equal(ip + d->header_bytes + 8, body, body_bytes);
	weir_pool_put(rig->pools, frame);
}

static void it_answers_ping_at_any_of_its_addresses(void **state UNUSED)
{
	struct rig *rig = ROUTER(DEFAULT_ROUTE, .workers = 2);

	FOR_EACH_DIALECT(d)
	{
		struct rte_mbuf *copy = ICMP(rig, d, d->request, .dst = d->own);

		give(rig, 0, ICMP(rig, d, d->request, .dst = d->own, .ttl = 1));
		expect_icmp(rig, d, address(d->own), d->reply, ip_of(copy) + d->header_bytes + 8,
			    copy->pkt_len - WEIR_ETHER_BYTES - d->header_bytes - 8);
		ip_of(copy)[d->header_bytes + 9] ^= 1;
		give(rig, 0, copy);
		give(rig, 0, ICMP(rig, d, d->reply, .dst = d->own));
		give(rig, 0,
		     ICMP(rig, d, d->request, .dst = d->own,
			  .src = d->version == 4 ? "224.0.0.1" : "fe80::2"));
		SEND(rig, .dst = d->own);
		assert_int_equal(outlets(rig), 0);
	}
	rig_finish(rig);
}

static void a_spent_ttl_is_reported_to_the_sender(void **state UNUSED)
{
	struct rig *rig = ROUTER(ROUTES, .workers = 1);

	FOR_EACH_DIALECT(d)
	{
		struct rte_mbuf *copy = ICMP(rig, d, d->request, .dst = d->far, .ttl = 1);

		give(rig, 0, ICMP(rig, d, d->request, .dst = d->far, .ttl = 1));
		expect_icmp(rig, d, address_at(0, d->version, 1), d->time_exceeded, ip_of(copy),
			    copy->pkt_len - WEIR_ETHER_BYTES);
		weir_pool_put(rig->pools, copy);
		give(rig, 0, ICMP(rig, d, d->time_exceeded, .dst = d->far, .ttl = 1));
	}
	SEND(rig, .dst = "20.0.0.1", .ttl = 1, .fragment = 100);
	assert_int_equal(outlets(rig), 0);
	assert_int_equal(DROPS(rig, 0, ttl), 5);
	rig_finish(rig);
}

static void an_error_quotes_all_that_fits(void **state UNUSED)
{
	struct rig *rig = ROUTER(ROUTES, .workers = 1);

	FOR_EACH_DIALECT(d)
	{
		const struct packet packet = {.dst = d->far, .ttl = 1, .bytes = 1500};
		struct rte_mbuf *copy = make_packet(rig, packet);

		give(rig, 0, make_packet(rig, packet));
		expect_icmp(rig, d, address_at(0, d->version, 1), d->time_exceeded, ip_of(copy),
			    (d->version == 4 ? 576 : 1280) - d->header_bytes - 8);
		weir_pool_put(rig->pools, copy);
	}
	rig_finish(rig);
}

static void only_errors_go_unanswered(void **state UNUSED)
{
	static const struct {
		const char *dst;
		uint8_t protocol;
		uint8_t payload[20];
		bool is_answered;
	} cases[] = {
		{"20.0.0.1", WEIR_IP_ICMP, {0}, true},
		{"20.0.0.1", WEIR_IP_ICMP, {3}, false},
		{"20.0.0.1", WEIR_IP_ICMP, {42}, true},
		{"fd20::1", WEIR_IP_ICMPV6, {129}, true},
		{"fd20::1", WEIR_IP_ICMPV6, {127}, false},
		{"fd20::1", WEIR_IP_ICMPV6, {137}, false},
		{"fd20::1", IPPROTO_DSTOPTS, {WEIR_IP_ICMPV6, 1, [16] = 128}, true},
		{"fd20::1", IPPROTO_DSTOPTS, {WEIR_IP_ICMPV6, 1, [8] = 128, [16] = 1}, false},
		{"fd20::1", IPPROTO_DSTOPTS, {IPPROTO_DSTOPTS, 255}, true},
		{"fd20::1", IPPROTO_AH, {WEIR_IP_ICMPV6, 1, [12] = 1, [16] = 128}, false},
		{"fd20::1", IPPROTO_FRAGMENT, {WEIR_IP_ICMPV6, [3] = 1, [8] = 1}, false},
		{"fd20::1", IPPROTO_FRAGMENT, {WEIR_IP_ICMPV6, [3] = 8, [8] = 1}, true},
	};
	struct rig *rig = ROUTER(ROUTES, .workers = 1);

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		struct rte_mbuf *frame = make_packet(
			rig, (struct packet){
				     .dst = cases[i].dst, .protocol = cases[i].protocol, .ttl = 1});
		uint8_t *ip = ip_of(frame);

		memcpy(ip + (weir_ip_version(ip) == 4 ? WEIR_IPV4_BYTES : WEIR_IPV6_BYTES),
		       cases[i].payload, sizeof(cases[i].payload));
		give(rig, 0, frame);
		settle(rig);
		assert_int_equal(drain(rig, 0), cases[i].is_answered);
	}
	rig_finish(rig);
}

static void errors_come_in_a_burst_and_then_slowly(void **state UNUSED)
{
	struct rig *rig = ROUTER(ROUTES, .workers = 1);

	for (int i = 0; i < 100; i++)
		SEND(rig, .dst = "20.0.0.1", .ttl = 1);
	assert_int_equal(drain(rig, 0), 16);
	for (uint64_t us = 1; us <= 1000; us++) {
		advance_to(rig, us * WEIR_US);
		SEND(rig, .dst = "20.0.0.1", .ttl = 1);
	}
	assert_int_equal(drain(rig, 0), 10);
	rig_finish(rig);
}

static void some_packets_stay_on_their_link(void **state UNUSED)
{
	static const struct packet packets[] = {
		{.dst = "224.0.0.5"},
		{.dst = "255.255.255.255"},
		{.dst = "ff02::1"},
		{.dst = "fe80::1"},
		{.dst = "fd20::1", .src = "fe80::2"},
		{.dst = "20.0.0.1", .src = "224.0.0.5"},
		{.dst = "20.0.0.1", .src = "255.255.255.255", .ttl = 1},
	};
	struct rig *rig = ROUTER(DEFAULT_ROUTE, .workers = 1);

	for (size_t i = 0; i < WEIR_DIM(packets); i++)
		assert_int_equal(route(rig, packets[i]), NOWHERE);
	FEED(rig, 1, .to = 1);
	assert_int_equal(outlets(rig), 0);
	rig_finish(rig);
}

static void a_bad_header_is_dropped(void **state UNUSED)
{
	static const struct {
		const char *dst;
		uint8_t at, value;
		bool sealed;
	} flaws[] = {
		{"20.0.0.1", 8, 9, false},   {"20.0.0.1", 0, 0x44, true},
		{"20.0.0.1", 0, 0x65, true}, {"20.0.0.1", 2, 1, true},
		{"20.0.0.1", 3, 19, true},   {"fd20::1", 4, 1, false},
		{"fd20::1", 0, 0x45, false},
	};
	struct rig *rig = ROUTER(ROUTES, .workers = 1);

	for (size_t i = 0; i < WEIR_DIM(flaws); i++) {
		struct rte_mbuf *frame = make_packet(rig, (struct packet){.dst = flaws[i].dst});

		ip_of(frame)[flaws[i].at] = flaws[i].value;
		if (flaws[i].sealed)
			seal(ip_of(frame));
		give(rig, 0, frame);
		assert_int_equal(DROPS(rig, 0, malformed), i + 1);
	}
	rig_finish(rig);
}

static struct rte_mbuf *make_garbage(struct rig *rig, struct weir_rng *rng)
{
	const struct dialect *d = &dialects[weir_rng_below(rng, 2)];
	const struct packet packet = {.dst = weir_rng_below(rng, 2) ? d->far : d->own,
				      .ttl = 1 + weir_rng_below(rng, 2)};
	const struct weir_neighbour_message question = {.target = address_at(0, d->version, 1),
							.requester = address_at(0, d->version, 9),
							.requester_mac = station(9)};
	struct rte_mbuf *frame = weir_rng_below(rng, 2) ? make_packet(rig, packet)
							: make_icmp(rig, d, d->request, packet);
	uint8_t *data = weir_frame_data(frame);

	if (weir_rng_below(rng, 4) == 0)
		weir_frame_set_held(frame, weir_neighbour_write(data, &question, -1));
	for (uint64_t i = weir_rng_below(rng, 4); i > 0; i--)
		data[WEIR_ETHER_TYPE_AT + weir_rng_below(rng, 64)] = (uint8_t)weir_rng_next(rng);
	if (weir_get16(data + WEIR_ETHER_TYPE_AT) == WEIR_ETHER_IPV4)
		seal(ip_of(frame));
	if (weir_rng_below(rng, 4) == 0)
		weir_frame_set_held(frame, weir_rng_below(rng, frame->pkt_len));
	return frame;
}

static void garbage_is_accounted_for(void **state UNUSED)
{
	struct rig *rig =
		ROUTER("{ to = \"default\"; via = [\"10.0.1.2\", \"10.0.2.2\","
		       "                            \"fd00:1::2\", \"fd00:2::2\"]; }",
		       .workers = 3,
		       .overrides = {"switches.s.ports.p1.vlan=10", "switches.s.mac_entries=16",
				     "switches.s.balance.fields=[\"src_port\", \"qp\"]"});
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);

	for (int i = 1; i <= 50000; i++) {
		give(rig, 0, make_garbage(rig, &rng));
		if (i % 100 != 0)
			continue;
		advance_to(rig, rig->now_ps + 10 * WEIR_MS);
		assert_audit(rig);
		outlets(rig);
	}
	assert_true(DROPS(rig, 0, malformed) > 0 && DROPS(rig, 0, no_neighbour) > 0);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_longest_prefix_wins),
		cmocka_unit_test(only_the_macs_the_ttl_and_the_checksum_change),
		cmocka_unit_test(each_port_has_its_own_tag_and_mtu),
		cmocka_unit_test(it_answers_ping_at_any_of_its_addresses),
		cmocka_unit_test(a_spent_ttl_is_reported_to_the_sender),
		cmocka_unit_test(an_error_quotes_all_that_fits),
		cmocka_unit_test(only_errors_go_unanswered),
		cmocka_unit_test(errors_come_in_a_burst_and_then_slowly),
		cmocka_unit_test(some_packets_stay_on_their_link),
		cmocka_unit_test(a_bad_header_is_dropped),
		cmocka_unit_test(garbage_is_accounted_for),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
