/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs a test, for one priority, until it has covered every port that it can. */
#pragma once

#include "qualify/harness/roles.h"

/* Where outcomes are combined, the later in this list wins. */
enum weir_outcome {
	WEIR_OUTCOME_NONE, /* it was not run */
	WEIR_OUTCOME_EXEMPT, /* the lab gives the port nothing for this test to check */
	WEIR_OUTCOME_SKIP,
	WEIR_OUTCOME_PASS,
	WEIR_OUTCOME_INVALID,
	WEIR_OUTCOME_FAIL,
};

/* One port's result. */
struct weir_port_finding {
	enum weir_outcome outcome;
	json_t *entry; /* of its case; shared by a group's ports; NULL if it was not run */
	struct weir_roles roles;
	uint64_t used_roles; /* a mask of the roles that took part in a trial */
};

struct weir_coverage {
	struct weir_tester_setup *tester;
	const struct weir_test *test;
	unsigned int priority;
	bool names_priority;
	/* Called for a case that fails, while its last trial can still be read. */
	void (*on_failure)(void *context, struct weir_case *c);
	void *context;
	struct weir_error *err;

	struct weir_port_finding *findings; /* by port */
};

/*
 * Fills in the findings. It fails only for what ends the whole suite, such as a signal or a link
 * that went down. Call weir_coverage_free() even then.
 */
int weir_coverage_run(struct weir_coverage *coverage);
void weir_coverage_free(struct weir_coverage *coverage);

/* Runs one more case with these roles, for fault isolation. The caller owns the finding's entry. */
int weir_coverage_retry(struct weir_coverage *coverage, const struct weir_roles *roles,
			struct weir_port_finding *finding);

/* The nth port to be tested. The first is the port whose number is the role under test. */
static inline unsigned int weir_coverage_port(const struct weir_coverage *coverage,
					      unsigned int nth)
{
	return (coverage->test->role + nth) % coverage->tester->port_count;
}
