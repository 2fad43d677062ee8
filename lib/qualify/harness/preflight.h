/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks the cabling before any test, so that a loose cable is not reported as a bad switch. */
#pragma once

#include "qualify/harness/tester.h"

/* The error names the port. */
int weir_preflight(struct weir_tester_setup *tester, struct weir_error *err);
