/* SPDX-License-Identifier: BSD-3-Clause */
/* A port that two workers receive: p0, whose further shard is on worker 1. */
#include "rig.h"

#include "base/rng.h"
#include "port/shim.h"

#define WINDOW_FRAMES 512
#define SMALL_GROUP "classes.roce.limit=25600", "classes.roce.headroom=128000"
#define LIMIT_CELLS 100
#define HEADROOM_CELLS 500

static struct weir_port *shard_of(struct rig *rig, unsigned int index)
{
	return index == 0 ? rig->ports[0] : rig->ports[0]->next_shard;
}

/* One pass of a worker, without its frames. */
static void step(struct rig *rig, unsigned int worker)
{
	struct weir_node *node = weir_switch_worker(rig->sw, worker);

	node->ops->step(node, rig->now_ps);
	if (worker < 2)
		weir_shims_step(shard_of(rig, worker), rig->now_ps);
}

static void step_all(struct rig *rig)
{
	for (unsigned int i = 0; i < 3 * rig->worker_count; i++)
		step(rig, i % rig->worker_count);
}

static void receive(struct rig *rig, unsigned int shard, struct rte_mbuf *frame)
{
	assert_false(shard_of(rig, shard)->node->congested);
	weir_port_rx(shard_of(rig, shard), &frame, 1, rig->now_ps);
}

static void feed_shard(struct rig *rig, unsigned int shard, unsigned int count, unsigned int to)
{
	for (unsigned int i = 0; i < count; i++) {
		receive(rig, shard,
			make_frame(rig->pools, &(struct shape){.to = to, .priority = ROCE}));
		step_all(rig);
	}
}

static uint64_t held_cells(struct rig *rig)
{
	const struct weir_watermarks now = usage_of(rig, 0).priorities[ROCE].now;

	return (now.group_bytes + now.headroom_bytes) / CELL_BYTES;
}

static void both_shards_fill_one_priority_group(void **state UNUSED)
{
	struct rig *rig = RIG(.workers = 2, .divides_p0 = true, .overrides = {SMALL_GROUP});

	feed_shard(rig, 0, LIMIT_CELLS / 2, 2);
	feed_shard(rig, 1, LIMIT_CELLS / 2, 1);
	assert_int_equal(held_cells(rig), LIMIT_CELLS);
	assert_null(take(rig, 0));
	feed_shard(rig, 1, 1, 1);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	assert_int_equal(weir_switch_egress_report(rig->sw, 0, 1).pauses_caused, 1);
	assert_audit(rig);

	assert_int_equal(drain(rig, 1) + drain(rig, 2), LIMIT_CELLS + 1);
	step_all(rig);
	expect_pfc(rig, 0, 0, BIT(ROCE));
	assert_int_equal(held_cells(rig), 0);
	rig_finish(rig);
}

static void a_shard_drops_once_the_headroom_is_full(void **state UNUSED)
{
	struct rig *rig = RIG(.workers = 2, .divides_p0 = true, .overrides = {SMALL_GROUP});
	const unsigned int longest_cells = 17;

	feed_shard(rig, 1, 1000, 1);
	assert_in_range(held_cells(rig), LIMIT_CELLS + HEADROOM_CELLS - longest_cells,
			LIMIT_CELLS + HEADROOM_CELLS);
	assert_int_equal(shard_of(rig, 1)->drops[WEIR_DROP_headroom_full], 1000 - held_cells(rig));
	assert_int_equal(shard_of(rig, 1)->counters.lossless_drops, 1000 - held_cells(rig));
	assert_int_equal(rig->ports[0]->lateness.kept_overflows, 0);
	drain(rig, 1);
	step_all(rig);
	feed_shard(rig, 1, 10, 1);
	assert_int_equal(drain(rig, 1), 10);
	rig_finish(rig);
}

static void a_shard_waits_for_the_first_after_a_window(void **state UNUSED)
{
	struct rig *rig =
		RIG(.workers = 2, .divides_p0 = true,
		    .overrides = {"classes.roce.limit=25600", "classes.roce.headroom=12800"});
	unsigned int count = 0;

	for (; !shard_of(rig, 1)->node->congested; count++) {
		receive(rig, 1, make_frame(rig->pools, &(struct shape){.to = 1, .priority = ROCE}));
		step(rig, 1);
	}
	assert_in_range(count, WINDOW_FRAMES - WEIR_BURST, WINDOW_FRAMES);
	step_all(rig);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	assert_audit(rig);

	/* Those beyond the headroom are kept, which makes the run invalid, but nothing more is. */
	assert_true(rig->ports[0]->lateness.kept_overflows > 0);
	feed_shard(rig, 1, 1, 1);
	assert_int_equal(shard_of(rig, 1)->drops[WEIR_DROP_headroom_full], 1);
	assert_int_equal(drain(rig, 1), count);
	rig_finish(rig);
}

