/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <string.h>

#include "base/macros.h"
#include "base/time.h"
#include "base/units.h"

typedef int parser(const char *text, uint64_t *value, struct weir_error *err);

static void spellings_give_exact_values(void **state UNUSED)
{
	static const struct {
		parser *parse;
		const char *text;
		uint64_t value;
	} cases[] = {
		{weir_parse_time, "0", 0},
		{weir_parse_time, "1.5us", 1500000},
		{weir_parse_time, " 1.5 \u00b5s ", 1500000},
		{weir_parse_time, ".001NS", 1},
		{weir_parse_time, "67\u00a0ms", 67000000000},
		{weir_parse_time, "2 min", 120 * WEIR_S},
		/* More digits than a double holds. */
		{weir_parse_time, "1000000.000000000001s", 1000000 * WEIR_S + 1},
		{weir_parse_size, "4200", 4200},
		{weir_parse_size, "64 bytes", 64},
		{weir_parse_size, "400KB", 400000},
		{weir_parse_size, "400kB", 400000},
		{weir_parse_size, "16mb", 16000000},
		{weir_parse_size, "32 MiB", 33554432},
		{weir_parse_size, "0.1KiB", 102},
		{weir_parse_size, "2TIB", UINT64_C(2) << 40},
		{weir_parse_rate, "100G", 100000000000},
		{weir_parse_rate, "100Gbps", 100000000000},
		{weir_parse_rate, "100 Gbit/s", 100000000000},
		{weir_parse_rate, "100GBPS", 100000000000},
		{weir_parse_rate, "100GbE", 100000000000},
		{weir_parse_rate, "2.5g", 2500000000},
		{weir_parse_rate, "40 mb/s", 40000000},
		{weir_parse_rate, "9600bps", 9600},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		struct weir_error err;
		uint64_t value;

		if (cases[i].parse(cases[i].text, &value, &err) != 0)
			fail_msg("%s", err.text);
		assert_int_equal(value, cases[i].value);
	}
}

static void doubtful_text_is_refused_with_its_cause(void **state UNUSED)
{
	static const struct {
		parser *parse;
		const char *text, *cause;
	} cases[] = {
		{weir_parse_time, "", "number"},
		{weir_parse_time, ".", "number"},
		{weir_parse_time, "200", "no unit"},
		{weir_parse_time, "5m", "unknown"},
		{weir_parse_time, "-1us", "negative"},
		{weir_parse_time, "1,5us", "decimal point"},
		{weir_parse_time, "1.2.3s", "decimal point"},
		{weir_parse_time, "0.0001ns", "fraction"},
		{weir_parse_time, "214d", "too large"},
		{weir_parse_size, "4Mb", "bits or bytes"},
		{weir_parse_size, "64K", "1,024"},
		{weir_parse_size, "1 000 KB", "decimal point"},
		{weir_parse_size, "1.5", "fraction"},
		{weir_parse_size, "18446744073709551616", "digits"},
		{weir_parse_size, "1 megabyte and a little more", "unknown"},
		{weir_parse_rate, "100000", "no unit"},
		{weir_parse_rate, "12GB/s", "bits or bytes"},
		{weir_parse_rate, "12GBps", "bits or bytes"},
		{weir_parse_rate, "1Gibps", "unknown"},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		struct weir_error err;
		uint64_t value;

		assert_int_equal(cases[i].parse(cases[i].text, &value, &err), -EINVAL);
		if (strstr(err.text, cases[i].cause) == NULL ||
		    strstr(err.text, cases[i].text) == NULL)
			fail_msg("wanted \"%s\" in: %s", cases[i].cause, err.text);
	}
}

static void values_are_written_with_four_digits(void **state UNUSED)
{
	char text[WEIR_QUANTITY_BYTES];

	assert_string_equal(weir_format_time(0, text), "0 s");
	assert_string_equal(weir_format_time(0.00130649, text), "1.306 ms");
	assert_string_equal(weir_format_time(0.00099999, text), "1 ms");
	assert_string_equal(weir_format_time(-2e-6, text), "-2 us");
	assert_string_equal(weir_format_time(86400.4, text), "86400 s");
	assert_string_equal(weir_format_size(0, text), "0 B");
	assert_string_equal(weir_format_size(1022, text), "1.022 KB");
	assert_string_equal(weir_format_size(128e6, text), "128 MB");
	assert_string_equal(weir_format_size(32 << 20, text), "32 MiB");
	assert_string_equal(weir_format_size(1000 << 10, text), "1.024 MB");
	assert_string_equal(weir_format_rate(97.984e9, text), "97.98 Gb/s");
	assert_string_equal(weir_format_rate(1000, text), "1 kb/s");
}

static void what_is_written_reads_back(void **state UNUSED)
{
	for (uint64_t value = 1; value < UINT64_C(1) << 49; value = value * 3 + 1) {
		char text[WEIR_QUANTITY_BYTES];
		struct weir_error err;
		uint64_t ps, bytes, bps, slack = value / 2000;

		assert_int_equal(
			weir_parse_time(weir_format_time(weir_seconds(value), text), &ps, &err), 0);
		assert_int_equal(weir_parse_size(weir_format_size(value, text), &bytes, &err), 0);
		assert_int_equal(weir_parse_rate(weir_format_rate(value, text), &bps, &err), 0);
		assert_in_range(ps, value - slack, value + slack);
		assert_in_range(bytes, value - slack, value + slack);
		assert_in_range(bps, value - slack, value + slack);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spellings_give_exact_values),
		cmocka_unit_test(doubtful_text_is_refused_with_its_cause),
		cmocka_unit_test(values_are_written_with_four_digits),
		cmocka_unit_test(what_is_written_reads_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
