/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which tester port takes which role in a test. A test is written for ports 0, 1, 2 and so on, and
 * one of those roles is the port under test. The others are its partners.
 */
#pragma once

#include "qualify/harness/test.h"

struct weir_roles {
	unsigned int ports[WEIR_TRIAL_PORTS]; /* by role: its port among all of the tester's */
	unsigned int count;
};

/* Why the lab leaves this port out of a test, as a sentence; or NULL if the test applies to it. */
const char *weir_roles_exemption(const struct weir_tester_setup *tester,
				 const struct weir_test *test, unsigned int priority,
				 unsigned int port);

/*
 * Puts `port` under test, and chooses its partners: first those that are at least as fast, and
 * among equals its neighbours, or across a fabric the farthest. `excluded` is by port, and may be
 * NULL. The result may have fewer ports than the test needs.
 */
struct weir_roles weir_roles_choose(const struct weir_tester_setup *tester,
				    const struct weir_test *test, unsigned int priority,
				    unsigned int port, const bool *excluded);
