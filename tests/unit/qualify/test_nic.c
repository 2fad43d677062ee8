/* SPDX-License-Identifier: BSD-3-Clause */
/* NICs that break the transport's rules, made by changing frames beside weir's own hosts. */
#include "support/unit.h"

#include "qualify/qualify.h"
#include "reader/loader.h"
#include "result/value.h"
#include "wire/parse.h"

/* The ports of config/nic-tests.cfg, by what they send. */
enum port {
	TO_SENDER,
	TO_RECEIVER,
	FROM_SENDER,
	FROM_RECEIVER,
};

enum victim {
	ACKS,
	NAKS,
	REQUESTS,
};

struct fault {
	const char *test;
	enum port port;
	enum victim victim;
	unsigned int spared; /* so many pass first */
	bool once;
	bool lose;
	bool not_ect;
	int psn_shift;
	uint8_t syndrome; /* or 0 */
	const char *reason;
};

static bool filter(void *context, uint32_t port, struct rte_mbuf *frame, UNUSED uint64_t now_ps)
{
	struct fault *fault = context;
	uint8_t *data = weir_frame_data(frame);
	struct weir_headers headers;

	if (port != fault->port ||
	    weir_parse(data, frame->data_len, weir_frame_bytes(frame), &headers) != WEIR_FRAME_ROCE)
		return true;

	uint8_t *bth = data + headers.bth_at, *aeth = bth + WEIR_BTH_BYTES;
	const enum victim kind = weir_bth_opcode(bth) != WEIR_OP_ACK ? REQUESTS
				 : aeth[0] == WEIR_SYNDROME_ACK	     ? ACKS
								     : NAKS;

	if (kind != fault->victim)
		return true;
	if (fault->spared > 0) {
		fault->spared--;
		return true;
	}
	fault->spared = fault->once ? UINT_MAX : 0;
	weir_bth_write(bth, weir_bth_opcode(bth), weir_bth_pad_bytes(bth), weir_bth_qpn(bth),
		       weir_bth_ack_request(bth), weir_bth_psn(bth) + fault->psn_shift);
	aeth[0] = fault->syndrome ?: aeth[0];
	data[headers.l3_at + 1] &= fault->not_ect ? ~WEIR_ECN_MASK : ~0;
	return !fault->lose;
}

static void expect(const char *verdict, struct fault fault)
{
	static const char *const overrides[] = {"defaults.verify_icrc=off",
						"nics_under_test.timeout=1ms",
						"nics_under_test.patience=20ms"};
	const struct weir_spec_source source = {.lab_path = SOURCE_ROOT "/config/nic-tests.cfg",
						.overrides = overrides,
						.override_count = RTE_DIM(overrides)};
	const struct weir_run_options run = {.seed = 1, .duration_ps = WEIR_NEVER, .slowdown = 1};
	const struct weir_qualify_options options = {
		.testbed = {.run = &run, .filter = filter, .filter_context = &fault},
		.names = &fault.test,
		.name_count = 1,
	};
	struct weir_spec spec;
	struct weir_error err;
	json_t *result;

	assert_int_equal(weir_spec_load(&spec, &source, &err), 0);
	if (weir_qualify(&spec, &options, &result, &err) != 0)
		fail_msg("%s", err.text);

	const json_t *test = json_object_get(json_object_get(result, "tests"), fault.test);
	const char *reason =
		json_string_value(json_array_get(json_object_get(test, "reasons"), 0)) ?: "";

	if (strstr(reason, fault.reason) == NULL)
		fail_msg("\"%s\" does not say \"%s\"", reason, fault.reason);
	assert_string_equal(weir_result_text(test, "verdict"), verdict);
	json_decref(result);
	weir_spec_free(&spec);
}

static void a_receiver_that_naks_wrongly_fails(UNUSED void **state)
{
	expect("fail", (struct fault){"nic-middle-loss", FROM_RECEIVER, NAKS, .lose = true,
				      .reason = "sent no NAK"});
	expect("fail", (struct fault){"nic-middle-loss", FROM_RECEIVER, NAKS, .psn_shift = -1,
				      .reason = "PSN was -1 from"});
	expect("fail", (struct fault){"nic-nak-loss", FROM_RECEIVER, NAKS, .psn_shift = 2,
				      .reason = "PSN was +2 from"});
	expect("fail",
	       (struct fault){"nic-middle-loss", FROM_RECEIVER, NAKS,
			      .syndrome = WEIR_SYNDROME_NAK_INVALID, .reason = "syndrome 0x61"});
}

static void a_receiver_that_acks_wrongly_fails(UNUSED void **state)
{
	expect("fail",
	       (struct fault){"nic-middle-loss", FROM_RECEIVER, NAKS, .syndrome = WEIR_SYNDROME_ACK,
			      .reason = "had not been sent"});
	expect("fail", (struct fault){"nic-ack-loss", FROM_RECEIVER, ACKS, .spared = 4,
				      .once = true, .psn_shift = -1, .reason = "an earlier PSN"});
	expect("fail", (struct fault){"nic-ack-loss", FROM_RECEIVER, ACKS, .spared = 4,
				      .lose = true, .reason = "never acknowledged"});
}

static void a_sender_that_mishears_a_nak_fails(UNUSED void **state)
{
	expect("fail", (struct fault){"nic-middle-loss", TO_SENDER, NAKS, .psn_shift = -1,
				      .reason = "resumed -1 frames"});
	expect("fail", (struct fault){"nic-middle-loss", TO_SENDER, NAKS, .lose = true,
				      .reason = "a whole timeout"});
}

static void a_receiver_that_is_not_ready_is_no_failure(UNUSED void **state)
{
	expect("invalid", (struct fault){"nic-middle-loss", FROM_RECEIVER, NAKS,
					 .syndrome = WEIR_SYNDROME_KIND_RNR | 1,
					 .reason = "no buffer posted"});
}

static void cnps_are_not_missed_where_no_mark_could_arrive(UNUSED void **state)
{
	expect("skip", (struct fault){"nic-cnp", FROM_SENDER, REQUESTS, .not_ect = true,
				      .reason = "not ECN-capable"});
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_receiver_that_naks_wrongly_fails),
		cmocka_unit_test(a_receiver_that_acks_wrongly_fails),
		cmocka_unit_test(a_sender_that_mishears_a_nak_fails),
		cmocka_unit_test(a_receiver_that_is_not_ready_is_no_failure),
		cmocka_unit_test(cnps_are_not_missed_where_no_mark_could_arrive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
