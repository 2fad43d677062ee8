/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which tester port plays which role in a test. A test is written for ports 0, 1, 2 and so on, and
 * one of those roles is the port under test. The others are its partners.
 */
#pragma once

#include "qualify/harness/test.h"

struct weir_roles {
	unsigned int ports[WEIR_TRIAL_PORTS]; /* by role: a port of the whole bench */
	unsigned int count;
};

/* Why the lab leaves this port out of a test, as a sentence; or NULL if the test applies to it. */
const char *weir_roles_exemption(const struct weir_bench *bench, const struct weir_test *test,
				 unsigned int priority, unsigned int port);

/*
 * Puts `port` under test, with the partners that suit it best: those that are as fast as it is come
 * first, and among equals its neighbours. `shunned` is by port, and may be NULL. There may be fewer
 * roles than the test needs.
 */
struct weir_roles weir_roles_choose(const struct weir_bench *bench, const struct weir_test *test,
				    unsigned int priority, unsigned int port, const bool *shunned);
