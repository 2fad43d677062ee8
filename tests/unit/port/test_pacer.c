/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/macros.h"
#include "base/rng.h"
#include "port/pacer.h"

/* How far the pacer is from the true time after many frames of any size, and for how many bytes. */
static uint64_t error_ps(uint64_t rate_bps, uint64_t *bytes)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);
	struct weir_pacer pacer = {0};

	weir_pacer_set_rate(&pacer, rate_bps);
	*bytes = 0;
	for (int i = 0; i < 100000; i++) {
		uint32_t wire_bytes =
			weir_wire_bytes(weir_rng_below(&rng, WEIR_MAX_FRAME_BYTES + 1));

		weir_pacer_charge(&pacer, wire_bytes);
		*bytes += wire_bytes;
	}

	uint64_t true_ps = weir_bytes_to_ps(*bytes, rate_bps);

	return pacer.free_ps > true_ps ? pacer.free_ps - true_ps : true_ps - pacer.free_ps;
}

static void counts_the_overhead_and_pads_runts(void **state UNUSED)
{
	assert_int_equal(weir_wire_bytes(42), 84);
	assert_int_equal(weir_wire_bytes(60), 84);
	assert_int_equal(weir_wire_bytes(1514), 1538);
}

static void ethernet_rates_are_exact(void **state UNUSED)
{
	const uint64_t mbps[] = {10,	100,	1000,	2500,	10000,	 25000,
				 40000, 100000, 400000, 800000, 1600000, 3200000};
	uint64_t bytes;

	assert_int_equal(error_ps(WEIR_PACER_MIN_BPS, &bytes), 0);
	for (size_t i = 0; i < WEIR_DIM(mbps); i++)
		assert_int_equal(error_ps(mbps[i] * 1000000, &bytes), 0);
}

/* Only a byte's time is rounded, to 2^-16 ps. That is 3 ppm at the highest rate. */
static void awkward_rates_do_not_drift(void **state UNUSED)
{
	const uint64_t rates_bps[] = {1001,	   999983,	 7000000001,
				      56000000000, 103125000000, 3199999999999};

	for (size_t i = 0; i < WEIR_DIM(rates_bps); i++) {
		uint64_t bytes;
		uint64_t off_ps = error_ps(rates_bps[i], &bytes);

		assert_in_range(off_ps, 0, (bytes >> 17) + 1);
	}
}

static void catching_up_is_limited(void **state UNUSED)
{
	struct weir_pacer pacer = {0};
	unsigned int burst = 0;

	weir_pacer_set_rate(&pacer, 10000000000);
	weir_pacer_charge(&pacer, 1250);
	assert_false(weir_pacer_allows(&pacer, WEIR_US - 1));
	assert_true(weir_pacer_allows(&pacer, WEIR_US));
	assert_int_equal(weir_pacer_limit_credit(&pacer, 21 * WEIR_US, 20 * WEIR_US), 0);
	assert_int_equal(weir_pacer_limit_credit(&pacer, 100 * WEIR_US, 20 * WEIR_US),
			 79 * WEIR_US);
	for (; weir_pacer_allows(&pacer, 100 * WEIR_US); burst++)
		weir_pacer_charge(&pacer, 1250);
	assert_int_equal(burst, 21);
	assert_int_equal(weir_pacer_limit_credit(&pacer, 100 * WEIR_US, 0), 0);
	assert_int_equal(pacer.free_ps, 101 * WEIR_US);
}

static void a_burst_is_charged_as_its_frames_are(void **state UNUSED)
{
	static const uint64_t rates_bps[] = {WEIR_PACER_MIN_BPS, 56000000000, 3199999999999};

	for (size_t i = 0; i < WEIR_DIM(rates_bps); i++) {
		struct weir_pacer burst = {0};

		weir_pacer_set_rate(&burst, rates_bps[i]);
		for (unsigned int max = 0; max <= 32; max++) {
			struct weir_pacer single = burst;
			unsigned int count = 0;

			/* Now is just before, or just when, the twentieth frame may start. */
			for (unsigned int n = 0; n < 19; n++)
				weir_pacer_charge(&single, 9001);

			const uint64_t now_ps = single.free_ps - max % 2;

			for (single = burst; count < max && weir_pacer_allows(&single, now_ps);
			     count++)
				weir_pacer_charge(&single, 9001);
			assert_int_equal(weir_pacer_take(&burst, 9001, max, now_ps), count);
			assert_memory_equal(&burst, &single, sizeof(burst));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(counts_the_overhead_and_pads_runts),
		cmocka_unit_test(ethernet_rates_are_exact),
		cmocka_unit_test(awkward_rates_do_not_drift),
		cmocka_unit_test(catching_up_is_limited),
		cmocka_unit_test(a_burst_is_charged_as_its_frames_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
