/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/loader.h"
#include "support/load.h"

#include <glob.h>

/* Loads each file that matches: as a lab, or as a profile on `lab` if that is given. */
static void load_each(const char *pattern, const char *lab)
{
	glob_t found;

	assert_int_equal(glob(pattern, 0, NULL, &found), 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const struct weir_spec_source source = {
			.lab_path = lab != NULL ? lab : found.gl_pathv[i],
			.profile_path = lab != NULL ? found.gl_pathv[i] : NULL,
		};
		struct weir_spec spec;
		struct weir_error err;

		if (weir_spec_load(&spec, &source, &err) != 0)
			fail_msg("%s", err.text);
		weir_spec_free(&spec);
	}
	globfree(&found);
}

static void every_lab_loads(void **state UNUSED)
{
	load_each(SOURCE_ROOT "/config/*.cfg", NULL);
}

static void every_profile_suits_the_stars(void **state UNUSED)
{
	load_each(SOURCE_ROOT "/traffic-profiles/*.cfg", SOURCE_ROOT "/config/star.cfg");
	load_each(SOURCE_ROOT "/traffic-profiles/*.cfg", SOURCE_ROOT "/config/lossy.cfg");
	load_each(SOURCE_ROOT "/traffic-profiles/*.cfg", SOURCE_ROOT "/config/ipv6-vlan.cfg");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_lab_loads),
		cmocka_unit_test(every_profile_suits_the_stars),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
