/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "../wire/frames.h"
#include "flow/tracker.h"

#define MAX_FLOWS 8

static int set_up(void **state)
{
	struct weir_error err;

	*state = test_malloc(sizeof(struct weir_tracker));
	return weir_tracker_init(*state, MAX_FLOWS, &err);
}

static int tear_down(void **state)
{
	weir_tracker_free(*state);
	test_free(*state);
	return 0;
}

static void watch(void **state, struct test_packet packet, bool damaged)
{
	uint8_t frame[WEIR_MAX_FRAME_BYTES];
	uint32_t bytes = test_frame(frame, &packet);
	struct weir_headers h;

	assert_int_equal(weir_parse(frame, bytes, bytes, &h), WEIR_FRAME_ROCE);
	weir_tracker_watch(*state, &(struct weir_observed_frame){.frame = frame,
								 .headers = &h,
								 .held_bytes = bytes,
								 .damaged = damaged});
}

#define SEE(op, ...) watch(state, (struct test_packet){.opcode = WEIR_OP_##op, __VA_ARGS__}, false)
#define ANSWER(op, ...) SEE(op, .back = true, __VA_ARGS__)
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

static const struct weir_flow *flow(void **state, uint32_t index)
{
	return &((struct weir_tracker *)*state)->flows[index];
}

#define assert_psns(index, gaps, missing, retransmitted) \
	do { \
		assert_int_equal(flow(state, index)->counters.psn_gaps, gaps); \
		assert_int_equal(flow(state, index)->counters.missing_frames, missing); \
		assert_int_equal(flow(state, index)->counters.retransmitted_frames, \
				 retransmitted); \
	} while (0)

static void go_back_n_across_the_wrap(void **state)
{
	static const int psns[] = {-3, -2, 1, 2, -1, 0, 1, 2, 3};

	for (size_t i = 0; i < WEIR_DIM(psns); i++)
		SEE(SEND_ONLY, .psn = psns[i], .payload_bytes = 10);
	assert_psns(0, 1, 2, 4);
	assert_int_equal(flow(state, 0)->counters.rewinds, 1);
	assert_int_equal(flow(state, 0)->counters.messages, 7);
	assert_int_equal(flow(state, 0)->counters.payload_bytes, 90);
	assert_int_equal(flow(state, 0)->counters.unique_payload_bytes, 70);
}

/* A sender goes back to each lost frame a while later. However it goes, each counts once. */
static void random_loss_counts_each_message_once(void **state)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);
	uint32_t total = 20000, expected = 0, seen = 0;

	while (expected < total) {
		uint32_t end = expected + 1 + weir_rng_below(&rng, 300);

		for (uint32_t psn = expected; psn < end && psn < total; psn++) {
			if (psn > 0 && weir_rng_below(&rng, 50) == 0)
				continue;
			SEE(SEND_ONLY, .psn = psn - 9000);
			seen++;
			expected += psn == expected;
		}
	}

	const struct weir_flow_counters *counters = &flow(state, 0)->counters;

	assert_int_equal(counters->messages, total);
	assert_true(counters->psn_gaps > 50);
	assert_int_equal(seen - counters->retransmitted_frames + counters->missing_frames, total);
}

static void a_read_may_have_any_pmtu_until_one_is_seen(void **state)
{
	for (uint32_t qpn = 0; qpn < 5; qpn++) {
		uint32_t psns = WEIR_DIV_CEIL(10000, 256U << qpn);

		SEE(READ_REQUEST, .qpn = qpn, .psn = -2, .length_bytes = 10000);
		SEE(READ_REQUEST, .qpn = qpn, .psn = psns - 2, .length_bytes = 0);
		SEE(SEND_ONLY, .qpn = qpn, .psn = psns - 1);
		assert_psns(qpn, 0, 0, 0);
	}
	SEE(READ_REQUEST, .qpn = 5, .psn = 0, .length_bytes = 8192);
	SEE(SEND_ONLY, .qpn = 5, .psn = 9);
	assert_psns(5, 1, 1, 0);
}

static void responses_show_the_pmtu(void **state)
{
	SEE(READ_REQUEST, .psn = 0, .length_bytes = 2048);
	ANSWER(READ_FIRST, .psn = 0, .payload_bytes = 1024);
	ANSWER(READ_LAST, .psn = 1, .payload_bytes = 1024);
	SEE(READ_REQUEST, .psn = 4, .length_bytes = 2048); /* right for PMTU 512 */
	assert_psns(0, 1, 2, 0);
}

