/* SPDX-License-Identifier: BSD-3-Clause */
/* The RC transport when frames are lost, damaged or refused. */
#include "rig.h"
#include "wire/icrc.h"

#define WRITE "jobs.j.verb=write"
#define READ "jobs.j.verb=read"
#define TIMEOUT_PS WEIR_MS

struct fault {
	const char *name;
	const char *overrides[2];
	struct loss losses[2];
	const char *from_h1; /* the PSNs of the data */
	const char *from_h0; /* of ACKs and NAKs, or of READ requests */
	uint64_t naks;
	uint64_t timeouts;
};

/* All ten frames have left before the first answer can be back. */
/* clang-format off */
static const struct fault faults[] = {
	{"the first frame", {WRITE}, {{WEIR_OP_WRITE_FIRST, 100, 1}},
	 "100-109 100-109", "100 109", 1, 0},
	{"a middle frame", {WRITE}, {{WEIR_OP_WRITE_MIDDLE, 104, 1}},
	 "100-109 104-109", "104 109", 1, 0},
	{"a frame of a SEND", {"jobs.j.verb=send"}, {{WEIR_OP_SEND_MIDDLE, 104, 1}},
	 "100-109 104-109", "104 109", 1, 0},
	{"two frames", {WRITE}, {{WEIR_OP_WRITE_MIDDLE, 102, 1}, {WEIR_OP_WRITE_MIDDLE, 106, 1}},
	 "100-109 102-109", "102 109", 1, 0},
	{"a new gap in the retransmission", {WRITE},
	 {{WEIR_OP_WRITE_MIDDLE, 102, 1}, {WEIR_OP_WRITE_MIDDLE, 106, 2}},
	 "100-109 102-109 106-109", "102 106 109", 2, 0},
	{"the retransmission too", {WRITE}, {{WEIR_OP_WRITE_MIDDLE, 104, 2}},
	 "100-109 104-109 104-109", "104 109", 1, 1},
	{"the last frame", {WRITE}, {{WEIR_OP_WRITE_LAST, 109, 1}},
	 "100-109 100-109", "108 108 108 108 108 108 108 108 108-109", 0, 1},
	{"the last ACK", {"transport.ack_every=8"}, {{WEIR_OP_ACK, 109, 1}},
	 "100-109 108-109", "107 109 109 109", 0, 1},
	{"an ACK that a later one covers", {"transport.ack_every=5"}, {{WEIR_OP_ACK, 104, 1}},
	 "100-109", "104 109", 0, 0},
	{"the NAK", {WRITE}, {{WEIR_OP_WRITE_MIDDLE, 102, 1}, {WEIR_OP_ACK, 102, 1}},
	 "100-109 100-109", "102 101 101 109", 1, 1},
	{"the end of an earlier message", {"jobs.j.message=5120"}, {{WEIR_OP_WRITE_LAST, 104, 1}},
	 "100-109 104-109", "104 104 109", 1, 0},
	{"a frame at the wrap", {"transport.first_psn=16777212"},
	 {{WEIR_OP_WRITE_MIDDLE, 16777215, 1}},
	 "16777212-16777215 0-5 16777215 0-5", "16777215 5", 1, 0},
	{"the only READ request", {READ}, {{WEIR_OP_READ_REQUEST, 100, 1}},
	 "100-109", "100 100", 0, 1},
	{"the first of two READ requests", {READ, "jobs.j.message=5120"},
	 {{WEIR_OP_READ_REQUEST, 100, 1}}, "100 100-109", "100 105 100 105", 1, 0},
	{"the first READ response", {READ}, {{WEIR_OP_READ_FIRST, 100, 1}},
	 "100-109 100-109", "100 100", 0, 0},
	{"a middle READ response", {READ}, {{WEIR_OP_READ_MIDDLE, 104, 1}},
	 "100-109 104-109", "100 104", 0, 0},
	{"the last READ response", {READ}, {{WEIR_OP_READ_LAST, 109, 1}},
	 "100-109 109", "100 109", 0, 1},
	{"a READ response and its repeat", {READ},
	 {{WEIR_OP_READ_MIDDLE, 104, 1}, {WEIR_OP_READ_FIRST, 104, 1}},
	 "100-109 104-109 104-109", "100 104 104", 0, 1},
};
/* clang-format on */

