/* SPDX-License-Identifier: BSD-3-Clause */
/* TIMELY, against its equations. */
#include "cc/timely.h"
#include "rig.h"

#define LINE_BPS 1e10
#define ADDITIVE_BPS 1e7

extern const struct weir_cc_algorithm weir_cc_timely;

static const struct weir_timely_spec classic = {
	50 * WEIR_US, 500 * WEIR_US, 20 * WEIR_US, WEIR_CC_AUTO, WEIR_CC_AUTO, 0.875, 0.8, 5, 5};

static struct weir_timely begin(const struct weir_timely_spec *spec, double line_bps)
{
	const struct weir_cc_path path = {
		.line_bps = (uint64_t)line_bps, .base_rtt_ps = 8 * WEIR_US, .frame_bytes = 4000};
	struct weir_timely qp = {0};

	weir_cc_timely.init(&qp.cc, spec, &path);
	return qp;
}

static void assert_gives(struct weir_timely *qp, uint64_t rtt_us, double rate_bps)
{
	weir_cc_timely.on_ack(&qp->cc,
			      &(struct weir_cc_ack){.frames = 1, .rtt_ps = rtt_us * WEIR_US});
	assert_in_range(qp->cc.rate_bps, rate_bps - 10, rate_bps + 10);
}

static void between_the_thresholds_the_gradient_decides(UNUSED void **state)
{
	const double cut_bps = LINE_BPS * (1 - 0.8 * 0.875 * 8 / 20);
	struct weir_timely qp = begin(&classic, LINE_BPS);

	assert_gives(&qp, 100, LINE_BPS);
	assert_gives(&qp, 108, cut_bps);
	assert_gives(&qp, 0, cut_bps); /* an ACK that was not timed */
	assert_gives(&qp, 100, cut_bps + ADDITIVE_BPS);
	assert_gives(&qp, 400, LINE_BPS / 100);
}

static void beyond_them_the_round_trip_does(UNUSED void **state)
{
	double rate_bps = LINE_BPS * (1 - 0.8 * (1 - 500.0 / 1000));
	struct weir_timely qp = begin(&classic, LINE_BPS);

	assert_gives(&qp, 2000, LINE_BPS);
	assert_gives(&qp, 1000, rate_bps);
	for (unsigned int i = 0; i < 8; i++) {
		rate_bps += ADDITIVE_BPS * (i < 5 ? 1 : 5);
		assert_gives(&qp, 10 + 5 * i, rate_bps);
	}
}

static void automatic_thresholds_follow_the_path(UNUSED void **state)
{
	struct weir_timely_spec spec = classic;

	spec.low_rtt_ps = spec.high_rtt_ps = spec.gradient_rtt_ps = WEIR_CC_AUTO;

	const struct weir_timely fast = begin(&spec, 4e11), slow = begin(&spec, 8e9);

	assert_int_equal(fast.low_rtt_ps, 16 * WEIR_US);
	assert_int_equal(fast.high_rtt_ps, 88 * WEIR_US);
	/* Here 16 frames take 64 us. */
	assert_int_equal(slow.low_rtt_ps, 72 * WEIR_US);
	assert_int_equal(slow.high_rtt_ps, 648 * WEIR_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(between_the_thresholds_the_gradient_decides),
		cmocka_unit_test(beyond_them_the_round_trip_does),
		cmocka_unit_test(automatic_thresholds_follow_the_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
