/* SPDX-License-Identifier: BSD-3-Clause */
/* What a tester's NIC hides from a test, so that the device is not blamed for it. */
#pragma once

#include "qualify/harness/test.h"

/* What a tester port can do. */
struct weir_abilities {
	bool sends_pfc;
	bool receives_pfc;
	bool hardware_pfc;
	bool obeys_pfc;
	bool obeys_late; /* in software, behind a NIC's queue, which may outlast any headroom */
	bool keeps_order; /* between flows */
};

/* By the lab's word for a NIC. Any other link hides nothing. */
struct weir_abilities weir_bench_abilities(const struct weir_bench *bench, unsigned int port);
bool weir_bench_has_nic(const struct weir_bench *bench);

/* Why such a port cannot run the test, as words that follow its name; or NULL if it can. */
const char *weir_test_obstacle(const struct weir_test *test, const struct weir_lab *lab,
			       const struct weir_abilities *abilities);
/* Skips the case if one of the bench's ports cannot run it. */
void weir_case_skip_hidden(struct weir_case *c, const struct weir_test *test);
