/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "peer/counters.h"

static const struct {
	const char *name, *first, *last;
	int64_t change;
} files[] = {
	{"active_qps", "9\n", "4\n", -5},
	{"out_of_sequence", "4294967290\n", "3\n", 9},
	{"rx_bytes", "5000000000\n", "15000000000\n", 10000000000},
	/* No counters. */
	{"lifespan", "0\n", "0\n", 0},
	{"odd.name", "1\n", "2\n", 0},
	{"state", "N/A\n", "N/A\n", 0},
};

static void changes_allow_for_wraps_and_levels(void **state UNUSED)
{
	static struct weir_nic_counters counters = {.folder = "/tmp/weir-counters-XXXXXX"};
	const size_t count = sizeof(files) / sizeof(*files);
	struct weir_peer_counter counter;

	weir_nic_counters_begin(&counters);
	assert_int_equal(counters.count, 0);
	assert_int_equal(chdir(mkdtemp(counters.folder)), 0);
	for (size_t i = 0; i < 2 * count; i++) {
		FILE *file = fopen(files[i % count].name, "w");

		fputs(i < count ? files[i].first : files[i - count].last, file);
		fclose(file);
		if (i == count - 1)
			weir_nic_counters_begin(&counters);
	}
	assert_int_equal(counters.count, 3);
	for (uint32_t i = 0; i < counters.count; i++) {
		assert_true(weir_nic_counters_read(&counters, i, &counter));
		assert_string_equal(counter.name, files[i].name);
		assert_int_equal(counter.change, files[i].change);
	}
	for (size_t i = 0; i < count; i++)
		unlink(files[i].name);
	assert_false(weir_nic_counters_read(&counters, 0, &counter));
	assert_int_equal(chdir("/") ?: rmdir(counters.folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(changes_allow_for_wraps_and_levels)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
