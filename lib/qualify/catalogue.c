/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/catalogue.h"

#include "base/nearest.h"

const struct weir_test_group weir_test_groups[] = {
	{"pfc", weir_pfc_tests},
	{"watchdog", weir_watchdog_tests},
	{"ecn", weir_ecn_tests},
	{"qos", weir_qos_tests},
	{"rfc2544", weir_rfc2544_tests},
	{"rfc8239", weir_rfc8239_tests},
	{"roce", weir_roce_tests},
	{"counters", weir_counters_tests},
	{"trimming", weir_trimming_tests},
	{"fabric", weir_fabric_tests},
	{"training", weir_training_tests},
	{"nic", weir_nic_tests},
	{0},
};

bool weir_test_answers_to(const struct weir_test_group *group, const struct weir_test *test,
			  const char *name)
{
	return strcmp(name, test->name) == 0 || strcmp(name, group->name) == 0 ||
	       strcmp(name, "all") == 0;
}

int weir_test_check_name(const char *name, struct weir_error *err)
{
	struct weir_nearest nearest = {.word = name};

	for (const struct weir_test_group *group = weir_test_groups; group->name != NULL; group++) {
		weir_nearest_offer(&nearest, group->name);
		for (const struct weir_test *test = group->tests; test->name != NULL; test++) {
			if (weir_test_answers_to(group, test, name))
				return 0;
			weir_nearest_offer(&nearest, test->name);
		}
	}
	return WEIR_FAIL(err, EINVAL,
			 "there is no test or group \"%.80s\"; the nearest is \"%s\", and --list "
			 "shows them all",
			 name, nearest.best);
}
