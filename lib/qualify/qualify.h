/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Tests a switch, or a fabric, from its ports alone, and holds it to what the lab says of it. A
 * test sees only the tester's own frames and counters, unless it tests the switch's. In a lab with
 * `nics_under_test`, weir is the wire between two NICs and tests those instead.
 */
#pragma once

#include "qualify/harness/tester.h"

struct weir_dut;
struct weir_learner;

struct weir_qualify_options {
	struct weir_testbed_options testbed; /* `run` has the seed and the stop flag */
	/* Tests or groups. With none, all that are for this kind of lab are run. */
	const char *const *names;
	unsigned int name_count;
	/* Tests or groups that fail the run if they are skipped or are not run. */
	const char *const *required;
	unsigned int required_count;
	struct weir_dut *device; /* the switch, if its own counters can be read; or NULL */
	const char *traffic; /* a shell command that makes NICs send, or NULL */
	const char *link_command; /* one that takes a fabric's link down or up, or NULL */
	double link_command_timeout_s;
	struct weir_benchmark_scale scale;
	/* It learns the switch, in place of any tests; or NULL. See learn/learn.h. */
	struct weir_learner *learner;
	const char *capture_folder; /* made when a test first fails; or NULL to keep none */
	const char *command; /* the command line that, with a test's name, repeats it; or NULL */
	const char *command_ending; /* what follows the test's name in it, or NULL */
};

/*
 * Sets *result, with its verdict. Fails for bad set-up, which includes a preflight that fails. If
 * that comes after tests have run, *result is set all the same; otherwise it is NULL.
 */
int weir_qualify(const struct weir_spec *spec, const struct weir_qualify_options *options,
		 json_t **result, struct weir_error *err);

/* These write the list of tests, and a result, as text. */
void weir_qualify_list(FILE *out);
void weir_qualify_summary(json_t *result, FILE *out);
