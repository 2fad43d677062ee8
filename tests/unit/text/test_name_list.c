/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>

#include "text/name_list.h"

static void assert_written(const char *names_json, const char *expected)
{
	json_t *names = json_loads(names_json, 0, NULL);
	char *text = weir_names_text(names);

	assert_string_equal(text, expected);
	free(text);
	json_decref(names);
}

static void three_or_more_that_count_up_become_a_range(void **state UNUSED)
{
	assert_written("[\"p0\", \"p1\", \"p3\", \"p8\", \"p9\", \"p10\"]", "p0, p1, p3, p8-p10");
}

static void other_names_are_listed(void **state UNUSED)
{
	assert_written("[]", "");
	assert_written("[\"west\", \"east\", \"a1\", \"b2\", \"b3\"]", "west, east, a1, b2, b3");
	assert_written("[\"Ethernet0\", \"Ethernet4\", \"Ethernet8\"]",
		       "Ethernet0, Ethernet4, Ethernet8");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(three_or_more_that_count_up_become_a_range),
		cmocka_unit_test(other_names_are_listed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