static void each_loss_is_mended_by_going_back(UNUSED void **state)
{
	for (const struct fault *fault = faults; fault < faults + RTE_DIM(faults); fault++) {
		struct rig *rig = RIG(fault->overrides[0], fault->overrides[1]);

		print_message("losing %s\n", fault->name);
		memcpy(rig->losses, fault->losses, sizeof(fault->losses));
		rig_deliver(rig);
		assert_psns(rig, 1, fault->from_h1);
		assert_psns(rig, 0, fault->from_h0);
		assert_int_equal(rig->counters.nak_tx_frames, fault->naks);
		assert_int_equal(rig->counters.timeouts, fault->timeouts);
		assert_int_equal(rig->counters.retransmitted_frames,
				 rig->counters.data_tx_frames - 10);
		assert_int_equal(rig->counters.reordered_frames, 0);
		rig_destroy(rig);
	}
}

static void the_timer_runs_from_the_frame_that_asks(UNUSED void **state)
{
	struct rig *rig = RIG(WRITE);

	rig->losses[0] = (struct loss){WEIR_OP_WRITE_LAST, 109, 1};
	rig_deliver(rig);
	assert_int_equal(rig_roce(rig, 1, 10)->time_ps - rig_roce(rig, 1, 9)->time_ps, TIMEOUT_PS);
	rig_destroy(rig);
}

static void a_job_fails_when_its_retries_run_out(UNUSED void **state)
{
	struct rig *rig = RIG("jobs.j.size=100", "transport.retries=3");

	rig->losses[0] = (struct loss){WEIR_OP_WRITE_ONLY, 100, 100};
	rig_run_until(rig, WEIR_S);
	assert_psns(rig, 1, "100 100 100 100");
	assert_false(rig->report.finished);
	assert_non_null(strstr(rig->report.failure.text, "from h1 to h0"));
	assert_non_null(strstr(rig->report.failure.text, "retries"));
	assert_int_equal(rig->report.elapsed_ps, 4 * TIMEOUT_PS);
	rig_destroy(rig);
}

static void progress_refills_the_retries(UNUSED void **state)
{
	struct rig *rig = RIG("jobs.j.message=1024", "transport.window=1", "transport.retries=2");

	for (uint32_t i = 0; i < 4; i++)
		rig->losses[i] = (struct loss){WEIR_OP_WRITE_ONLY, 101 + i, 2};
	rig_deliver(rig);
	assert_int_equal(rig->counters.timeouts, 8);
	rig_destroy(rig);
}

static bool flip_a_bit(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame)
{
	if (sent->psn == 104 && sent->host == 1 && rig->argument != 0) {
		weir_frame_data(frame)[rig->argument] ^= 0x01;
		rig->argument = 0;
	}
	return true;
}

static void a_damaged_frame_is_an_icrc_error_and_is_sent_again(UNUSED void **state)
{
	/* The IPv4 ID, the source port, the QP, the PSN, and twice the payload. */
	const uint64_t offsets[] = {19, 35, 49, 53, 54, 100};

	for (size_t i = 0; i < RTE_DIM(offsets); i++) {
		struct rig *rig = RIG(WRITE);

		rig->meddle = flip_a_bit;
		rig->argument = offsets[i];
		rig_deliver(rig);
		assert_int_equal(rig_port(rig, "h0")->drops[WEIR_DROP_icrc], 1);
		assert_psns(rig, 1, "100-109 104-109");
		rig_destroy(rig);
	}
}

static bool change_naks(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame)
{
	if (sent->syndrome == WEIR_SYNDROME_NAK_SEQUENCE) {
		weir_frame_data(frame)[sent->headers.bth_at + WEIR_BTH_BYTES] =
			(uint8_t)rig->argument;
		weir_icrc_put(icrc_of(frame, &sent->headers), true_icrc(frame, &sent->headers));
	}
	return true;
}

/* A rig in which PSN 104 gets a NAK with this syndrome. */
static struct rig *refuse_with(uint8_t syndrome)
{
	struct rig *rig = RIG(WRITE);

	rig->losses[0] = (struct loss){WEIR_OP_WRITE_MIDDLE, 104, 1};
	rig->meddle = change_naks;
	rig->argument = syndrome;
	return rig;
}

static void an_rnr_nak_is_waited_out(UNUSED void **state)
{
	const uint32_t waits_us[][2] = {{1, 10}, {3, 30}, {12, 640}, {31, 491520}, {0, 655360}};

	for (size_t i = 0; i < RTE_DIM(waits_us); i++) {
		struct rig *rig = refuse_with((uint8_t)(0x20 | waits_us[i][0]));
		const uint64_t wait_ps = waits_us[i][1] * WEIR_US;

		rig_deliver(rig);
		assert_psns(rig, 1, "100-109 104-109");
		assert_in_range(rig_roce(rig, 1, 10)->time_ps - rig_roce(rig, 0, 0)->time_ps,
				wait_ps + 2 * WEIR_US, wait_ps + 2100 * WEIR_NS);
		assert_int_equal(rig->counters.timeouts, 0);
		rig_destroy(rig);
	}
}

