/* SPDX-License-Identifier: BSD-3-Clause */
/* The ring of the recent past, held to the series of a run that keeps none. */
#include "support/unit.h"

#include "reader/loader.h"
#include "sim/sim.h"

/* Its intervals are then 16 us. They wrap by the end, when the series' own are 32 us. */
#define SLOWDOWN 31250
#define END_PS (6 * WEIR_MS)

static const struct weir_spec_source source = {
	.lab_text = "format = 1; fabric = { topology = \"star\"; hosts = 3; };"
		    "classes = { roce = { priority = 3; dscp = 26; lossless = true; }; };",
	.profile_text = "format = 1; jobs = { j = { pattern = \"incast\"; from = \"all\";"
			"                           to = \"h0\"; size = \"1GB\"; }; };",
};

static void run(struct weir_sim *sim, const struct weir_spec *spec,
		const struct weir_run_options *options)
{
	struct weir_error err;

	if (weir_sim_create(sim, spec, options, &err) != 0)
		fail_msg("%s", err.text);
	weir_sim_advance(sim, END_PS, UINT64_MAX);
}

static void the_ring_wraps_and_agrees_with_the_series(UNUSED void **state)
{
	const struct weir_run_options plain = {.duration_ps = WEIR_NEVER};
	const struct weir_run_options watched = {
		.duration_ps = WEIR_NEVER, .slowdown = SLOWDOWN, .serves_metrics = true};
	struct weir_sim without, with;
	struct weir_spec spec;
	struct weir_error err;
	uint64_t peak_bytes = 0;

	if (weir_spec_load(&spec, &source, &err) != 0)
		fail_msg("%s", err.text);
	run(&without, &spec, &plain);
	run(&with, &spec, &watched);

	const struct weir_series_part *whole = without.network.run.series.parts;
	const struct weir_series_part *ring = with.network.run.series.recent;
	const uint32_t capacity = with.network.run.series.capacity;

	assert_null(without.network.run.series.recent);
	assert_memory_equal(with.network.run.series.parts->samples, whole->samples,
			    sizeof(*whole->samples) * whole->count * whole->column_count);
	assert_int_equal(whole->interval_ps, 2 * ring->interval_ps);
	assert_true(ring->count > capacity);
	for (uint32_t t = (ring->count - capacity + 1) / 2; t < whole->count; t++) {
		for (uint32_t i = 0; i < whole->column_count; i++) {
			struct weir_sample sum = *weir_series_at(ring, 2 * t % capacity, i);

			weir_sample_add(&sum, weir_series_at(ring, (2 * t + 1) % capacity, i));
			assert_memory_equal(&sum, weir_series_at(whole, t, i), sizeof(sum));
			peak_bytes = RTE_MAX(peak_bytes, sum.peak_queue_bytes);
		}
	}
	assert_true(peak_bytes > 0);
	weir_sim_destroy(&with);
	weir_sim_destroy(&without);
	weir_spec_free(&spec);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_ring_wraps_and_agrees_with_the_series),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
