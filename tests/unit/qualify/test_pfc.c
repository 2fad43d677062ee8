/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults that no setting of weir's switch has, made by changing frames on its links. */
#include "support/unit.h"

#include "base/time.h"
#include "qualify/qualify.h"
#include "reader/loader.h"
#include "result/value.h"
#include "wire/pfc.h"

#define OPCODE_AT 14
#define VECTOR_AT 16
#define QUANTA_AT 18
#define ROCE_PRIORITY 3
#define ROCE_QUANTA_AT (QUANTA_AT + 2 * ROCE_PRIORITY)
#define EXPERIMENTAL_TYPE 0x88b5

struct fault {
	/* Each may change a frame, and returns false to lose it. Either may be NULL. */
	bool (*to_switch)(uint8_t *frame, const struct fault *fault);
	bool (*from_switch)(uint8_t *frame, const struct fault *fault);
	unsigned int at;
	uint16_t value;
	const char *setting; /* of the lab, or NULL */
	const struct weir_lab *lab;
};

static bool filter(void *context, uint32_t port, struct rte_mbuf *frame, UNUSED uint64_t now_ps)
{
	const struct fault *fault = context;
	const bool sent = fault->lab->nodes[fault->lab->ports[port].node].kind == WEIR_NODE_SWITCH;
	bool (*change)(uint8_t *, const struct fault *) =
		sent ? fault->from_switch : fault->to_switch;

	return change == NULL || change(rte_pktmbuf_mtod(frame, uint8_t *), fault);
}

/* Returns the test's entry in the result. */
static json_t *qualify(const char *name, struct fault fault)
{
	const struct weir_spec_source source = {.lab_path = SOURCE_ROOT "/config/qualify-1g.cfg",
						.overrides = &fault.setting,
						.override_count = fault.setting != NULL};
	const struct weir_run_options run = {.seed = 1, .duration_ps = WEIR_NEVER, .slowdown = 1};
	const struct weir_qualify_options options = {
		.testbed = {.run = &run, .filter = filter, .filter_context = &fault},
		.names = &name,
		.name_count = 1,
	};
	struct weir_spec spec;
	struct weir_error err;
	json_t *result;

	assert_int_equal(weir_spec_load(&spec, &source, &err), 0);
	fault.lab = &spec.lab;
	if (weir_qualify(&spec, &options, &result, &err) != 0)
		fail_msg("%s", err.text);

	json_t *test = json_incref(json_object_get(json_object_get(result, "tests"), name));

	json_decref(result);
	weir_spec_free(&spec);
	return test;
}

static void assert_says(json_t *test, const char *verdict, const char *list, const char *part)
{
	const char *text = json_string_value(json_array_get(json_object_get(test, list), 0));

	if (text == NULL || strstr(text, part) == NULL)
		fail_msg("\"%s\" does not have \"%s\"", text != NULL ? text : "", part);
	assert_string_equal(weir_result_text(test, "verdict"), verdict);
	json_decref(test);
}

static void assert_fails(const char *name, struct fault fault, const char *reason)
{
	assert_says(qualify(name, fault), "fail", "reasons", reason);
}

static double measured(const json_t *test, const char *key)
{
	return json_number_value(json_object_get(json_object_get(test, "measured"), key));
}

static bool is_pause(const uint8_t *frame)
{
	return weir_get16(frame + WEIR_ETHER_TYPE_AT) == WEIR_ETHER_MAC_CONTROL;
}

static bool overwrite(uint8_t *frame, const struct fault *fault)
{
	if (is_pause(frame))
		weir_put16(frame + fault->at, fault->value);
	return true;
}

static bool obey_link_pause(uint8_t *frame, UNUSED const struct fault *fault)
{
	struct weir_pfc pfc;

	if (is_pause(frame) && weir_pfc_read(frame, WEIR_PFC_FRAME_BYTES, &pfc) == WEIR_PAUSE_LINK)
		weir_pfc_write(
			frame, weir_ether_src(frame),
			&(struct weir_pfc){1U << ROCE_PRIORITY, {[ROCE_PRIORITY] = pfc.quanta[0]}});
	return true;
}

static bool lose_zero_source(uint8_t *frame, UNUSED const struct fault *fault)
{
	return weir_ether_src(frame) != 0;
}

static void pauses_that_are_wrongly_obeyed_or_ignored(UNUSED void **state)
{
	assert_fails("pfc-link-pause", (struct fault){.to_switch = obey_link_pause},
		     "only 0 of 16 frames of priority 3");
	assert_fails("pfc-empty-vector",
		     (struct fault){.to_switch = overwrite, .at = VECTOR_AT, .value = 0xff},
		     "only 0 of 16 frames of priority 3");
	assert_fails("pfc-zero-source", (struct fault){.to_switch = lose_zero_source},
		     "p0: 16 of 16 frames reached h0");
}

