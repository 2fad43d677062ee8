/* SPDX-License-Identifier: BSD-3-Clause */
/* All tests, by group. */
#pragma once

#include "qualify/harness/test.h"

struct weir_test_group {
	const char *name;
	const struct weir_test *tests;
};

/* Ends with one that has no name. */
extern const struct weir_test_group weir_test_groups[];

/* Whether `name` is that of the test, of its group, or "all". */
bool weir_test_answers_to(const struct weir_test_group *group, const struct weir_test *test,
			  const char *name);
/* Fails unless `name` selects some test. The error suggests the nearest known name. */
int weir_test_check_name(const char *name, struct weir_error *err);
