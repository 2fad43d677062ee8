/* SPDX-License-Identifier: BSD-3-Clause */
/* ECMP, flowlets and spraying. */
#include <math.h>
#include <stdio.h>

#include "routed.h"

#define FAR "20.0.0.1"
#define FOUR_HOPS \
	"{ to = \"default\"; via = [\"10.0.1.2\", \"10.0.2.2\", \"10.0.3.2\", \"10.0.4.2\"," \
	"                         \"fd00:1::2\", \"fd00:2::2\", \"fd00:3::2\", \"fd00:4::2\"]; }"
/* Port N has the weight 10 N. */
#define WEIGHTED \
	"{ to = \"default\"; via = (" \
	"  { via = \"10.0.1.2\"; weight = 10; }, { via = \"10.0.2.2\"; weight = 20; }," \
	"  { via = \"10.0.3.2\"; weight = 30; }, { via = \"10.0.4.2\"; weight = 40; }," \
	"  { via = \"10.0.5.2\"; weight = 50; }, { via = \"10.0.6.2\"; weight = 60; }," \
	"  { via = \"10.0.7.2\"; weight = 70; }); }"
#define BALANCE(setting) "switches.s.balance." setting
#define FLOWLET BALANCE("mode=flowlet")
#define SPRAY BALANCE("mode=spray")
#define IDLE_PS (100 * WEIR_US)
#define FLOWS 4000

static void map_flows(struct rig *rig, uint8_t ports[FLOWS])
{
	for (uint16_t i = 0; i < FLOWS; i++)
		ports[i] = ROUTE(rig, .dst = FAR, .src_port = i);
}

static unsigned int count_of(const uint8_t *ports, unsigned int count, unsigned int port)
{
	unsigned int found = 0;

	while (count-- > 0)
		found += ports[count] == port;
	return found;
}

/* Within four standard deviations of the binomial mean. */
static void assert_share(unsigned int count, double share)
{
	assert_float_equal(count, FLOWS * share, 4 * sqrt(FLOWS * share * (1 - share)));
}

static void only_the_flows_of_a_lost_member_move(void **state UNUSED)
{
	static const unsigned int losses[] = {6, 3, 7, 5, 4, 1};
	struct rig *rig = ROUTER(WEIGHTED, .workers = 1);
	uint8_t first[FLOWS], before[FLOWS], after[FLOWS];
	unsigned int lost = 0, total = 28;

	map_flows(rig, first);
	memcpy(after, first, FLOWS);
	for (size_t n = 0; n < WEIR_DIM(losses); n++) {
		for (unsigned int port = 1; port < MAX_PORTS; port++)
			assert_share(count_of(after, FLOWS, port),
				     (lost & BIT(port)) != 0 ? 0 : (double)port / total);
		weir_switch_set_failed(rig->sw, losses[n], true);
		lost |= BIT(losses[n]);
		total -= losses[n];
		memcpy(before, after, FLOWS);
		map_flows(rig, after);
		for (unsigned int i = 0; i < FLOWS; i++)
			assert_int_equal(after[i] != before[i], before[i] == losses[n]);
	}
	assert_int_equal(count_of(after, FLOWS, 2), FLOWS);
	WEIR_FOR_EACH_BIT(port, lost)
		weir_switch_set_failed(rig->sw, port, false);
	map_flows(rig, after);
	assert_memory_equal(after, first, FLOWS);
	rig_finish(rig);
}

/* The ports that packets take when they differ in one field, and in their TTL and length. */
static unsigned int spread_by(struct rig *rig, unsigned int field, bool v4, uint16_t fragment)
{
	unsigned int ports = 0;

	for (unsigned int i = 0; i < 100; i++) {
		char text[WEIR_IP_TEXT_BYTES];

		snprintf(text, sizeof(text), v4 ? "30.0.0.%u" : "fd30::%u", i);
		ports |= BIT(ROUTE(rig, .src = field == 0 ? text : NULL,
				   .dst = field == 1 ? text : (v4 ? FAR : "fd20::1"),
				   .protocol = field == 2 ? 100 + i : 0,
				   .src_port = field == 3 ? i : 0,
				   .dst_port = field == 4 ? 1 + i : 0, .qpn = field == 5 ? i : 0,
				   .fragment = fragment, .ttl = 2 + i, .bytes = 100 + i));
	}
	return __builtin_popcount(ports);
}

