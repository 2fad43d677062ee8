/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>

#include "base/macros.h"
#include "text/escape.h"

static void assert_written(void (*put)(const char *, FILE *), const char *text, const char *wanted)
{
	char *written;
	size_t bytes;
	FILE *out = open_memstream(&written, &bytes);

	put(text, out);
	fclose(out);
	assert_string_equal(written, wanted);
	free(written);
}

static void terminals_and_markup_get_the_same_escapes(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"caf\u00e9 \U0001f600", "caf\u00e9 \U0001f600"},
		{"\033[2J\x7f\xc2\x9b", "\\x1b[2J\\x7f\\x9b"},
		/* A stray byte, an overlong form, a surrogate, and a character that is cut off. */
		{"\x9b", "\ufffd"},
		{"\xc0\xbc", "\ufffd\ufffd"},
		{"\xed\xa0\x80", "\ufffd\ufffd\ufffd"},
		{"x\xe2\x82", "x\ufffd\ufffd"},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		assert_written(weir_put_text, cases[i][0], cases[i][1]);
		assert_written(weir_put_text, cases[i][1], cases[i][1]);
		assert_written(weir_put_markup_text, cases[i][0], cases[i][1]);
	}
}

static void only_markup_has_references(void **state UNUSED)
{
	assert_written(weir_put_text, "<&\">\n", "<&\">\\x0a");
	assert_written(weir_put_markup_text, "<&\">\n\uffff", "&#60;&#38;&#34;&#62;&#10;\ufffd");
}

static void a_full_buffer_ends_in_a_whole_character(void **state UNUSED)
{
	char text[8] = "\n\u00e9\u00e9";

	weir_text_escape_in_place(text, sizeof(text));
	assert_string_equal(text, "\\x0a\u00e9");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(terminals_and_markup_get_the_same_escapes),
		cmocka_unit_test(only_markup_has_references),
		cmocka_unit_test(a_full_buffer_ends_in_a_whole_character),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
