/* SPDX-License-Identifier: BSD-3-Clause */
/* Thresholds, reserves and headroom. Frames are of one cell unless a test says otherwise. */
#include "rig.h"

/* 1,000 cells, of which the eight lossless groups have 10 each as headroom. */
#define SMALL \
	"switches.s.buffer.size=256000", "classes.roce.headroom=2560", "classes.store.headroom=2560"
#define SHARED_CELLS 920

static void frames_take_whole_cells(void **state UNUSED)
{
	struct rig *rig = RIG();

	FEED(rig, 1, .to = 1, .bytes = 60);
	FEED(rig, 1, .to = 2, .bytes = 256);
	FEED(rig, 1, .to = 3, .bytes = 257);
	assert_int_equal(queued_cells(rig, 1, BULK), 1);
	assert_int_equal(queued_cells(rig, 2, BULK), 1);
	assert_int_equal(queued_cells(rig, 3, BULK), 2);
	rig_finish(rig);
}

static void a_queue_stops_at_alpha_times_the_free_space(void **state UNUSED)
{
	struct rig *rig =
		RIG(.overrides = {SMALL, "switches.s.buffer.alpha=1", "classes.silver.alpha=1/4"});

	assert_int_equal(rig->plan.shared_cells, SHARED_CELLS);
	FEED(rig, 1000, .to = 1);
	assert_int_equal(queued_cells(rig, 1, BULK), SHARED_CELLS / 2);
	assert_int_equal(DROPS(rig, 1, queue_limit), 1000 - SHARED_CELLS / 2);
	FEED(rig, 1000, .to = 1, .priority = SILVER);
	assert_int_equal(queued_cells(rig, 1, SILVER), SHARED_CELLS / 2 / 5);
	assert_int_equal(rig->ports[1]->counters.lossless_drops, 0);
	assert_audit(rig);

	/* The space comes back, and the watermarks stay. */
	assert_int_equal(drain(rig, 1), 460 + 92);
	FEED(rig, 1000, .to = 2, .priority = SILVER);
	assert_int_equal(queued_cells(rig, 2, SILVER), SHARED_CELLS / 5);
	assert_int_equal(weir_switch_watermarks(rig->sw, 1, BULK).queue_bytes, 460 * CELL_BYTES);
	assert_int_equal(weir_switch_peak_queue_bytes(rig->sw, 1), (460 + 92) * CELL_BYTES);
	assert_int_equal(usage_of(rig, 0).pool.peak_bytes, (460 + 92) * CELL_BYTES);
	rig_finish(rig);
}

static void a_threshold_of_less_than_a_cell_admits_one_frame(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {SMALL, "switches.s.buffer.alpha=1/1024"});

	FEED(rig, 5, .to = 1);
	assert_int_equal(queued_cells(rig, 1, BULK), 1);
	rig_finish(rig);
}

static void a_static_limit_holds_until_the_buffer_is_full(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {SMALL, "classes.bulk.limit=102400"});

	for (unsigned int i = 1; i < 4; i++)
		FEED(rig, 500, .to = i);
	assert_int_equal(queued_cells(rig, 1, BULK), 400);
	assert_int_equal(queued_cells(rig, 2, BULK), 400);
	assert_int_equal(DROPS(rig, 2, queue_limit), 100);
	assert_int_equal(queued_cells(rig, 3, BULK), SHARED_CELLS - 800);
	assert_int_equal(DROPS(rig, 3, buffer_full), 500 - (SHARED_CELLS - 800));

	/* The last frame may cross a threshold. */
	outlets(rig);
	FEED(rig, 399, .to = 1);
	FEED(rig, 2, .to = 1, .bytes = 4096);
	assert_int_equal(queued_cells(rig, 1, BULK), 399 + 16);
	rig_finish(rig);
}

static void reserves_outlast_a_full_buffer(void **state UNUSED)
{
	struct rig *rig =
		RIG(.overrides = {SMALL, "classes.bulk.limit=1MB", "classes.silver.reserve=5120",
				  "classes.roce.reserve=1280"});

	FEED(rig, 1000, .to = 1);
	assert_int_equal(queued_cells(rig, 1, BULK), SHARED_CELLS - 4 * (20 + 5));
	FEED(rig, 30, .to = 2, .priority = SILVER);
	assert_int_equal(queued_cells(rig, 2, SILVER), 20);
	assert_int_equal(DROPS(rig, 2, buffer_full), 10);

	FEED(rig, 5, .to = 3, .priority = ROCE);
	assert_null(take(rig, 0));
	FEED(rig, 1, .to = 3, .priority = ROCE);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	assert_audit(rig);
	/* With nothing to share, an empty group still resumes. */
	assert_int_equal(drain(rig, 3), 6);
	expect_pfc(rig, 0, 0, BIT(ROCE));
	rig_finish(rig);
}

