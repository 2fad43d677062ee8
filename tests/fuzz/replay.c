/* SPDX-License-Identifier: BSD-3-Clause */
/* A target as an ordinary test: its seeds, and its files in tests/fuzz/regressions. */
#include "../unit/support/unit.h"

#include <glob.h>

#include <sys/socket.h>

#include "fuzz.h"

#define MAX_INPUTS 256

struct inputs {
	uint8_t *at[MAX_INPUTS];
	size_t sizes[MAX_INPUTS];
	unsigned int count;
};

static struct inputs seeds, regressions;

static void keep(struct inputs *inputs, struct bytes input)
{
	CHECK(inputs->count < MAX_INPUTS);
	inputs->at[inputs->count] = exact_copy(input);
	inputs->sizes[inputs->count++] = input.size;
}

static void keep_seed(struct bytes seed)
{
	keep(&seeds, seed);
}

static void read_regressions(const char *name)
{
	char *pattern;
	glob_t found = {0};

	CHECK(asprintf(&pattern, SOURCE_ROOT "/tests/fuzz/regressions/%s-*", name) > 0);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0, size; i < found.gl_pathc; i++) {
		char *text = read_whole(found.gl_pathv[i], &size);

		keep(&regressions, (struct bytes){(const uint8_t *)text, size});
		free(text);
	}
	globfree(&found);
	free(pattern);
}

static void test_seeds_get_deep(void **state UNUSED)
{
	assert_true(seeds.count > 0);
	for (unsigned int i = 0; i < seeds.count; i++) {
		if (!target.run((struct bytes){seeds.at[i], seeds.sizes[i]}))
			fail_msg("seed %u was refused; WEIR_FUZZ_VERBOSE=1 shows why", i);
	}
}

/* The target's own checks, and the sanitizers, judge these. */
static void test_bad_inputs_do_no_harm(void **state UNUSED)
{
	assert_false(target.run((struct bytes){(const uint8_t *)"", 0}));
	for (unsigned int i = 0; i < seeds.count; i++)
		target.run((struct bytes){seeds.at[i], seeds.sizes[i] / 2});
	for (unsigned int i = 0; i < regressions.count; i++)
		target.run((struct bytes){regressions.at[i], regressions.sizes[i]});
}

static void test_it_is_confined(void **state UNUSED)
{
	assert_null(fopen(SOURCE_ROOT "/README.md", "re"));
	assert_int_equal(errno, EACCES);
	assert_int_equal(socket(AF_UNIX, SOCK_DGRAM, 0), -1);
	assert_int_equal(errno, EACCES);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_it_is_confined),
		cmocka_unit_test(test_seeds_get_deep),
		cmocka_unit_test(test_bad_inputs_do_no_harm),
	};

	CHECK(argc == 2);
	read_regressions(argv[1]);
	fuzz_start(keep_seed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
