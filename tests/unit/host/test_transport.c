/* SPDX-License-Identifier: BSD-3-Clause */
/* The RC transport on links that lose nothing. Opcodes are written as IBTA numbers them. */
#include "rig.h"

struct operation {
	const char *verb;
	bool immediate;
	uint8_t first, middle, last, only;
};

static const struct operation operations[] = {
	{"jobs.j.verb=send", false, 0x00, 0x01, 0x02, 0x04},
	{"jobs.j.verb=send", true, 0x00, 0x01, 0x03, 0x05},
	{"jobs.j.verb=write", false, 0x06, 0x07, 0x08, 0x0a},
	{"jobs.j.verb=write", true, 0x06, 0x07, 0x09, 0x0b},
	{"jobs.j.verb=read", false, 0x0d, 0x0e, 0x0f, 0x10},
};

static void check_message(const struct operation *op, uint32_t pmtu, uint32_t bytes)
{
	struct rig *rig = RIG(op->verb, SET("jobs.j.immediate", op->immediate),
			      SET("transport.pmtu", pmtu), SET("jobs.j.size", bytes));
	const uint32_t frames = WEIR_DIV_CEIL(bytes, pmtu);
	const bool read = op->first == 0x0d, write = op->first == 0x06;

	rig_deliver(rig);
	assert_int_equal(rig->counters.delivered_bytes, bytes);
	for (uint32_t i = 0; i < frames; i++) {
		const struct sent *sent = rig_roce(rig, 1, i);
		const bool last = i + 1 == frames;
		const uint32_t payload_bytes = last ? bytes - i * pmtu : pmtu;
		const uint8_t opcodes[2][2] = {{op->middle, op->last}, {op->first, op->only}};

		assert_int_equal(sent->opcode, opcodes[i == 0][last]);
		assert_int_equal(sent->psn, 100 + i);
		assert_int_equal(sent->headers.payload_bytes, payload_bytes);
		assert_int_equal(sent->pad_bytes, (4 - payload_bytes % 4) % 4);
		assert_int_equal(sent->reth_bytes, write && i == 0 ? bytes : 0);
		assert_int_equal(sent->ack_request, last && !read);
	}
	assert_null(rig_roce(rig, 1, frames));

	const struct sent *back = rig_roce(rig, 0, 0);

	assert_int_equal(back->opcode, read ? 0x0c : 0x11);
	assert_int_equal(back->psn, read ? 100 : 99 + frames);
	assert_int_equal(back->reth_bytes, read ? bytes : 0);
	assert_int_equal(back->msn, !read);
	assert_null(rig_roce(rig, 0, 1));
	rig_destroy(rig);
}

static void messages_are_cut_at_the_pmtu_and_padded(UNUSED void **state)
{
	for (size_t op = 0; op < RTE_DIM(operations); op++) {
		for (uint32_t pmtu = 256; pmtu <= 4096; pmtu *= 2) {
			const uint32_t sizes[] = {1, 7, 8, pmtu - 2, pmtu, pmtu + 1, 3 * pmtu + 3};

			for (size_t i = 0; i < RTE_DIM(sizes); i++)
				check_message(&operations[op], pmtu, sizes[i]);
		}
	}
}

static void psns_wrap(UNUSED void **state)
{
	for (size_t op = 0; op < RTE_DIM(operations); op++) {
		struct rig *rig = RIG(operations[op].verb, "transport.first_psn=16777212");

		rig_deliver(rig);
		assert_psns(rig, 1, "16777212-16777215 0-5");
		rig_destroy(rig);
	}
}

static void a_read_takes_a_psn_for_each_response(UNUSED void **state)
{
	struct rig *rig = RIG("jobs.j.verb=read", "jobs.j.message=4000");

	rig_deliver(rig);
	assert_psns(rig, 0, "100 104 108");
	assert_psns(rig, 1, "100-110");
	rig_destroy(rig);
}