static void a_fatal_nak_fails_the_job_without_a_retry(UNUSED void **state)
{
	for (uint8_t syndrome = 0x61; syndrome <= 0x63; syndrome++) {
		struct rig *rig = refuse_with(syndrome);

		rig_run_until(rig, WEIR_S);
		assert_psns(rig, 1, "100-109");
		assert_false(rig->report.finished);
		assert_non_null(strstr(rig->report.failure.text, "refused"));
		rig_destroy(rig);
	}
}

static bool change_opcode(struct rig *rig, const struct sent *sent, struct rte_mbuf *frame)
{
	if (sent->psn == 104 && sent->host == 1) {
		weir_frame_data(frame)[sent->headers.bth_at] = (uint8_t)rig->argument;
		weir_icrc_put(icrc_of(frame, &sent->headers), true_icrc(frame, &sent->headers));
	}
	return true;
}

static void a_request_out_of_place_is_refused(UNUSED void **state)
{
	const uint8_t opcodes[] = {WEIR_OP_SEND_MIDDLE, WEIR_OP_SEND_ONLY, WEIR_OP_WRITE_LAST,
				   WEIR_OP_READ_REQUEST, 0x1f};

	for (size_t i = 0; i < RTE_DIM(opcodes); i++) {
		struct rig *rig = RIG(WRITE);

		rig->meddle = change_opcode;
		rig->argument = opcodes[i];
		rig_run_until(rig, WEIR_S);
		assert_psns(rig, 0, "104");
		assert_int_equal(rig_roce(rig, 0, 0)->syndrome, 0x61);
		assert_int_equal(rig->counters.delivered_bytes, 4096);
		assert_false(rig->report.finished);
		rig_destroy(rig);
	}
}

static bool lose_at_random(struct rig *rig, UNUSED const struct sent *sent,
			   UNUSED struct rte_mbuf *frame)
{
	return weir_rng_below(&rig->rng, 100) >= rig->argument;
}

static void random_loss_delivers_each_byte_once(UNUSED void **state)
{
	const char *const verbs[] = {WRITE, READ, "jobs.j.verb=send"};
	const uint32_t messages[] = {100, 1024, 5001, 1000000}, windows[] = {0, 1, 5, 100};

	for (uint64_t seed = 0; seed < 192; seed++) {
		struct rig *rig = SEEDED_RIG(
			seed, STAR, TEN_FRAMES, verbs[seed % 3], "jobs.j.from=h1,h2",
			"jobs.j.qps=2", "jobs.j.size=60001", "jobs.j.iterations=2",
			"transport.retries=1000", SET("jobs.j.message", messages[seed / 3 % 4]),
			SET("transport.window", windows[seed / 12 % 4]),
			/* The shorter is below the round trip, so that answers come late. */
			seed / 48 % 2 != 0 ? "transport.timeout=3us" : "transport.timeout=50us",
			"transport.first_psn=16777200", "transport.ack_every=7");

		rig->meddle = lose_at_random;
		rig->argument = seed < 96 ? 3 : 20;
		rig_deliver(rig);
		assert_int_equal(rig->counters.delivered_bytes, 4 * 60001);
		assert_true(rig->sim.filtered_frames > 0);
		assert_int_equal(rig_port(rig, "h0")->drops[WEIR_DROP_bad_request], 0);
		assert_int_equal(rig_port(rig, "h1")->drops[WEIR_DROP_bad_request], 0);
		rig_destroy(rig);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_loss_is_mended_by_going_back),
		cmocka_unit_test(the_timer_runs_from_the_frame_that_asks),
		cmocka_unit_test(a_job_fails_when_its_retries_run_out),
		cmocka_unit_test(progress_refills_the_retries),
		cmocka_unit_test(a_damaged_frame_is_an_icrc_error_and_is_sent_again),
		cmocka_unit_test(an_rnr_nak_is_waited_out),
		cmocka_unit_test(a_fatal_nak_fails_the_job_without_a_retry),
		cmocka_unit_test(a_request_out_of_place_is_refused),
		cmocka_unit_test(random_loss_delivers_each_byte_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