static void the_hash_takes_the_chosen_fields(void **state UNUSED)
{
	static const char *const fields[] = {
		BALANCE("fields=src_ip"),   BALANCE("fields=dst_ip"),	BALANCE("fields=protocol"),
		BALANCE("fields=src_port"), BALANCE("fields=dst_port"), BALANCE("fields=qp"),
	};

	for (unsigned int chosen = 0; chosen < WEIR_DIM(fields); chosen++) {
		struct rig *rig = ROUTER(FOUR_HOPS, .overrides = {fields[chosen]});

		for (unsigned int field = 0; field < WEIR_DIM(fields); field++) {
			assert_int_equal(spread_by(rig, field, true, 0), field == chosen ? 4 : 1);
			assert_int_equal(spread_by(rig, field, false, 0), field == chosen ? 4 : 1);
		}
		rig_finish(rig);
	}
}

static void the_default_is_the_five_tuple_and_fragments_have_no_ports(void **state UNUSED)
{
	struct rig *rig = ROUTER(FOUR_HOPS, .workers = 1);

	for (unsigned int field = 0; field < 6; field++) {
		assert_int_equal(spread_by(rig, field, true, 0), field < 5 ? 4 : 1);
		assert_int_equal(spread_by(rig, field, true, 0x2000), field < 3 ? 4 : 1);
	}
	rig_finish(rig);
}

static void seeds_decide_and_workers_agree(void **state UNUSED)
{
	struct rig *one = ROUTER(FOUR_HOPS, .overrides = {BALANCE("seed=1")});
	struct rig *same = ROUTER(FOUR_HOPS, .workers = 4, .overrides = {BALANCE("seed=1")});
	struct rig *other = ROUTER(FOUR_HOPS, .overrides = {BALANCE("seed=2")});
	unsigned int alike = 0;

	for (uint16_t i = 0; i < FLOWS; i++) {
		const struct packet packet = {
			.from = i % MAX_PORTS, .src = "30.0.0.1", .dst = FAR, .src_port = i};
		const unsigned int port = route(one, packet);

		assert_int_equal(route(same, packet), port);
		alike += route(other, packet) == port;
	}
	assert_share(alike, 0.25);
	rig_finish(one);
	rig_finish(same);
	rig_finish(other);
}

static void fill(struct rig *rig, unsigned int port, unsigned int frames)
{
	char text[WEIR_IP_TEXT_BYTES];

	snprintf(text, sizeof(text), "10.0.%u.2", port);
	while (frames-- > 0)
		SEND(rig, .dst = text, .bytes = 4096);
	/* Other workers learn of a queue when its port sends. */
	take_shape(rig, port);
}

static void a_flowlet_moves_only_after_its_idle_time(void **state UNUSED)
{
	struct rig *rig = ROUTER(FOUR_HOPS, .overrides = {FLOWLET});
	const unsigned int port = ROUTE(rig, .dst = FAR);
	uint64_t time_ps = 0;

	fill(rig, port, 100);
	for (int i = 0; i < 10; i++) {
		advance_to(rig, time_ps += IDLE_PS - 1);
		assert_int_equal(ROUTE(rig, .dst = FAR), port);
	}
	assert_int_equal(weir_switch_flowlets(rig->sw, 0), 1);
	advance_to(rig, time_ps + IDLE_PS);

	const unsigned int second = ROUTE(rig, .dst = FAR);

	assert_int_not_equal(second, port);
	weir_switch_set_failed(rig->sw, second, true);
	assert_int_not_equal(ROUTE(rig, .dst = FAR), second);
	assert_int_equal(weir_switch_flowlets(rig->sw, 0), 3);
	rig_finish(rig);
}

static void flowlets_that_begin_together_follow_the_weights(void **state UNUSED)
{
	struct rig *rig = ROUTER(WEIGHTED, .overrides = {FLOWLET});

	for (uint16_t i = 0; i < 28; i++)
		SEND(rig, .dst = FAR, .src_port = i);
	for (unsigned int port = 1; port < MAX_PORTS; port++)
		assert_int_equal(drain(rig, port), port);
	rig_finish(rig);
}

