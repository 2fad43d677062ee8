/* SPDX-License-Identifier: BSD-3-Clause */
/* weir's own hosts in the place of NICs: they do what a lab's `nics_under_test` says. */
#pragma once

#include "qualify/harness/tester.h"

struct weir_nic_model {
	struct weir_spec spec; /* it owns the profile, and borrows the lab */
};

/* `actual` is the lab with its faults. `long_run` is for marking, which takes many frames. */
int weir_nic_model_make(struct weir_nic_model **model, const struct weir_tester_setup *tester,
			const struct weir_lab *actual, bool long_run, struct weir_error *err);
/* Takes NULL. */
void weir_nic_model_free(struct weir_nic_model *model);
