/* SPDX-License-Identifier: BSD-3-Clause */
/* The pauses that a switch sends and obeys. */
#include "rig.h"

/* At 100G. */
#define QUANTUM_PS 5120
#define LONGEST_PS (UINT64_C(65535) * QUANTUM_PS)

/* XOFF above 100 frames, and XON at 80. */
#define LIMITED "classes.roce.limit=25600", "classes.roce.xon_offset=5120"

static uint64_t next_tx(struct rig *rig, unsigned int port)
{
	return rig->ports[port]->node->ops->next_tx(rig->ports[port], rig->now_ps);
}

/* Lets frames out of p1 one by one, and returns how many are left when p0 has something to say. */
static uint64_t cells_at_xon(struct rig *rig)
{
	while (next_tx(rig, 0) > rig->now_ps)
		take_shape(rig, 1);
	expect_pfc(rig, 0, 0, BIT(ROCE));
	assert_int_equal(next_tx(rig, 0), WEIR_NEVER);
	return queued_cells(rig, 1, ROCE);
}

static void xoff_at_the_threshold_and_xon_below_it(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {LIMITED});

	FEED(rig, 80, .to = 1, .priority = ROCE);
	for (int round = 0; round < 3; round++) {
		FEED(rig, 20, .to = 1, .priority = ROCE);
		assert_null(take(rig, 0));
		FEED(rig, 1, .to = 1, .priority = ROCE);
		expect_pfc(rig, 0, BIT(ROCE), 0);
		FEED(rig, 30, .to = 1, .priority = ROCE);
		assert_null(take(rig, 0));
		assert_int_equal(cells_at_xon(rig), 80);
	}
	assert_int_equal(rig->ports[0]->counters.pfc_tx_frames, 6);
	assert_int_equal(rig->ports[0]->priorities[ROCE].xoff_tx_frames, 3);
	rig_finish(rig);
}

static void xon_has_a_default_offset_and_a_floor(void **state UNUSED)
{
	const struct {
		const char *override;
		uint64_t cells;
	} cases[] = {
		{"classes.roce.xon_offset=auto", 100 - 2 * 17},
		{"classes.roce.xon_offset=1MB", 0},
		{"classes.roce.xon=23040", 90},
		/* Never while any headroom is in use. */
		{"classes.roce.xon=1MB", 100},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		struct rig *rig = RIG(.overrides = {LIMITED, cases[i].override});

		FEED(rig, 110, .to = 1, .priority = ROCE);
		expect_pfc(rig, 0, BIT(ROCE), 0);
		assert_int_equal(cells_at_xon(rig), cases[i].cells);
		rig_finish(rig);
	}
}

static void another_queue_that_drains_raises_the_threshold(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"switches.s.buffer.size=2MB", "classes.bulk.alpha=8"});
	struct weir_port *kicked = NULL;

	FEED(rig, 500, .from = 2, .to = 3, .bytes = 4096);
	while (next_tx(rig, 0) == WEIR_NEVER)
		FEED(rig, 1, .to = 1, .priority = ROCE);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	take_shape(rig, 1);
	assert_null(take(rig, 0));
	rig->ports[0]->attachment.kicked = &kicked;
	drain(rig, 3);
	assert_ptr_equal(kicked, rig->ports[0]);
	expect_pfc(rig, 0, 0, BIT(ROCE));
	rig_finish(rig);
}

static void a_pause_is_refreshed_and_a_late_one_counted(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {LIMITED});

	FEED(rig, 101, .to = 1, .priority = ROCE);
	for (uint64_t i = 1; i <= 10; i++) {
		expect_pfc(rig, 0, BIT(ROCE), 0);
		assert_int_equal(next_tx(rig, 0), i * LONGEST_PS / 4);
		advance_to(rig, i * LONGEST_PS / 4 - 1);
		assert_null(take(rig, 0));
		advance_to(rig, i * LONGEST_PS / 4);
	}
	expect_pfc(rig, 0, BIT(ROCE), 0);
	advance_to(rig, rig->now_ps + LONGEST_PS);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	assert_int_equal(rig->ports[0]->counters.pause_lapses, 0);
	advance_to(rig, rig->now_ps + LONGEST_PS + 1);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	assert_int_equal(rig->ports[0]->counters.pause_lapses, 1);
	rig_finish(rig);
}

