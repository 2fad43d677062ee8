/* SPDX-License-Identifier: BSD-3-Clause */
/* HPCC, against its equations. */
#include "cc/hpcc.h"
#include "rig.h"

#define LINE_BPS UINT64_C(100000000000)
#define RTT_NS 8000
#define BDP_BYTES 100000
/* 80 bytes in each round trip. */
#define ADDITIVE_BPS 8e7

extern const struct weir_cc_algorithm weir_cc_hpcc;

/* A sender, and the latest records of its two hops. Their counts are about to wrap. */
struct flow {
	struct weir_hpcc_spec spec;
	struct weir_hpcc qp;
	struct weir_cc_hop hops[2];
	uint64_t now_ps;
};

static void hear(struct flow *flow, uint32_t flight_frames)
{
	weir_cc_hpcc.on_ack(&flow->qp.cc, &(struct weir_cc_ack){.frames = 1,
								.flight_frames = flight_frames,
								.hop_count = 2,
								.hops = flow->hops,
								.now_ps = flow->now_ps});
}

static void begin(struct flow *flow, uint32_t max_stage, uint32_t queue_bytes)
{
	*flow = (struct flow){
		.spec = {0.95, max_stage, WEIR_CC_AUTO, WEIR_CC_AUTO},
		.hops = {{4 * LINE_BPS, 1, UINT32_MAX - 10, UINT32_MAX - 10, 0},
			 {LINE_BPS, 2, UINT32_MAX - 10, UINT32_MAX - 10, queue_bytes}},
	};
	weir_cc_hpcc.init(
		&flow->qp.cc, &flow->spec,
		&(struct weir_cc_path){.line_bps = LINE_BPS, .base_rtt_ps = RTT_NS * WEIR_NS});
	hear(flow, 0);
}

/* Both hops send at `load` of the slower one's speed. */
static void pass(struct flow *flow, uint32_t ns, double load)
{
	flow->now_ps += ns * WEIR_NS;
	for (unsigned int i = 0; i < 2; i++) {
		flow->hops[i].time_ns += ns;
		flow->hops[i].tx_bytes += (uint32_t)(load * ns * BDP_BYTES / RTT_NS);
	}
}

static void assert_rate(const struct flow *flow, double rate_bps)
{
	assert_in_range(flow->qp.cc.rate_bps, rate_bps - 10, rate_bps + 10);
	assert_in_range(flow->qp.cc.window_bytes, rate_bps * RTT_NS / 8e9 - 1,
			rate_bps * RTT_NS / 8e9 + 2);
}

static void the_busiest_hop_scales_the_rate(UNUSED void **state)
{
	struct flow flow;

	begin(&flow, 0, 3 * BDP_BYTES);
	assert_rate(&flow, LINE_BPS);
	pass(&flow, RTT_NS, 1);
	/* The lesser of two depths counts. */
	flow.hops[1].queue_bytes = 9 * BDP_BYTES;
	hear(&flow, 0);
	assert_rate(&flow, LINE_BPS * 0.95 / 4 + ADDITIVE_BPS);
}

static void a_sample_weighs_its_share_of_a_round_trip(UNUSED void **state)
{
	struct flow flow;

	begin(&flow, 0, 4 * BDP_BYTES);
	pass(&flow, RTT_NS / 4, 1);
	hear(&flow, 0);
	assert_rate(&flow, LINE_BPS * 0.95 / (0.75 * 1 + 0.25 * 5) + ADDITIVE_BPS);
}

static void the_reference_moves_once_a_round_trip(UNUSED void **state)
{
	const double once_bps = LINE_BPS * 0.95 / 2 + ADDITIVE_BPS;
	const double twice_bps = once_bps * 0.95 / 2 + ADDITIVE_BPS;
	struct flow flow;

	begin(&flow, 0, BDP_BYTES);
	pass(&flow, RTT_NS, 1);
	hear(&flow, 10);
	assert_rate(&flow, once_bps);
	/* Ten frames were in flight then, and the eleventh ends the round. */
	for (unsigned int i = 0; i < 11; i++) {
		pass(&flow, RTT_NS, 1);
		hear(&flow, 10);
		assert_rate(&flow, twice_bps);
	}
	pass(&flow, RTT_NS, 1);
	hear(&flow, 10);
	assert_rate(&flow, twice_bps * 0.95 / 2 + ADDITIVE_BPS);
}

static void stages_of_addition_come_before_scaling_up(UNUSED void **state)
{
	double rate_bps = LINE_BPS * 0.95 / 10 + ADDITIVE_BPS;
	struct flow flow;

	begin(&flow, 2, 9 * BDP_BYTES);
	pass(&flow, RTT_NS, 1);
	hear(&flow, 0);
	flow.hops[1].queue_bytes = 0;
	for (unsigned int stage = 0; stage < 3; stage++) {
		pass(&flow, RTT_NS, 0.5);
		hear(&flow, 0);
		rate_bps = rate_bps * (stage < 2 ? 1 : 0.95 / 0.5) + ADDITIVE_BPS;
		assert_rate(&flow, rate_bps);
	}
}

static void records_that_cannot_be_compared_change_nothing(UNUSED void **state)
{
	struct flow flow;

	begin(&flow, 0, BDP_BYTES);
	hear(&flow, 0); /* no time has passed */
	pass(&flow, RTT_NS, 1);
	flow.hops[0].port = 3;
	hear(&flow, 0); /* another path */
	pass(&flow, 100000000, 0.1);
	hear(&flow, 0); /* the faster hop's count of bytes may have wrapped */
	assert_rate(&flow, LINE_BPS);
	pass(&flow, RTT_NS, 1);
	hear(&flow, 0);
	assert_rate(&flow, LINE_BPS * 0.95 / 2 + ADDITIVE_BPS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_busiest_hop_scales_the_rate),
		cmocka_unit_test(a_sample_weighs_its_share_of_a_round_trip),
		cmocka_unit_test(the_reference_moves_once_a_round_trip),
		cmocka_unit_test(stages_of_addition_come_before_scaling_up),
		cmocka_unit_test(records_that_cannot_be_compared_change_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
