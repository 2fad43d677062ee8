/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <glib.h>

#include "tune/key.h"

/* `expected` has the values at the positions 0, 1/4, 1/2, 3/4 and 1. */
static void assert_values(const char *given, const char *expected)
{
	g_autoptr(GString) found = g_string_new("");
	struct weir_tune_keys keys = {0};
	struct weir_error err;

	assert_int_equal(weir_tune_keys_add(&keys, "key", given, &err), 0);
	for (int i = 0; i <= 4; i++) {
		const double position = weir_tune_key_snap(&keys.at[0], i / 4.0);
		json_auto_t *value = weir_tune_key_value(&keys.at[0], position);

		g_string_append_printf(found, "%s%s", i > 0 ? " " : "", json_string_value(value));
	}
	assert_string_equal(found->str, expected);
	weir_tune_keys_free(&keys);
}

static void values_are_short_and_in_the_users_units(void **state UNUSED)
{
	assert_values("100KB..500KB", "100KB 200KB 300KB 400KB 500KB");
	assert_values("1MB..2MB", "1MB 1.25MB 1.5MB 1.75MB 2MB");
	assert_values("0..1 ms", "0ms 0.25ms 0.5ms 0.75ms 1ms");
	assert_values("1000B..9KB", "1KB 3KB 5KB 7KB 9KB");
	assert_values("512KiB..1MiB", "512KiB 640KiB 768KiB 896KiB 1024KiB");
	assert_values("1026..4094", "1026 1790 2560 3330 4094");
}

static void a_wide_range_is_even_in_the_logarithm(void **state UNUSED)
{
	assert_values("1us..10ms", "1us 10us 100us 1ms 10ms");
	assert_values("5M..5G", "5M 28M 158M 889M 5G");
	assert_values("1%..100%", "1% 3% 10% 32% 100%");
	assert_values("1e-12..1e-4", "1e-12 1e-10 1e-08 1e-06 0.0001");
}

static void plain_numbers_are_whole_unless_written_otherwise(void **state UNUSED)
{
	assert_values("1..4", "1 2 2 3 4");
	assert_values("1.0..4", "1 1.75 2.5 3.25 4");
	assert_values("0..1", "0 0.25 0.5 0.75 1");
	assert_values("1/4..5/4", "0.25 0.5 0.75 1 1.25");
	assert_values("-2..2", "-2 -1 0 1 2");
}

static void steps_and_choices_are_kept_to(void **state UNUSED)
{
	assert_values("1024..5500..1024", "1024 2048 3072 4096 5120");
	assert_values("1MB..2MB..250KB", "1MB 1.25MB 1.5MB 1.75MB 2MB");
	assert_values("[1,2],\"a,b\",../c", "[1,2] [1,2] \"a,b\" ../c ../c");
}

static void only_numbers_in_order_are_neighbours(void **state UNUSED)
{
	struct weir_tune_keys keys = {0};
	struct weir_error err;

	assert_int_equal(weir_tune_keys_add(&keys, "a", "1/8,1/4,1", &err), 0);
	assert_int_equal(weir_tune_keys_add(&keys, "b", "2MB,900KB,1KiB", &err), 0);
	assert_int_equal(weir_tune_keys_add(&keys, "c", "1,3,2", &err), 0);
	assert_int_equal(weir_tune_keys_add(&keys, "d", "1,2,auto", &err), 0);
	for (unsigned int i = 0; i < keys.count; i++)
		assert_int_equal(keys.at[i].is_ordered, i < 2);
	weir_tune_keys_free(&keys);
}

static void what_is_no_range_is_refused(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"1KB..2ms", "units of one kind"},
		{"0.1..20%", "units of one kind"},
		{"1..", "is not a number"},
		{"1Kb..2Kb..x", "is not a number"},
		{"1/0..2", "is not a number"},
		{"1..1e99", "is not a number"},
		{"1..2..3..4", "is not LOW..HIGH"},
		{"0...5", "is not LOW..HIGH"},
		{"2..2", "must rise"},
		{"1..2..0", "step"},
		{"1..2..3", "step"},
		{"1,2,1", "twice"},
		{"a, b ,b", "\"b\" is listed twice"},
		{"1,,2", "empty"},
	};
	struct weir_tune_keys keys = {0};
	struct weir_error err;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		assert_int_equal(weir_tune_keys_add(&keys, "key", cases[i][0], &err), -EINVAL);
		assert_non_null(strstr(err.text, cases[i][1]));
	}
	assert_int_equal(keys.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(values_are_short_and_in_the_users_units),
		cmocka_unit_test(a_wide_range_is_even_in_the_logarithm),
		cmocka_unit_test(plain_numbers_are_whole_unless_written_otherwise),
		cmocka_unit_test(steps_and_choices_are_kept_to),
		cmocka_unit_test(only_numbers_in_order_are_neighbours),
		cmocka_unit_test(what_is_no_range_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