static void deep_and_paused_members_are_avoided(void **state UNUSED)
{
	for (unsigned int run = 0; run < 4; run++) {
		struct rig *rig = ROUTER(FOUR_HOPS, .workers = run < 2 ? 1 : 4,
					 .overrides = {run % 2 == 0 ? FLOWLET : SPRAY});
		unsigned int ports[2] = {0};

		fill(rig, 1, 200);
		pause_port(rig, 2, ROCE, WEIR_PFC_MAX_QUANTA);
		assert_null(take(rig, 2));
		for (uint16_t i = 0; i < 40; i++)
			ports[i % 2] |= BIT(ROUTE(rig, .dst = FAR, .src_port = i,
						  .priority = i % 2 == 0 ? ROCE : STORE));
		assert_int_equal(ports[0] & (BIT(1) | BIT(2)), 0);
		assert_int_equal(ports[1] & (BIT(1) | BIT(2)), BIT(2));
		rig_finish(rig);
	}
}

static void flows_share_a_full_table_and_stay_put(void **state UNUSED)
{
	struct rig *rig = ROUTER(FOUR_HOPS, .overrides = {FLOWLET, BALANCE("table_entries=16")});
	uint8_t before[FLOWS], after[FLOWS];

	map_flows(rig, before);
	map_flows(rig, after);
	assert_int_equal(weir_switch_flowlets(rig->sw, 0), 16);
	assert_memory_equal(before, after, FLOWS);
	rig_finish(rig);
}

static void a_busy_flow_stays_when_another_leaves_its_slot(void **state UNUSED)
{
	struct rig *rig =
		ROUTER(FOUR_HOPS ", { to = \"30.0.0.0/8\"; via = [\"10.0.5.2\", \"10.0.6.2\"]; }",
		       .overrides = {FLOWLET, BALANCE("table_entries=1")});

	assert_in_range(ROUTE(rig, .dst = "30.0.0.1"), 5, 6);

	const unsigned int port = ROUTE(rig, .dst = FAR);

	fill(rig, port, 100);
	for (int i = 0; i < 10; i++) {
		advance_to(rig, rig->now_ps + IDLE_PS / 2);
		assert_int_equal(ROUTE(rig, .dst = FAR), port);
	}
	rig_finish(rig);
}

static void round_robin_takes_turns_whatever_the_queues(void **state UNUSED)
{
	struct rig *rig = ROUTER(FOUR_HOPS, .overrides = {SPRAY, BALANCE("spray=round-robin")});

	fill(rig, 1, 200);
	for (unsigned int hops = 4; hops > 0; hops--) {
		unsigned int last[4] = {0};

		/* These flows are in step. */
		for (unsigned int i = 0; i < 100; i++) {
			const unsigned int port = ROUTE(rig, .dst = FAR, .src_port = i % 4);

			if (i >= 4)
				assert_int_equal(port, last[i % 4] % hops + 1);
			last[i % 4] = port;
		}
		weir_switch_set_failed(rig->sw, hops, true);
	}
	EXPECT_NO_ROUTE(rig, .dst = FAR);
	rig_finish(rig);
}

static void spraying_follows_the_weights_within_a_short_message(void **state UNUSED)
{
	struct rig *rig = ROUTER(WEIGHTED, .overrides = {SPRAY});
	uint8_t ports[FLOWS];

	for (unsigned int i = 0; i < FLOWS; i++)
		ports[i] = ROUTE(rig, .dst = FAR);
	for (unsigned int port = 1; port < MAX_PORTS; port++) {
		assert_float_equal(count_of(ports, 56, port), 2 * port, 2);
		assert_float_equal(count_of(ports, FLOWS, port), FLOWS * port / 28.0, 4);
	}
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_flows_of_a_lost_member_move),
		cmocka_unit_test(the_hash_takes_the_chosen_fields),
		cmocka_unit_test(the_default_is_the_five_tuple_and_fragments_have_no_ports),
		cmocka_unit_test(seeds_decide_and_workers_agree),
		cmocka_unit_test(a_flowlet_moves_only_after_its_idle_time),
		cmocka_unit_test(flowlets_that_begin_together_follow_the_weights),
		cmocka_unit_test(deep_and_paused_members_are_avoided),
		cmocka_unit_test(flows_share_a_full_table_and_stay_put),
		cmocka_unit_test(a_busy_flow_stays_when_another_leaves_its_slot),
		cmocka_unit_test(round_robin_takes_turns_whatever_the_queues),
		cmocka_unit_test(spraying_follows_the_weights_within_a_short_message),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
