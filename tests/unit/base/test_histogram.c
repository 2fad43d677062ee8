/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>

#include "base/histogram.h"
#include "base/rng.h"

#define VALUES 10000

static int compare(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void merged_halves_agree_with_a_sorted_list(void **state UNUSED)
{
	struct weir_rng rng = weir_rng_seed(1, WEIR_RNG_TEST, 0);
	struct weir_histogram half[2] = {0}, all = {0};
	uint64_t values[VALUES];
	unsigned __int128 sum = 0;

	for (unsigned int i = 0; i < VALUES; i++) {
		uint64_t bits = weir_rng_next(&rng);

		values[i] = bits >> weir_rng_below(&rng, 64);
		sum += values[i];
		weir_histogram_add(&half[i % 2], values[i]);
	}
	weir_histogram_merge(&all, &half[0]);
	weir_histogram_merge(&all, &half[1]);
	qsort(values, VALUES, sizeof(values[0]), compare);
	assert_int_equal(all.count, VALUES);
	assert_int_equal(weir_histogram_min(&all), values[0]);
	assert_int_equal(all.max, values[VALUES - 1]);
	assert_int_equal(weir_histogram_mean(&all), sum / VALUES);
	for (unsigned int rank = 1; rank <= VALUES; rank++) {
		uint64_t exact = values[rank - 1];
		uint64_t found = weir_histogram_quantile(&all, rank * (1000000 / VALUES));

		assert_true(found >= exact && found - exact <= exact / 128);
	}
}

static void the_extremes_are_exact(void **state UNUSED)
{
	struct weir_histogram histogram = {0}, empty = {0};

	weir_histogram_add(&histogram, 1000001);
	weir_histogram_merge(&histogram, &empty);
	assert_int_equal(weir_histogram_min(&histogram), 1000001);
	assert_int_equal(weir_histogram_quantile(&histogram, 0), 1000001);
	weir_histogram_add(&histogram, 0);
	weir_histogram_add(&histogram, UINT64_MAX);
	assert_int_equal(weir_histogram_min(&histogram), 0);
	assert_int_equal(weir_histogram_quantile(&histogram, 0), 0);
	assert_int_equal(weir_histogram_quantile(&histogram, 1000000), UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merged_halves_agree_with_a_sorted_list),
		cmocka_unit_test(the_extremes_are_exact),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
