/* SPDX-License-Identifier: BSD-3-Clause */
/* Ways of marking that weir's switch does not have, played by its links. */
#include "support/unit.h"

#include "base/rng.h"
#include "qualify/qualify.h"
#include "reader/loader.h"
#include "result/value.h"
#include "wire/ip.h"

/* Those of the lab. */
#define KMIN_BYTES 80000.0
#define KMAX_BYTES 320000.0
#define PMAX 0.2
#define CELL_BYTES 256

enum quirk {
	MARKS_AT_ENQUEUE,
	MARKS_NOT_CAPABLE,
	DROPS_NOT_CAPABLE,
};

struct device {
	enum quirk quirk;
	const struct weir_lab *lab;
	struct weir_rng rng;
	int64_t depth_bytes;
};

static bool chooses(struct device *device)
{
	const double depth_bytes = (double)device->depth_bytes;
	const double draw = (double)(weir_rng_next(&device->rng) >> 11) * 0x1p-53;

	return depth_bytes > KMAX_BYTES ||
	       draw < PMAX * (depth_bytes - KMIN_BYTES) / (KMAX_BYTES - KMIN_BYTES);
}

static bool filter(void *context, uint32_t port, struct rte_mbuf *frame, UNUSED uint64_t now_ps)
{
	struct device *device = context;
	const bool leaves =
		device->lab->nodes[device->lab->ports[port].node].kind == WEIR_NODE_SWITCH;
	const int64_t charge_bytes =
		(weir_frame_bytes(frame) + CELL_BYTES - 1L) / CELL_BYTES * CELL_BYTES;
	uint8_t *data = weir_frame_data(frame), *ip = data + WEIR_ETHER_BYTES;

	if (weir_get16(data + WEIR_ETHER_TYPE_AT) != WEIR_ETHER_IPV4)
		return true;

	const bool capable = (weir_ip_traffic_class(ip) & WEIR_ECN_MASK) != WEIR_ECN_NOT_ECT;
	const bool chosen = !leaves && chooses(device);

	if (chosen && !capable && device->quirk == DROPS_NOT_CAPABLE)
		return false;
	if (chosen && (capable || device->quirk == MARKS_NOT_CAPABLE))
		weir_ip_mark(ip);
	device->depth_bytes += leaves ? -charge_bytes : charge_bytes;
	return true;
}

/* The switch itself marks nothing. Returns the test's entry in the result. */
static json_t *qualify(const char *name, enum quirk quirk, bool lossless)
{
	const char *const overrides[] = {lossless ? "classes.roce.lossless=true"
						  : "classes.roce.lossless=false",
					 "classes.roce.ecn.enabled=false"};
	const struct weir_spec_source source = {.lab_path = SOURCE_ROOT "/config/qualify-1g.cfg",
						.overrides = overrides,
						.override_count = 1};
	const struct weir_spec_source faulty = {
		.lab_path = source.lab_path, .overrides = overrides, .override_count = 2};
	struct weir_spec spec, actual;
	struct device device = {.quirk = quirk, .lab = &spec.lab};
	const struct weir_run_options run = {.seed = 1, .duration_ps = WEIR_NEVER, .slowdown = 1};
	const struct weir_qualify_options options = {
		.testbed = {.run = &run,
			    .actual = &actual.lab,
			    .filter = filter,
			    .filter_context = &device},
		.names = &name,
		.name_count = 1,
	};
	struct weir_error err;
	json_t *result;

	assert_int_equal(weir_spec_load(&spec, &source, &err), 0);
	assert_int_equal(weir_spec_load(&actual, &faulty, &err), 0);
	assert_int_equal(weir_qualify(&spec, &options, &result, &err), 0);

	json_t *test = json_incref(json_object_get(json_object_get(result, "tests"), name));

	json_decref(result);
	weir_spec_free(&actual);
	weir_spec_free(&spec);
	return test;
}

static double measured(const json_t *test, const char *key)
{
	return json_number_value(json_object_get(json_object_get(test, "measured"), key));
}

static void assert_fitted_at_enqueue(bool lossless)
{
	json_t *test = qualify("ecn-curve", MARKS_AT_ENQUEUE, lossless);

	assert_string_equal(weir_result_text(test, "verdict"), "pass");
	assert_string_equal(weir_result_text(test, "marks_at"), "enqueue");
	assert_float_equal(measured(test, "kmin_bytes"), KMIN_BYTES, 0.05 * KMIN_BYTES);
	assert_float_equal(measured(test, "kmax_bytes"), KMAX_BYTES, 2 * CELL_BYTES);
	assert_float_equal(measured(test, "pmax"), PMAX, 0.1 * PMAX);
	json_decref(test);
}

static void marking_at_enqueue_is_recognised_and_fitted(UNUSED void **state)
{
	assert_fitted_at_enqueue(true);
	assert_fitted_at_enqueue(false);
}

static void assert_fails(enum quirk quirk, bool lossless, const char *key)
{
	json_t *test = qualify("ecn-not-capable", quirk, lossless);

	assert_string_equal(weir_result_text(test, "verdict"), "fail");
	assert_int_equal(
		json_array_size(json_object_get(
			json_object_get(json_object_get(test, "by_port"), "p0"), "reasons")),
		1);
	assert_true(measured(test, key) > 0);
	json_decref(test);
}

static void frames_that_are_not_capable_must_be_left_alone(UNUSED void **state)
{
	assert_fails(MARKS_NOT_CAPABLE, true, "ecn_marked_frames");
	assert_fails(MARKS_NOT_CAPABLE, false, "ecn_marked_frames");
	assert_fails(DROPS_NOT_CAPABLE, true, "lost_frames");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(marking_at_enqueue_is_recognised_and_fitted),
		cmocka_unit_test(frames_that_are_not_capable_must_be_left_alone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
