/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text_file.h"

#define BYTES(text) text, sizeof(text) - 1

static int read_bytes(const char *bytes, size_t length, char **text, struct weir_error *err)
{
	FILE *in = tmpfile();

	assert_int_equal(fwrite(bytes, 1, length, in), length);
	rewind(in);

	const int rc = weir_text_read_log(in, 1 << 20, text, err);

	fclose(in);
	return rc;
}

static void text_is_read_as_people_save_it(void **state UNUSED)
{
	static const struct {
		const char *saved;
		size_t saved_bytes;
		const char *text;
	} cases[] = {
		{BYTES("\ufeffk\u00a0=\r\nv\rw"), "k =\nv\nw"},
		{BYTES("\xff\xfek\0\r\0\n\0\xe9\0"), "k\n\u00e9"},
		{BYTES("\xfe\xff\0k\xd8\x3d\xde\x00"), "k\U0001f600"},
		/* Logs that were cut off: in the middle of a character, and by a crash. */
		{BYTES("\xff\xfek\0v"), "k"},
		{BYTES("\xff\xfek\0\0\0\0\0"), "k"},
		{BYTES("\xff\xfe"), ""},
		{BYTES(""), ""},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		struct weir_error err;
		char *text;

		assert_int_equal(read_bytes(cases[i].saved, cases[i].saved_bytes, &text, &err), 0);
		assert_string_equal(text, cases[i].text);
		free(text);
	}
}

static void half_a_surrogate_pair_is_refused(void **state UNUSED)
{
	struct weir_error err;
	char *text;

	assert_int_equal(read_bytes(BYTES("\xfe\xff\xd8\x3d\0k"), &text, &err), -EINVAL);
	assert_string_equal(err.text, "it starts as UTF-16, but is not");
	free(text);
}

static void a_file_may_be_as_large_as_its_limit(void **state UNUSED)
{
	static char bytes[(1 << 20) + 1];

	memset(bytes, 'a', sizeof(bytes));
	for (size_t over = 0; over <= 1; over++) {
		FILE *in = fmemopen(bytes, (1 << 20) + over, "r");
		struct weir_error err;
		char *text;

		assert_int_equal(weir_text_read_log(in, 1 << 20, &text, &err), over ? -EFBIG : 0);
		if (over)
			assert_string_equal(err.text, "it is larger than 1 MiB");
		else
			assert_int_equal(strlen(text), 1 << 20);
		free(text);
		fclose(in);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_is_read_as_people_save_it),
		cmocka_unit_test(half_a_surrogate_pair_is_refused),
		cmocka_unit_test(a_file_may_be_as_large_as_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
