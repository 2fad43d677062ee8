/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/text_file.h"

#define BYTES(text) text, sizeof(text) - 1

static void secrets_are_tidied_in_place(void **state UNUSED)
{
	static const struct {
		const char *saved;
		size_t saved_bytes;
		const char *tidy;
		size_t tidy_bytes;
	} cases[] = {
		{BYTES("\ufeffk\u00a0=\r\nv\rw"), BYTES("k =\nv\nw")},
		{BYTES("\xff\xfek\0\r\0\n\0"), BYTES("k\n")},
		{BYTES("\xfe\xff\0k\0v"), BYTES("kv")},
		/* A token of random bytes that only begins as UTF-16 does. */
		{BYTES("\xff\xfek\x01\0\xc2"), BYTES("\xff\xfek\x01\0\xc2")},
		{BYTES(""), BYTES("")},
	};

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		char text[32];

		memcpy(text, cases[i].saved, cases[i].saved_bytes);
		assert_int_equal(weir_text_tidy(text, cases[i].saved_bytes), cases[i].tidy_bytes);
		assert_memory_equal(text, cases[i].tidy, cases[i].tidy_bytes);
	}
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
		cmocka_unit_test(secrets_are_tidied_in_place),
		cmocka_unit_test(a_file_may_be_as_large_as_its_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
