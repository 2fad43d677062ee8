/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a tester's NIC cannot send or see. A test that needs it is skipped, so the DUT is not
 * blamed.
 */
#pragma once

#include "qualify/harness/test.h"

struct weir_capabilities {
	bool sends_pfc;
	bool receives_pfc;
	bool hardware_pfc;
	bool obeys_pfc;
	bool obeys_late; /* it stops in software, and its NIC's queue may overrun the headroom */
	bool keeps_order; /* of frames in different flows */
};

/* Those of a NIC come from the lab's `nic` and `pfc` keys. Any other kind of link can do it all. */
struct weir_capabilities weir_tester_capabilities(const struct weir_tester_setup *tester,
						  unsigned int port);
bool weir_tester_has_nic(const struct weir_tester_setup *tester);

/* Why such a port cannot run the test, as words that follow its name; or NULL if it can. */
const char *weir_test_obstacle(const struct weir_test *test, const struct weir_lab *lab,
			       const struct weir_capabilities *capabilities);
/* Skips the case if any of the tester's ports cannot run the test. */
void weir_case_skip_if_nic_limited(struct weir_case *c, const struct weir_test *test);
