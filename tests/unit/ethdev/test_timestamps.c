/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include "base/rng.h"
#include "ethdev/timestamps.h"

#define POLL_PS (200 * WEIR_NS)
#define STALL_PS (2 * WEIR_MS)

/* A NIC whose clock runs at 156.25 MHz and a bit, and a worker that polls it. */
struct bench {
	struct weir_stamps stamps;
	uint64_t origin_ticks;
	uint64_t now_ps;
};

static uint64_t ticks_at(const struct bench *b, uint64_t at_ps)
{
	return b->origin_ticks + (uint64_t)((double)at_ps / 6400.3);
}

/* A frame comes at some time in a gap between polls. Returns how far off its time is put. */
static uint64_t error_ps(struct bench *b, uint64_t gap_ps)
{
	b->now_ps += 50 * WEIR_US;
	b->stamps.empty_ps = b->now_ps;

	const uint64_t at_ps = b->now_ps + weir_mix64(b->now_ps) % gap_ps;

	b->now_ps += gap_ps;
	weir_stamps_update(&b->stamps, ticks_at(b, at_ps), b->now_ps);

	const uint64_t found_ps = weir_stamps_arrival_ps(&b->stamps, ticks_at(b, at_ps), b->now_ps);

	assert_in_range(found_ps, b->stamps.empty_ps, b->now_ps);
	return found_ps > at_ps ? found_ps - at_ps : at_ps - found_ps;
}

static void settle(struct bench *b)
{
	for (const uint64_t end_ps = b->now_ps + 50 * WEIR_MS; b->now_ps < end_ps;)
		error_ps(b, POLL_PS);
}

static void a_stall_is_taken_out_of_an_arrival(UNUSED void **state)
{
	struct bench b = {.origin_ticks = UINT64_C(1) << 60};

	for (int i = 0; i < 20; i++) {
		settle(&b);
		assert_in_range(error_ps(&b, STALL_PS), 0, 2 * POLL_PS);
	}
}

static void a_clock_that_is_set_is_fitted_again(UNUSED void **state)
{
	static const int64_t steps[] = {INT64_C(1) << 40, -(INT64_C(1) << 41), 1000000};
	struct bench b = {.origin_ticks = UINT64_C(1) << 50};

	settle(&b);
	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++) {
		b.origin_ticks += (uint64_t)steps[i];
		settle(&b);
		assert_in_range(error_ps(&b, STALL_PS), 0, 4 * POLL_PS);
	}
}

static void without_a_prompt_poll_the_worker_s_time_stands(UNUSED void **state)
{
	struct bench b = {0};

	for (int i = 0; i < 100; i++)
		error_ps(&b, STALL_PS);
	assert_int_equal(weir_stamps_arrival_ps(&b.stamps, 1, b.now_ps), b.now_ps);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stall_is_taken_out_of_an_arrival),
		cmocka_unit_test(a_clock_that_is_set_is_fitted_again),
		cmocka_unit_test(without_a_prompt_poll_the_worker_s_time_stands),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