static void a_resumed_read_is_a_retransmission(void **state)
{
	SEE(READ_REQUEST, .psn = 0, .length_bytes = 8192);
	SEE(READ_REQUEST, .psn = 3, .length_bytes = 5120, .address = 3072);
	SEE(READ_REQUEST, .psn = 8, .length_bytes = 8192);
	assert_psns(0, 0, 0, 1);
	assert_int_equal(flow(state, 0)->counters.read_requests, 2);
}

static void writes_between_reads_leave_no_gap_in_responses(void **state)
{
	SEE(READ_REQUEST, .psn = 0, .length_bytes = 8);
	SEE(WRITE_ONLY, .psn = 1);
	SEE(READ_REQUEST, .psn = 2, .length_bytes = 1024);
	ANSWER(READ_ONLY, .psn = 0, .payload_bytes = 8);
	ANSWER(SEND_ONLY, .psn = 5000); /* the responder's own request */
	ANSWER(READ_FIRST, .psn = 2, .payload_bytes = 256);
	assert_psns(1, 0, 0, 0);
	ANSWER(READ_LAST, .psn = 5, .payload_bytes = 256);
	assert_psns(1, 1, 2, 0);
}

static void a_whole_response_is_missed_if_all_requests_were_reads(void **state)
{
	for (uint32_t psn = 0; psn < 3; psn++)
		SEE(READ_REQUEST, .psn = psn, .length_bytes = 8);
	ANSWER(READ_ONLY, .psn = 0);
	ANSWER(READ_ONLY, .psn = 2);
	assert_psns(1, 1, 1, 0);
}

static void uc_never_retransmits_and_ud_has_no_order(void **state)
{
	static const uint32_t psns[] = {0, 2, 1, 3};

	for (size_t i = 0; i < WEIR_DIM(psns); i++) {
		SEE(SEND_ONLY | WEIR_TRANSPORT_UC, .qpn = 1, .psn = psns[i]);
		SEE(SEND_ONLY | WEIR_TRANSPORT_UD, .qpn = 2, .psn = psns[i]);
	}
	assert_psns(0, 1, 1, 0);
	assert_int_equal(flow(state, 0)->counters.reordered_frames, 1);
	assert_psns(1, 0, 0, 0);
	assert_int_equal(flow(state, 1)->counters.messages, 4);
}

static void a_damaged_frame_holds_one_place(void **state)
{
	SEE(SEND_ONLY, .psn = 0);
	watch(state, (struct test_packet){.opcode = WEIR_OP_SEND_ONLY, .psn = 0x4001}, true);
	SEE(SEND_ONLY, .psn = 2);
	assert_psns(0, 0, 0, 0);
	SEE(SEND_ONLY, .psn = 4);
	assert_psns(0, 1, 1, 0);
}

static void a_reused_qp_starts_again(void **state)
{
	SEE(SEND_ONLY, .psn = 0x700000);
	SEE(SEND_ONLY, .psn = 0x100000);
	SEE(SEND_ONLY, .psn = 0x100001);
	assert_psns(0, 0, 0, 0);
	assert_int_equal(flow(state, 0)->counters.psn_restarts, 1);
}

static void psns_pair_the_directions(void **state)
{
	SEE(SEND_ONLY, .qpn = 1, .psn = 100);
	SEE(SEND_ONLY, .qpn = 2, .psn = 200);
	ANSWER(ACK, .qpn = 12, .psn = 201, .syndrome = WEIR_SYNDROME_NAK_SEQUENCE);
	ANSWER(ACK, .qpn = 11, .psn = 100, .vlan = 5);
	ANSWER(ACK, .qpn = 11, .psn = 100);
	assert_ptr_equal(flow(state, 1)->peer, flow(state, 2));
	assert_null(flow(state, 3)->peer);
	assert_ptr_equal(flow(state, 0)->peer, flow(state, 4));
}

static void equal_psns_wait_for_better_evidence(void **state)
{
	SEE(SEND_ONLY, .qpn = 1);
	SEE(SEND_ONLY, .qpn = 2);
	SEE(SEND_ONLY, .qpn = 3, .source_port = weir_roce_source_port(3, 13));
	ANSWER(ACK, .qpn = 13);
	assert_ptr_equal(flow(state, 2)->peer, flow(state, 3));
	ANSWER(ACK, .qpn = 11);
	assert_null(flow(state, 4)->peer);
	SEE(SEND_ONLY, .qpn = 1, .psn = 1);
	ANSWER(ACK, .qpn = 11, .psn = 1);
	assert_ptr_equal(flow(state, 0)->peer, flow(state, 4));
}