static void frames_that_left_before_the_first_shard_looked_take_no_room(void **state UNUSED)
{
	struct rig *rig =
		RIG(.workers = 2, .divides_p0 = true,
		    .overrides = {"classes.roce.limit=25600", "classes.roce.headroom=12800"});
	struct rte_mbuf *frame;

	for (unsigned int i = 0; i < WINDOW_FRAMES / 2; i++) {
		receive(rig, 1, make_frame(rig->pools, &(struct shape){.to = 1, .priority = ROCE}));
		step(rig, 1);
		rig->now_ps += WEIR_US;
		assert_int_equal(weir_port_tx(rig->ports[1], &frame, 1, rig->now_ps), 1);
		weir_pool_put(rig->pools, frame);
		step(rig, 1);
	}
	/* In a worker's pass, the ports' shims come before the switch. */
	weir_shims_step(shard_of(rig, 0), rig->now_ps);
	assert_null(take(rig, 0));
	feed_shard(rig, 1, 1, 1);
	assert_int_equal(drain(rig, 1), 1);
	step_all(rig);
	assert_int_equal(held_cells(rig), 0);
	assert_int_equal(rig->ports[0]->lateness.kept_overflows, 0);
	rig_finish(rig);
}

static void a_pause_on_any_queue_stops_the_port_and_can_trip_its_watchdog(void **state UNUSED)
{
	struct rig *rig =
		RIG(.workers = 2, .divides_p0 = true,
		    .overrides = {"switches.s.watchdog={detect=\"100us\"; poll=\"10us\"}"});

	receive(rig, 1,
		make_pfc(rig->pools, &(struct weir_pfc){.enabled = BIT(ROCE),
							.quanta[ROCE] = WEIR_PFC_MAX_QUANTA}));
	step_all(rig);
	assert_int_equal(rig->ports[0]->counters.pfc_rx_frames, 1);
	advance_to(rig, 10 * WEIR_US);
	FEED(rig, 1, .from = 2, .priority = ROCE);
	assert_null(take(rig, 0));

	advance_to(rig, 200 * WEIR_US);
	step_all(rig);
	feed_shard(rig, 1, 1, 1);
	assert_int_equal(shard_of(rig, 1)->drops[WEIR_DROP_watchdog_ingress], 1);
	rig_finish(rig);
}

/* A frame's release can reach the first shard's worker before that has looked at its shards. */
static void workers_in_any_order_lose_and_reorder_nothing(void **state UNUSED)
{
	struct rig *rig =
		RIG(.workers = 3, .divides_p0 = true,
		    .overrides = {"classes.roce.limit=25600", "classes.roce.headroom=1MB"});
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);
	uint32_t sent[2][4] = {0}, expected[2][4] = {0};
	unsigned int in_flight = 0, pauses = 0;
	bool is_paused = false;

	for (unsigned int turn = 0; turn < 100000 || in_flight > 0; turn++) {
		const unsigned int port = weir_rng_below(&rng, 4), worker = port % 3;
		const unsigned int to = 1 + weir_rng_below(&rng, 3);
		struct rte_mbuf *frame;
		struct weir_pfc pfc;

		assert_true(turn < 200000);
		rig->now_ps += 50 * WEIR_NS;
		if (weir_rng_below(&rng, 2) == 0)
			weir_switch_worker(rig->sw, worker)
				->ops->step(weir_switch_worker(rig->sw, worker), rig->now_ps);
		if (worker < 2 && weir_rng_below(&rng, 8) == 0)
			weir_shims_step(shard_of(rig, worker), rig->now_ps);
		for (unsigned int n = 0; n < 2 && turn < 100000 && worker < 2 && !is_paused &&
					 !shard_of(rig, worker)->node->congested;
		     n++, in_flight++)
			receive(rig, worker,
				make_frame(rig->pools,
					   &(struct shape){.to = to,
							   .priority = ROCE,
							   .serial = sent[worker][to]++ << 1 |
								     worker}));
		if (weir_port_tx(rig->ports[port], &frame, 1, rig->now_ps) == 0)
			continue;
		if (read_pfc(frame, &pfc)) {
			is_paused = pfc.quanta[ROCE] != 0;
			pauses += is_paused;
		} else {
			const uint32_t serial = shape_of(frame).serial;

			assert_int_equal(serial >> 1, expected[serial & 1][port]++);
			in_flight--;
		}
		weir_pool_put(rig->pools, frame);
	}
	assert_true(pauses > 10);
	step_all(rig);
	assert_int_equal(held_cells(rig), 0);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_shards_fill_one_priority_group),
		cmocka_unit_test(a_shard_drops_once_the_headroom_is_full),
		cmocka_unit_test(a_shard_waits_for_the_first_after_a_window),
		cmocka_unit_test(frames_that_left_before_the_first_shard_looked_take_no_room),
		cmocka_unit_test(a_pause_on_any_queue_stops_the_port_and_can_trip_its_watchdog),
		cmocka_unit_test(workers_in_any_order_lose_and_reorder_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
