/* SPDX-License-Identifier: BSD-3-Clause */
/* What the workers of one switch tell each other. */
#include "reader/loader.h"
#include "rig.h"

#define ROAMER UINT64_C(0x02aa00000000)

static void step(struct rig *rig, unsigned int worker)
{
	struct weir_node *node = weir_switch_worker(rig->sw, worker);

	node->ops->step(node, rig->now_ps);
}

static void a_full_ring_holds_the_sender_back(void **state UNUSED)
{
	struct rig *rig = RIG(.workers = 2);

	FEED(rig, 2000, .to = 1);
	step(rig, 0);
	assert_true(weir_switch_worker(rig->sw, 0)->congested);
	for (uint32_t i = 0; i < 2000; i++)
		assert_int_equal(take_shape(rig, 1).serial, i);
	assert_false(weir_switch_worker(rig->sw, 0)->congested);
	rig_finish(rig);
}

static void leases_cost_a_queue_little(void **state UNUSED)
{
	struct rig *rig = RIG(.workers = 4, .overrides = {"switches.s.buffer.size=4MB",
							  "classes.bulk.limit=4MB"});
	const uint64_t shared_cells = rig->plan.shared_cells;

	for (unsigned int i = 1; i < 4; i++) {
		FEED(rig, 1000, .to = i);
		assert_int_equal(drain(rig, i), 1000);
	}
	FEED(rig, shared_cells, .from = 1);
	settle(rig);
	assert_in_range(queued_cells(rig, 0, BULK), shared_cells - shared_cells / 64, shared_cells);

	/* Idle workers keep nothing back. */
	advance_to(rig, rig->now_ps + WEIR_MS);
	FEED(rig, 1000, .from = 1);
	settle(rig);
	assert_int_equal(queued_cells(rig, 0, BULK), shared_cells);
	rig_finish(rig);
}

static void a_move_is_not_undone_by_older_news(void **state UNUSED)
{
	struct rig *rig = RIG(.workers = 3);

	FEED(rig, 1, .from = 1, .src = ROAMER, .dst = ROAMER);
	step(rig, 0);
	rig->now_ps += WEIR_MS;
	FEED(rig, 1, .from = 0, .src = ROAMER, .dst = ROAMER);
	settle(rig);
	FEED(rig, 1, .from = 2, .dst = ROAMER);
	assert_int_equal(outlets(rig), BIT(0));
	rig_finish(rig);
}

static void addresses_arrive_with_their_frames(void **state UNUSED)
{
	struct rig *rig = RIG(.workers = 2);

	for (unsigned int i = 0; i < 100; i++)
		FEED(rig, 1, .to = 1, .src = ROAMER + i);
	step(rig, 0);
	step(rig, 1);
	assert_int_equal(queued_cells(rig, 1, BULK), 100);
	FEED(rig, 1, .from = 1, .dst = ROAMER + 99);
	assert_int_equal(rig->ports[1]->counters.flooded_frames, 0);
	rig_finish(rig);
}

static void frames_on_their_way_are_given_back(void **state UNUSED)
{
	struct rig *rig = RIG(.workers = 2);

	FEED(rig, 1000, .to = 1);
	step(rig, 0);
	weir_switch_destroy(rig->sw);
	assert_int_equal(rig->pools[0].in_use + rig->pools[1].in_use, 0);
	weir_pool_destroy(&rig->pools[0]);
	weir_pool_destroy(&rig->pools[1]);
	weir_spec_free(&rig->spec);
	free(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_full_ring_holds_the_sender_back),
		cmocka_unit_test(leases_cost_a_queue_little),
		cmocka_unit_test(a_move_is_not_undone_by_older_news),
		cmocka_unit_test(addresses_arrive_with_their_frames),
		cmocka_unit_test(frames_on_their_way_are_given_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
