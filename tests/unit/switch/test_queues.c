/* SPDX-License-Identifier: BSD-3-Clause */
/* The order and the pace in which frames leave. */
#include "rig.h"

static void ingresses_share_a_queue_by_wire_bytes(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"switches.s.buffer.alpha=64"});
	const uint32_t sizes[] = {60, 1500, 4214};
	const uint32_t each_bytes = 400000;
	uint32_t sent_bytes[3] = {0}, serials[3] = {0};

	/* A FIFO would send these one sender after another. */
	for (unsigned int i = 0; i < 3; i++)
		FEED(rig, 2 * each_bytes / weir_wire_bytes(sizes[i]), .from = i, .to = 3,
		     .bytes = sizes[i]);
	while (sent_bytes[0] < each_bytes) {
		struct shape shape = take_shape(rig, 3);

		assert_int_equal(shape.serial, serials[shape.from]++);
		sent_bytes[shape.from] += weir_wire_bytes(shape.bytes);
		for (unsigned int i = 0; i < 3; i++)
			assert_true(sent_bytes[shape.from] <= sent_bytes[i] + 2 * (4218 + 24));
	}
	rig_finish(rig);
}

static void a_quiet_ingress_does_not_wait_for_a_backlog(void **state UNUSED)
{
	struct rig *rig = RIG();
	unsigned int ahead = 0;

	FEED(rig, 200, .from = 0, .to = 3, .bytes = 4096);
	FEED(rig, 1, .from = 1, .to = 3);
	while (take_shape(rig, 3).from == 0)
		ahead++;
	assert_in_range(ahead, 1, 2);
	rig_finish(rig);
}

static void strict_classes_go_first_from_the_highest(void **state UNUSED)
{
	struct rig *rig = RIG();

	FEED(rig, 2, .to = 1, .priority = ROCE);
	FEED(rig, 2, .to = 1, .priority = CNP);
	assert_int_equal(take_shape(rig, 1).priority, CNP);
	FEED(rig, 1, .to = 1, .priority = URGENT);
	assert_int_equal(take_shape(rig, 1).priority, URGENT);
	assert_int_equal(take_shape(rig, 1).priority, CNP);
	assert_int_equal(take_shape(rig, 1).priority, ROCE);
	rig_finish(rig);
}

static unsigned int take_burst(struct rig *rig, unsigned int port)
{
	struct rte_mbuf *frames[WEIR_BURST];
	struct weir_port *out = rig->ports[port];
	unsigned int count = out->node->ops->tx(out, frames, WEIR_BURST, rig->now_ps);

	weir_pool_put_burst(rig->pools, frames, count);
	return count;
}

static void weights_hold_in_bursts(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"classes.bulk.weight=10", "classes.silver.weight=30"});
	const struct weir_priority_counters *sent = rig->ports[1]->priorities;

	rig->ports[1]->attachment.catch_up_ps = 20 * WEIR_US;
	FEED(rig, 2000, .to = 1, .bytes = 256 - 24);
	FEED(rig, 2000, .to = 1, .bytes = 768 - 24, .priority = SILVER);
	while (sent[BULK].tx_frames < 1000) {
		advance_to(rig, rig->now_ps + 3 * WEIR_US);
		assert_int_equal(take_burst(rig, 1), WEIR_BURST);
		/* Each has ten frames in a turn. */
		assert_in_range(sent[BULK].tx_frames + 10 - sent[SILVER].tx_frames, 0, 20);
	}
	rig_finish(rig);
}

static void a_port_makes_up_for_a_late_poll_but_not_for_idling(void **state UNUSED)
{
	struct rig *rig = RIG();
	const uint32_t bytes = 1250 - 24; /* 100 ns */

	rig->ports[1]->attachment.catch_up_ps = WEIR_US;
	advance_to(rig, WEIR_US);
	assert_int_equal(take_burst(rig, 1), 0);
	FEED(rig, 100, .to = 1, .bytes = bytes);
	assert_int_equal(take_burst(rig, 1), 1);
	assert_int_equal(take_burst(rig, 1), 0);
	advance_to(rig, rig->now_ps + 500 * WEIR_NS);
	assert_int_equal(take_burst(rig, 1), 5);
	assert_int_equal(rig->ports[1]->late_ps, 0);
	advance_to(rig, rig->now_ps + 5100 * WEIR_NS);
	assert_int_equal(take_burst(rig, 1), 1 + 10);
	assert_int_equal(rig->ports[1]->late_ps, 4 * WEIR_US);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ingresses_share_a_queue_by_wire_bytes),
		cmocka_unit_test(a_quiet_ingress_does_not_wait_for_a_backlog),
		cmocka_unit_test(strict_classes_go_first_from_the_highest),
		cmocka_unit_test(weights_hold_in_bursts),
		cmocka_unit_test(a_port_makes_up_for_a_late_poll_but_not_for_idling),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