static void a_cnp_is_placed_by_port_or_by_elimination(void **state)
{
	SEE(SEND_ONLY, .qpn = 1);
	SEE(SEND_ONLY, .qpn = 2, .source_port = weir_roce_source_port(2, 12));
	ANSWER(CNP, .qpn = 11);
	ANSWER(CNP, .qpn = 12);
	weir_tracker_finish_pairing(*state);
	assert_ptr_equal(flow(state, 0)->peer, flow(state, 2));
	assert_int_equal(flow(state, 0)->pairing, WEIR_PAIRED_BY_ELIMINATION);
	assert_ptr_equal(flow(state, 1)->peer, flow(state, 3));
	assert_int_equal(flow(state, 1)->pairing, WEIR_PAIRED_BY_PORT);
}

static void rival_cnps_stay_unplaced(void **state)
{
	SEE(SEND_ONLY, .qpn = 1);
	ANSWER(CNP, .qpn = 11);
	ANSWER(CNP, .qpn = 12);
	weir_tracker_finish_pairing(*state);
	assert_null(flow(state, 0)->peer);
}

static void flows_beyond_the_limit_reach_the_totals(void **state)
{
	struct weir_tracker *tracker = *state;
	struct weir_flow_counters counters;
	struct weir_feedback_counters feedback;

	for (uint32_t i = 0; i < 2 * (MAX_FLOWS + 3); i++)
		SEE(CNP, .qpn = i % (MAX_FLOWS + 3));
	weir_tracker_totals(tracker, &counters, &feedback);
	assert_int_equal(tracker->flow_count, MAX_FLOWS);
	assert_int_equal(weir_tracker_untracked_frames(tracker), 6);
	assert_int_equal(feedback.cnps, 2 * (MAX_FLOWS + 3));
}

static void thousands_of_qps_between_two_hosts_pair(void **state)
{
	struct weir_error err;
	uint32_t count = 5000;

	weir_tracker_free(*state);
	assert_int_equal(weir_tracker_init(*state, 2 * count, &err), 0);
	for (uint32_t i = 0; i < count; i++)
		SEE(SEND_ONLY, .qpn = i, .psn = 7 * i);
	for (uint32_t i = 0; i < count; i++) {
		ANSWER(ACK, .qpn = i + 1, .psn = 7 * i);
		assert_ptr_equal(flow(state, i)->peer, flow(state, count + i));
	}
}

static void a_copy_is_whole_although_flows_come_and_pair_meanwhile(void **state)
{
	struct weir_tracker copy;
	struct weir_error err;

	SEE(SEND_ONLY, .qpn = 1, .psn = 100);
	SEE(SEND_ONLY, .qpn = 2, .psn = 200);
	SEE(SEND_ONLY, .qpn = 3, .psn = 300);
	ANSWER(CNP, .qpn = 11);
	assert_int_equal(weir_tracker_init(&copy, 4, &err), 0);
	assert_int_equal(weir_tracker_copy(&copy, *state, 1), 1);
	ANSWER(ACK, .qpn = 11, .psn = 100);
	ANSWER(ACK, .qpn = 12, .psn = 200);
	assert_int_equal(weir_tracker_copy(&copy, *state, 8), 3);
	weir_tracker_finish_copy(&copy);
	assert_ptr_equal(copy.flows[0].peer, &copy.flows[3]);
	assert_int_equal(copy.flows[0].pairing, WEIR_PAIRED_BY_PSN);
	assert_int_equal(copy.flows[3].feedback.acks, 1);
	assert_null(copy.flows[1].peer);
	weir_tracker_free(&copy);
}

static void settling_a_copy_leaves_the_tracker_alone(void **state)
{
	struct weir_tracker copy;
	struct weir_error err;

	SEE(SEND_ONLY, .qpn = 1);
	ANSWER(CNP, .qpn = 11);
	assert_int_equal(weir_tracker_init(&copy, 2, &err), 0);
	weir_tracker_copy(&copy, *state, 2);
	weir_tracker_finish_copy(&copy);
	assert_ptr_equal(copy.flows[0].peer, &copy.flows[1]);
	assert_null(flow(state, 0)->peer);
	weir_tracker_free(&copy);
}

static void a_cleared_tracker_begins_again(void **state)
{
	for (uint32_t qpn = 0; qpn <= MAX_FLOWS; qpn++)
		SEE(SEND_ONLY, .qpn = qpn, .psn = 5);
	weir_tracker_clear(*state);
	SEE(SEND_ONLY, .qpn = MAX_FLOWS, .psn = 50);
	assert_int_equal(flow(state, 0)->counters.frames, 1);
	assert_psns(0, 0, 0, 0);
	assert_int_equal(weir_tracker_untracked_frames(*state), 0);
}

static struct weir_flow_counters totals(void **state)
{
	struct weir_flow_counters counters;
	struct weir_feedback_counters feedback;

	weir_tracker_totals(*state, &counters, &feedback);
	return counters;
}

static struct weir_tracker *let_flows_age(void **state)
{
	struct weir_error err;