static void a_threshold_comes_on_top_of_the_reserve(void **state UNUSED)
{
	struct rig *rig =
		RIG(.overrides = {"classes.bulk.reserve=2560", "classes.bulk.limit=5120"});

	FEED(rig, 20, .to = 1, .bytes = 3 * CELL_BYTES);
	assert_int_equal(queued_cells(rig, 1, BULK), 10 + 20);
	assert_int_equal(usage_of(rig, 0).pool.peak_bytes, 20 * CELL_BYTES);
	for (int i = 0; i < 10; i++) {
		take_shape(rig, 1);
		assert_audit(rig);
	}
	rig_finish(rig);
}

static void a_lossless_class_is_limited_at_its_ingress(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {SMALL, "classes.roce.limit=25600"});

	FEED(rig, 60, .from = 0, .to = 2, .priority = ROCE);
	FEED(rig, 60, .from = 0, .to = 3, .priority = ROCE);
	FEED(rig, 100, .from = 1, .to = 2, .priority = ROCE);
	assert_int_equal(queued_cells(rig, 2, ROCE), 160);
	assert_int_equal(DROPS(rig, 0, headroom_full), 10);
	assert_int_equal(rig->ports[0]->counters.lossless_drops, 10);
	assert_int_equal(rig->ports[0]->priorities[ROCE].drops, 10);
	assert_int_equal(weir_switch_watermarks(rig->sw, 0, ROCE).group_bytes, 100 * CELL_BYTES);
	assert_int_equal(weir_switch_watermarks(rig->sw, 0, ROCE).headroom_bytes, 10 * CELL_BYTES);
	expect_pfc(rig, 0, BIT(ROCE), 0);
	assert_null(take(rig, 1));
	rig_finish(rig);
}

static void groups_share_a_headroom_pool(void **state UNUSED)
{
	for (uint32_t slack = 0; slack <= 3; slack += 3) {
		struct rig *rig = RIG(.slack_cells = slack,
				      .overrides = {SMALL, "classes.roce.limit=2560",
						    "switches.s.buffer.headroom_pool=3840"});

		assert_int_equal(rig->plan.shared_cells, 1000 - 15);
		for (unsigned int round = 1; round <= 2; round++) {
			FEED(rig, 30, .from = 0, .to = 3, .priority = ROCE);
			FEED(rig, 30, .from = 1, .to = 3, .priority = ROCE);
			assert_int_equal(DROPS(rig, 0, headroom_full), round * (10 - slack));
			assert_int_equal(DROPS(rig, 1, headroom_pool_full), round * (15 - slack));
			assert_audit(rig);
			assert_int_equal(drain(rig, 3), 2 * (10 + slack) + 15);
		}
		rig_finish(rig);
	}
}

/* 61 bytes take one cell of 64, and 65 would take two: more than the headroom allows for. */
static void headroom_covers_frames_that_gain_a_tag(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"switches.s.ports.p0.vlan=10", "defaults.delay=10us",
					    "switches.s.buffer.cell=64", "classes.roce.limit=64"});
	/* The round trip and the 394 quanta that a peer may take at 100G. */
	const unsigned int frames = (250000 + 394 * 64) / weir_wire_bytes(61);

	FEED(rig, 1, .from = 1, .to = 1, .tag = TAG(0, 10));
	FEED(rig, frames, .to = 1, .priority = ROCE, .bytes = 61);
	assert_int_equal(drain(rig, 1), frames);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_take_whole_cells),
		cmocka_unit_test(a_queue_stops_at_alpha_times_the_free_space),
		cmocka_unit_test(a_threshold_of_less_than_a_cell_admits_one_frame),
		cmocka_unit_test(a_static_limit_holds_until_the_buffer_is_full),
		cmocka_unit_test(reserves_outlast_a_full_buffer),
		cmocka_unit_test(a_threshold_comes_on_top_of_the_reserve),
		cmocka_unit_test(a_lossless_class_is_limited_at_its_ingress),
		cmocka_unit_test(groups_share_a_headroom_pool),
		cmocka_unit_test(headroom_covers_frames_that_gain_a_tag),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
