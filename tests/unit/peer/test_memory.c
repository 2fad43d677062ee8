/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/rng.h"
#include "peer/memory.h"

#define PMTU 256
#define LENGTH 517 /* two frames, and one too short for a stamp */

static const struct weir_peer_create sink_qp = {
	.receives = true, .places = 2, .longest_bytes = LENGTH, .messages = 9};

static uint64_t errors(const uint8_t *sink, uint64_t message, bool stamped)
{
	const struct weir_peer_run run = {message, 1, LENGTH, stamped};
	struct weir_peer_checked checked = {0};

	assert_true(weir_peer_check_sink(sink, &sink_qp, PMTU, &run, &checked));
	assert_int_equal(checked.bytes, LENGTH);
	return checked.errors;
}

static void every_byte_of_the_pattern_is_checked(void **state UNUSED)
{
	uint8_t sink[2048];
	uint8_t *place = sink + weir_peer_sink_layout(&sink_qp).stride_bytes;

	memset(sink, WEIR_POISON, sizeof(sink));
	assert_int_equal(errors(sink, 3, false), 3);
	weir_pattern_write(place, weir_pattern_offset(3), LENGTH);
	assert_int_equal(errors(sink, 3, false), 0);
	assert_int_equal(errors(sink, 5, false), 3);
	for (size_t i = 0; i < LENGTH; i++) {
		place[i] ^= 1;
		assert_int_equal(errors(sink, 3, false), 1);
		place[i] ^= 1;
	}
}

static void weirs_data_must_replace_the_poison(void **state UNUSED)
{
	uint8_t sink[2048];

	memset(sink, WEIR_POISON, sizeof(sink));
	assert_int_equal(errors(sink, 0, true), 3);
	memset(sink, 0, LENGTH);
	weir_put64(sink, 123456789);
	assert_int_equal(errors(sink, 0, true), 0);
	for (size_t i = 0; i < LENGTH; i++) {
		const bool in_stamp = i % PMTU < WEIR_STAMP_BYTES && i < 2 * PMTU;

		sink[i] ^= 1;
		assert_int_equal(errors(sink, 0, true), !in_stamp);
		sink[i] ^= 1;
	}
	memset(sink + PMTU, WEIR_POISON, WEIR_STAMP_BYTES);
	assert_int_equal(errors(sink, 0, true), 1);
}

static void a_check_stays_within_the_sink(void **state UNUSED)
{
	static const struct weir_peer_run runs[] = {
		{0, 1, LENGTH + 1, 0}, {0, 3, 1, 0}, {8, 2, 1, 0}, {UINT64_MAX, 2, 1, 0}};
	struct weir_peer_checked checked = {0};

	for (size_t i = 0; i < sizeof(runs) / sizeof(*runs); i++)
		assert_false(weir_peer_check_sink(NULL, &sink_qp, PMTU, &runs[i], &checked));
}

static void shares_fit_whenever_one_place_each_does(void **state UNUSED)
{
	struct weir_rng rng = {1};

	for (unsigned int round = 0; round < 2000; round++) {
		const uint64_t room_bytes = weir_rng_next(&rng) >> (30 + round % 20);
		struct weir_peer_create qps[5];
		uint64_t least_bytes = 0;

		for (size_t i = 0; i < 5; i++) {
			qps[i] = (struct weir_peer_create){.receives = i > 0, .places = 1};
			qps[i].longest_bytes = weir_rng_next(&rng) >> (34 + round % 30);
			qps[i].messages = 1 + (weir_rng_next(&rng) >> (44 + round % 19));
			least_bytes += weir_peer_sink_bytes(&qps[i]);
		}
		assert_int_equal(weir_peer_share_memory(qps, 5, room_bytes) <= room_bytes,
				 least_bytes <= room_bytes);
		for (size_t i = 1; i < 5; i++) {
			const struct weir_region layout = weir_peer_sink_layout(&qps[i]);
			const uint64_t message = weir_rng_next(&rng) % qps[i].messages;

			assert_true(weir_region_offset(&layout, message) + qps[i].longest_bytes <=
				    weir_peer_sink_bytes(&qps[i]));
			assert_true(weir_peer_sink_bytes(&qps[i]) <= WEIR_PEER_MAX_REGION_BYTES);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_byte_of_the_pattern_is_checked),
		cmocka_unit_test(weirs_data_must_replace_the_poison),
		cmocka_unit_test(a_check_stays_within_the_sink),
		cmocka_unit_test(shares_fit_whenever_one_place_each_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