static void one_frame_speaks_for_every_priority(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {LIMITED, "classes.store.limit=25600"});

	FEED(rig, 101, .to = 1, .priority = ROCE);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	FEED(rig, 101, .to = 2, .priority = STORE);
	expect_pfc(rig, 0, BIT(ROCE) | BIT(STORE), 0);
	drain(rig, 1);
	expect_pfc(rig, 0, BIT(STORE), BIT(ROCE));
	drain(rig, 2);
	expect_pfc(rig, 0, 0, BIT(STORE));
	rig_finish(rig);
}

static void xoff_overtakes_data_and_is_never_paused(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {LIMITED});

	FEED(rig, 5, .from = 2, .priority = URGENT, .bytes = 4096);
	take_shape(rig, 0);
	pause_port(rig, 0, ROCE, WEIR_PFC_MAX_QUANTA);
	FEED(rig, 101, .to = 1, .priority = ROCE);
	assert_int_equal(next_tx(rig, 0), (4096 + 24) * 80);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	assert_int_equal(next_tx(rig, 0), (4096 + 24 + 60 + 24) * 80);
	rig_finish(rig);
}

static void a_pause_holds_only_its_priority(void **state UNUSED)
{
	struct rig *rig = RIG();

	pause_port(rig, 1, ROCE, 1000);
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		FEED(rig, 1, .to = 1, .priority = p);
	FEED(rig, 1, .to = 2, .priority = ROCE);
	assert_int_equal(drain(rig, 1), WEIR_PRIORITIES - 1);
	assert_int_equal(drain(rig, 2), 1);
	assert_int_equal(next_tx(rig, 1), 1000 * QUANTUM_PS);
	advance_to(rig, 1000 * QUANTUM_PS - 1);
	assert_null(take(rig, 1));
	advance_to(rig, 1000 * QUANTUM_PS);
	EXPECT_FRAME(rig, 1, .to = 1, .priority = ROCE);

	pause_port(rig, 1, ROCE, 1000);
	FEED(rig, 1, .to = 1, .priority = ROCE);
	assert_null(take(rig, 1));
	pause_port(rig, 1, ROCE, 0);
	assert_int_equal(drain(rig, 1), 1);
	rig_finish(rig);
}

static void control_frames_are_never_forwarded(void **state UNUSED)
{
	for (int wire = 0; wire < 2; wire++) {
		struct rig *rig = RIG(.wire = wire);
		struct rte_mbuf *link_pause = make_pfc(rig->pools, &(struct weir_pfc){0});

		weir_put32(weir_frame_data(link_pause) + WEIR_ETHER_BYTES, 0x0001ffff);
		give(rig, 0, link_pause);
		pause_port(rig, 0, ROCE, 10);
		pause_port(rig, 0, BULK, 10);
		FEED(rig, 1, .to = 1, .type = WEIR_ETHER_MAC_CONTROL);
		assert_int_equal(rig->ports[0]->counters.link_pause_rx_frames, 1);
		assert_int_equal(rig->ports[0]->counters.pfc_rx_frames, 2);
		assert_int_equal(rig->ports[0]->counters.filtered_frames, 1);
		for (unsigned int i = 0; i < rig->port_count; i++)
			assert_null(take(rig, i));
		rig_finish(rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(xoff_at_the_threshold_and_xon_below_it),
		cmocka_unit_test(xon_has_a_default_offset_and_a_floor),
		cmocka_unit_test(another_queue_that_drains_raises_the_threshold),
		cmocka_unit_test(a_pause_is_refreshed_and_a_late_one_counted),
		cmocka_unit_test(one_frame_speaks_for_every_priority),
		cmocka_unit_test(xoff_overtakes_data_and_is_never_paused),
		cmocka_unit_test(a_pause_holds_only_its_priority),
		cmocka_unit_test(control_frames_are_never_forwarded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
