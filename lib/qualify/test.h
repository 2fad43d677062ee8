/* SPDX-License-Identifier: BSD-3-Clause */
/* A qualification test, and how it says what it found. */
#pragma once

#include <jansson.h>
#include <math.h>

#include "qualify/trial.h"

/* One run of a test, for one priority if it takes one. */
struct weir_case {
	struct weir_bench *bench;
	unsigned int priority;
	struct weir_error *err;
	json_t *test; /* its entry in the result, for what is neither a number nor a sentence */

	json_t *figures; /* where `measured`, `expected` and `errors` are */
	bool names_priority; /* in its sentences, because there are several */
	bool failed;
	bool skipped;
	bool out_of_memory;
};

enum weir_test_needs {
	WEIR_NEEDS_LOSSLESS = 1 << 0, /* it is run for each lossless priority */
	WEIR_NEEDS_ECN = 1 << 1, /* and only for those that mark */
	WEIR_NEEDS_WATCHDOG = 1 << 2,
	WEIR_NEEDS_LOSSY = 1 << 3, /* weir_bench_lossy_priority() finds one */
	WEIR_NEEDS_NICS = 1 << 4, /* it tests those; a lab with NICs under test runs no other */
	/* Of the tester's ports, whose NICs may not allow it: see hidden.h. */
	WEIR_NEEDS_STORMS = 1 << 5, /* they send pause frames */
	WEIR_NEEDS_PAUSES_SEEN = 1 << 6, /* they read, time or ignore the device's */
	WEIR_NEEDS_OBEDIENCE = 1 << 7, /* they stop for them, if a class is lossless */
	WEIR_NEEDS_ORDER = 1 << 8, /* they keep the order between flows */
};

struct weir_test {
	const char *name;
	const char *summary;
	unsigned int ports; /* the least that it needs */
	unsigned int needs;
	/* Returns 0 once it has a verdict. Otherwise it returns what weir_case_run() did. */
	int (*run)(struct weir_case *c);
};

/* Each ends with a test that has no name. */
extern const struct weir_test weir_pfc_tests[];
extern const struct weir_test weir_watchdog_tests[];
extern const struct weir_test weir_ecn_tests[];
extern const struct weir_test weir_qos_tests[];
extern const struct weir_test weir_rfc2544_tests[];
extern const struct weir_test weir_rfc8239_tests[];
extern const struct weir_test weir_roce_tests[];
extern const struct weir_test weir_nic_tests[];

int weir_case_run(struct weir_case *c, struct weir_trial *trial);

/*
 * A key ends in its unit, and then the value is rounded if that is bytes or frames. NAN is null:
 * say why in a note. `error` is how far off the measurement can be, or NAN.
 */
void weir_case_measured(struct weir_case *c, const char *key, double value, double error);
void weir_case_expected(struct weir_case *c, const char *key, double value);
/*
 * Records both, and fails the test, naming `what`, unless the measurement is within its error plus
 * `tolerance` of what was expected. Returns whether it is.
 */
bool weir_case_compare(struct weir_case *c, const char *what, const char *key, double value,
		       double error, double expected, double tolerance);

/* Each takes one plain sentence, without a capital or a full stop. */
void weir_case_fail(struct weir_case *c, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void weir_case_skip(struct weir_case *c, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void weir_case_note(struct weir_case *c, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