	weir_tracker_free(*state);
	assert_int_equal(weir_tracker_init_aging(*state, MAX_FLOWS, &err), 0);
	return *state;
}

static void a_flow_that_comes_back_is_held_to_where_it_left_off(void **state)
{
	struct weir_tracker *tracker = let_flows_age(state);
	const uint32_t count = 5 * MAX_FLOWS;

	for (uint32_t qpn = 0; qpn < count; qpn++) {
		SEE(SEND_ONLY, .qpn = qpn, .psn = 100 * qpn);
		ANSWER(ACK, .qpn = qpn, .psn = 100 * qpn);
	}
	weir_tracker_age_all(tracker);
	assert_int_equal(tracker->unlisted.aged_flows, 2 * count);
	/* A quarter each send their frame again and skip one, and the rest go on in order. */
	for (uint32_t qpn = 0; qpn < count; qpn++)
		SEE(SEND_ONLY, .qpn = qpn, .psn = 100 * qpn + (qpn % 4 < 3 ? qpn % 4 : 1));
	assert_int_equal(totals(state).frames, 3 * count);
	assert_int_equal(totals(state).retransmitted_frames, count / 4);
	assert_int_equal(totals(state).psn_gaps, count / 4);
	assert_int_equal(totals(state).messages, 2 * count - count / 4);
	assert_int_equal(weir_tracker_untracked_frames(tracker), 0);
}

static void what_aging_forgets_is_counted(void **state)
{
	struct weir_tracker *tracker = let_flows_age(state);

	SEE(SEND_ONLY, .psn = 1);
	SEE(SEND_ONLY, .psn = 3);
	weir_tracker_age_all(tracker);
	SEE(SEND_ONLY, .psn = 2);
	assert_int_equal(weir_tracker_untracked_frames(tracker), 1);

	/* Far more flows than the history holds. Each hides a gap or finds it. */
	weir_tracker_clear(tracker);
	for (uint32_t i = 0; i < 2000; i++)
		SEE(SEND_ONLY, .qpn = i % 1000, .psn = i / 1000 * 2);
	assert_in_range(totals(state).psn_gaps, 1, 999);
	assert_true(totals(state).psn_gaps + weir_tracker_untracked_frames(tracker) >= 1000);
}

/*
 * Sends 20,000 frames across the wrap, of which `lost` in each `period` are lost, and then all
 * again.
 */
static void go_far_back(void **state, uint32_t period, uint32_t lost)
{
	weir_tracker_clear(*state);
	for (uint32_t i = 0; i < 40000; i++) {
		if (i >= 20000 || i % period < period - 1 - lost || i % period == period - 1)
			SEE(SEND_ONLY, .psn = (i % 20000 - 9000) & WEIR_PSN_MASK);
	}
}

static void a_gap_is_filled_however_far_back_it_is(void **state)
{
	static const uint32_t losses[][2] = {{2000, 1}, {2000, 30}, {10000, 9000}};

	for (size_t i = 0; i < WEIR_DIM(losses); i++) {
		go_far_back(state, losses[i][0], losses[i][1]);
		assert_int_equal(totals(state).messages, 20000);
		assert_int_equal(weir_tracker_untracked_frames(*state), 0);
	}
	go_far_back(state, 100, 1);
	assert_true(totals(state).messages < 20000);
	assert_true(totals(state).messages + weir_tracker_untracked_frames(*state) >= 20000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(go_back_n_across_the_wrap),
		TEST(random_loss_counts_each_message_once),
		TEST(a_read_may_have_any_pmtu_until_one_is_seen),
		TEST(responses_show_the_pmtu),
		TEST(a_resumed_read_is_a_retransmission),
		TEST(writes_between_reads_leave_no_gap_in_responses),
		TEST(a_whole_response_is_missed_if_all_requests_were_reads),
		TEST(uc_never_retransmits_and_ud_has_no_order),
		TEST(a_damaged_frame_holds_one_place),
		TEST(a_reused_qp_starts_again),
		TEST(psns_pair_the_directions),
		TEST(equal_psns_wait_for_better_evidence),
		TEST(a_cnp_is_placed_by_port_or_by_elimination),
		TEST(rival_cnps_stay_unplaced),
		TEST(flows_beyond_the_limit_reach_the_totals),
		TEST(thousands_of_qps_between_two_hosts_pair),
		TEST(a_copy_is_whole_although_flows_come_and_pair_meanwhile),
		TEST(settling_a_copy_leaves_the_tracker_alone),
		TEST(a_cleared_tracker_begins_again),
		TEST(a_flow_that_comes_back_is_held_to_where_it_left_off),
		TEST(what_aging_forgets_is_counted),
		TEST(a_gap_is_filled_however_far_back_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
