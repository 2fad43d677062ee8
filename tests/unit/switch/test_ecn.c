/* SPDX-License-Identifier: BSD-3-Clause */
#include <math.h>

#include "rig.h"

/* From 100 cells to 300. */
#define CURVE ".ecn={kmin=25600; kmax=76800; pmax=0.4}"
#define ALWAYS ".ecn={kmin=0; kmax=0; pmax=1}"
#define TRIALS 10000

static const unsigned int depths[] = {0, 100, 101, 150, 200, 250, 300, 301, 1000};

/* Within four standard deviations, which is exactly where the curve is 0 or 1. */
static void assert_on_curve(unsigned int depth, uint64_t chosen)
{
	double p = depth > 300 ? 1 : fmax(0, 0.4 * ((double)depth - 100) / 200);

	if (fabs((double)chosen - TRIALS * p) > 4 * sqrt(TRIALS * p * (1 - p)))
		fail_msg("at %u cells, %u of %u, not %g", depth, (unsigned int)chosen, TRIALS, p);
}

static void marks_follow_the_curve(void **state UNUSED)
{
	for (size_t i = 0; i < WEIR_DIM(depths); i++) {
		struct rig *rig = RIG(.overrides = {"classes.roce" CURVE});
		struct shape shape = {.to = 3, .priority = ROCE, .ecn = WEIR_ECN_ECT0};
		uint64_t marks = 0;

		feed(rig, depths[i], shape);
		for (unsigned int trial = 0; trial < TRIALS; trial++) {
			/* The depth is that of all three ingresses together. */
			shape.from = trial % 3;
			feed(rig, 1, shape);
			marks += take_shape(rig, 3).ecn == WEIR_ECN_CE;
		}
		assert_on_curve(depths[i], marks);
		assert_int_equal(rig->ports[3]->counters.ecn_marked_frames, marks);
		assert_int_equal(rig->ports[3]->priorities[ROCE].ecn_marked_frames, marks);
		rig_finish(rig);
	}
}

static void wred_follows_the_curve(void **state UNUSED)
{
	for (size_t i = 0; i < WEIR_DIM(depths); i++) {
		struct rig *rig = RIG(.overrides = {"classes.bulk" CURVE});

		FEED(rig, depths[i], .to = 1, .ecn = WEIR_ECN_ECT0);
		for (unsigned int trial = 0; trial < TRIALS; trial++) {
			FEED(rig, 1, .to = 1);
			if (queued_cells(rig, 1, BULK) > depths[i])
				take_shape(rig, 1);
		}
		assert_on_curve(depths[i], DROPS(rig, 1, wred));
		rig_finish(rig);
	}
}

/* The serial is in the header, so this passes through every value of the IPv4 checksum. */
static void a_mark_changes_only_ecn_and_the_checksum(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"classes.roce" ALWAYS});

	for (uint32_t i = 0; i < 2 * 65536 + 100; i++) {
		struct shape shape = {
			.to = 1,
			.type = i < 2 * 65536 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6,
			.priority = ROCE,
			.ecn = i % 2 == 0 ? WEIR_ECN_ECT0 : WEIR_ECN_ECT1,
			.bytes = 60,
			.serial = i / 2,
		};

		feed(rig, 2, shape);
		shape.ecn = WEIR_ECN_CE;
		expect_frame(rig, 1, shape);
		assert_int_not_equal(take_shape(rig, 1).ecn, WEIR_ECN_CE);
	}
	rig_finish(rig);
}

static void wred_drops_only_lossy_frames_that_cannot_be_marked(void **state UNUSED)
{
	struct rig *rig = RIG(.overrides = {"classes.bulk" ALWAYS, "classes.roce" ALWAYS});
	const struct weir_port *out = rig->ports[1];

	FEED(rig, 10, .to = 1, .priority = ROCE);
	for (uint32_t i = 0; i < 10; i++)
		EXPECT_FRAME(rig, 1, .to = 1, .priority = ROCE, .serial = i);
	FEED(rig, 10, .to = 1, .ecn = WEIR_ECN_CE);
	FEED(rig, 10, .to = 1, .priority = SILVER);
	FEED(rig, 10, .to = 1, .priority = SILVER, .ecn = WEIR_ECN_ECT0);
	assert_int_equal(drain(rig, 1), 30);
	assert_int_equal(out->counters.ecn_marked_frames, 0);

	FEED(rig, 10, .to = 1, .ecn = WEIR_ECN_ECT1);
	FEED(rig, 10, .to = 1);
	FEED(rig, 10, .to = 1, .type = WEIR_ETHER_ARP, .ecn = WEIR_ECN_ECT1);
	assert_int_equal(drain(rig, 1), 10);
	assert_int_equal(out->counters.ecn_marked_frames, 9);
	assert_int_equal(DROPS(rig, 1, wred), 20);
	rig_finish(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(marks_follow_the_curve),
		cmocka_unit_test(wred_follows_the_curve),
		cmocka_unit_test(a_mark_changes_only_ecn_and_the_checksum),
		cmocka_unit_test(wred_drops_only_lossy_frames_that_cannot_be_marked),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