/* The bridge floods a pause that it takes for an ordinary broadcast. */
static bool disguise(uint8_t *frame, UNUSED const struct fault *fault)
{
	if (is_pause(frame)) {
		memset(frame, 0xff, 6);
		weir_put16(frame + WEIR_ETHER_TYPE_AT, EXPERIMENTAL_TYPE);
	}
	return true;
}

static bool reveal(uint8_t *frame, UNUSED const struct fault *fault)
{
	if (weir_get16(frame + WEIR_ETHER_TYPE_AT) == EXPERIMENTAL_TYPE)
		weir_pfc_write(frame, weir_ether_src(frame), &(struct weir_pfc){0});
	return true;
}

static void forwarded_pauses(UNUSED void **state)
{
	assert_fails("pfc-not-forwarded",
		     (struct fault){.to_switch = disguise, .from_switch = reveal},
		     "while only h0 was sending any");
}

static void malformed_pauses(UNUSED void **state)
{
	static const struct {
		unsigned int at;
		uint16_t value;
		const char *reason;
	} flaws[] = {
		{4, 0x0002, "wrong destination or opcode"},
		{OPCODE_AT, 0x0102, "wrong destination or opcode"},
		{OPCODE_AT, 0x0001, "is an 802.3x pause"},
		{6, 0x0377, "no port's address"},
		{VECTOR_AT, 0x0108, "reserved bits"},
		{VECTOR_AT, 0, "enables no priority"},
		{QUANTA_AT, 100, "a priority that it does not enable"},
	};

	for (size_t i = 0; i < RTE_DIM(flaws); i++)
		assert_fails("pfc-frames",
			     (struct fault){.from_switch = overwrite,
					    .at = flaws[i].at,
					    .value = flaws[i].value},
			     flaws[i].reason);
}

static void a_pause_that_ignores_its_quanta(UNUSED void **state)
{
	json_t *test = qualify(
		"pfc-quanta",
		(struct fault){.to_switch = overwrite, .at = ROCE_QUANTA_AT, .value = 20000});

	assert_float_equal(measured(test, "long_pause_s"), 20000 * 512e-9, 0.2e-3);
	assert_float_equal(measured(test, "short_pause_s"), 20000 * 512e-9, 0.2e-3);
	assert_says(test, "fail", "reasons", "the long pause is");
}

static bool lose_pauses(uint8_t *frame, UNUSED const struct fault *fault)
{
	return !is_pause(frame);
}

static bool lose_xon(uint8_t *frame, UNUSED const struct fault *fault)
{
	return !is_pause(frame) || weir_get16(frame + ROCE_QUANTA_AT) != 0;
}

static void a_device_that_obeys_pauses_and_sends_none(UNUSED void **state)
{
	assert_fails("pfc-frames", (struct fault){.from_switch = lose_pauses}, "sent no pause");
	assert_fails("pfc-thresholds", (struct fault){.from_switch = lose_pauses}, "sent no pause");
}

static void a_device_that_lets_its_pauses_run_out(UNUSED void **state)
{
	assert_says(qualify("pfc-thresholds", (struct fault){.from_switch = lose_xon}), "pass",
		    "notes", "sends no XON");
}

/* What h1 sends crosses the switch in a lossy class, by way of the top bit of its DSCP. */
static bool flip_class(uint8_t *frame, const struct fault *fault)
{
	const struct weir_node_spec *nodes = fault->lab->nodes;

	while (strcmp(nodes->name, "h1") != 0)
		nodes++;
	if (weir_get16(frame + WEIR_ETHER_TYPE_AT) == WEIR_ETHER_IPV4 &&
	    weir_ether_src(frame) == fault->lab->ports[nodes->first_port].mac)
		frame[WEIR_ETHER_BYTES + 1] ^= 0x80;
	return true;
}

/*
 * Only p1 is such a port. As a sender h1 is of no use, and with two ports that is not p1's fault.
 */
static void a_watchdog_that_drops_only_at_the_egress(UNUSED void **state)
{
	json_t *test = qualify("watchdog-timers", (struct fault){.to_switch = flip_class,
								 .from_switch = flip_class,
								 .setting = "fabric.hosts=2"});
	const json_t *port = json_object_get(json_object_get(test, "by_port"), "p1");

	assert_string_equal(weir_result_text(port, "verdict"), "pass");
	assert_in_range(json_integer_value(json_object_get(test, "trials")), 7, 21);
	assert_float_equal(measured(port, "detect_s"), 0.0525, 0.0026);
	json_decref(test);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(pauses_that_are_wrongly_obeyed_or_ignored),
		cmocka_unit_test(forwarded_pauses),
		cmocka_unit_test(malformed_pauses),
		cmocka_unit_test(a_pause_that_ignores_its_quanta),
		cmocka_unit_test(a_device_that_obeys_pauses_and_sends_none),
		cmocka_unit_test(a_device_that_lets_its_pauses_run_out),
		cmocka_unit_test(a_watchdog_that_drops_only_at_the_egress),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