static void acks_come_as_asked_and_count_messages(UNUSED void **state)
{
	struct rig *rig = RIG("transport.ack_every=3", "jobs.j.message=5120");
	const uint32_t msns[] = {0, 1, 1, 2};

	rig_deliver(rig);
	assert_psns(rig, 0, "102 104 107 109");
	for (size_t i = 0; i < RTE_DIM(msns); i++) {
		assert_int_equal(rig_roce(rig, 0, i)->msn, msns[i]);
		assert_int_equal(rig_roce(rig, 0, i)->syndrome, 0x1f);
	}
	rig_destroy(rig);
}

/* The most PSNs that the requester had begun beyond the last that its peer had answered. */
static int32_t most_open(const struct rig *rig, uint32_t requester)
{
	uint32_t answered = 99;
	int32_t most = 0;

	for (const struct sent *sent = rig->trace; sent < rig->trace + rig->count; sent++) {
		if (sent->kind == WEIR_FRAME_ROCE && sent->host == requester)
			most = RTE_MAX(most, weir_psn_diff(sent->psn, answered));
		else if (sent->kind == WEIR_FRAME_ROCE)
			answered = sent->psn;
	}
	return most;
}

static void a_window_is_filled_and_never_exceeded(UNUSED void **state)
{
	const int32_t windows[] = {1, 2, 7, 64, 100};

	for (size_t i = 0; i < RTE_DIM(windows); i++) {
		struct rig *rig = RIG(SET("transport.window", windows[i]), "jobs.j.size=500KB",
				      "defaults.delay=20us");

		rig_deliver(rig);
		assert_int_equal(most_open(rig, 1), windows[i]);
		assert_int_equal(rig->counters.timeouts, 0);
		rig_destroy(rig);
	}
}

static void a_window_of_twice_the_round_trip_fills_the_link(UNUSED void **state)
{
	struct rig *rig = RIG("transport.window=32", "transport.pmtu=4096", "jobs.j.size=8MB");

	rig_deliver(rig);
	assert_in_range(weir_muldiv(8 * 8000000, WEIR_S, rig->report.elapsed_ps), 96e9, 98.04e9);
	rig_destroy(rig);
}

static void sixteen_reads_are_open_at_most(UNUSED void **state)
{
	struct rig *rig = RIG("jobs.j.verb=read", "jobs.j.message=100");

	rig_deliver(rig);
	assert_int_equal(most_open(rig, 0), 16);
	rig_destroy(rig);
}

/* 64 frames take 57 ms at this speed. */
static void a_slow_sender_does_not_time_itself_out(UNUSED void **state)
{
	struct rig *rig = RIG("defaults.speed=10M", "jobs.j.size=200KB", "transport.timeout=5ms");

	rig_deliver(rig);
	assert_int_equal(rig->counters.timeouts, 0);
	rig_destroy(rig);
}

static void queue_pairs_of_many_endpoints_share_a_port_evenly(UNUSED void **state)
{
	struct rig *rig = RIG("defaults.endpoints=8", "jobs.j.qps=32", "jobs.j.size=1000003");

	rig_deliver(rig);
	assert_int_equal(rig->report.flows, 8 * 32);
	assert_int_equal(rig->counters.delivered_bytes, 8 * 1000003);
	assert_int_equal(rig->counters.retransmitted_frames, 0);
	assert_true(rig->report.fairness > 0.999);
	for (size_t i = 1; i < 256; i++) {
		assert_int_not_equal(rig_roce(rig, 1, i)->qpn, rig_roce(rig, 1, 0)->qpn);
		assert_int_equal(rig_roce(rig, 1, i)->qpn, rig_roce(rig, 1, i + 256)->qpn);
	}
	rig_destroy(rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(messages_are_cut_at_the_pmtu_and_padded),
		cmocka_unit_test(psns_wrap),
		cmocka_unit_test(a_read_takes_a_psn_for_each_response),
		cmocka_unit_test(acks_come_as_asked_and_count_messages),
		cmocka_unit_test(a_window_is_filled_and_never_exceeded),
		cmocka_unit_test(a_window_of_twice_the_round_trip_fills_the_link),
		cmocka_unit_test(sixteen_reads_are_open_at_most),
		cmocka_unit_test(a_slow_sender_does_not_time_itself_out),
		cmocka_unit_test(queue_pairs_of_many_endpoints_share_a_port_evenly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
