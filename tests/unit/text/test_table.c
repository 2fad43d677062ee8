/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>

#include "base/macros.h"
#include "text/table.h"

static void assert_table(const char *const *cells, size_t count, const char *expected)
{
	static const char *const titles[] = {"name", ">n", "note"};
	struct weir_table table = WEIR_TABLE(titles);
	char *text;
	size_t bytes;
	FILE *out = open_memstream(&text, &bytes);

	for (size_t i = 0; i < count; i++)
		weir_table_add(&table, "%s", cells[i]);
	weir_table_finish(&table, out);
	fclose(out);
	assert_string_equal(text, expected);
	free(text);
}

static void columns_align_by_characters(void **state UNUSED)
{
	static const char *const cells[] = {"größer", "1", "x", "b", "1000", ""};

	assert_table(cells, WEIR_DIM(cells),
		     "name       n  note\n"
		     "größer     1  x\n"
		     "b       1000\n\n");
}

static void empty_columns_and_tables_are_left_out(void **state UNUSED)
{
	static const char *const cells[] = {"a", "", "x", "b"};

	assert_table(cells, WEIR_DIM(cells), "name  note\na     x\nb\n\n");
	assert_table(cells, 0, "");
}

static void control_characters_do_not_reach_the_terminal(void **state UNUSED)
{
	static const char *const cells[] = {"\033[2J\n\xc2\x9b", "1"};

	assert_table(cells, WEIR_DIM(cells), "name             n\n\\x1b[2J\\x0a\\x9b  1\n\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(columns_align_by_characters),
		cmocka_unit_test(empty_columns_and_tables_are_left_out),
		cmocka_unit_test(control_characters_do_not_reach_the_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
