/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Fault isolation. A case sends traffic through other ports than the one under test, its partners,
 * so one faulty port can fail its neighbours' cases too. This finds the port that a failure belongs
 * to, by running the case again without each partner in turn.
 */
#pragma once

#include "qualify/harness/coverage.h"

/*
 * If one partner caused a failure, that partner fails, and the port under test gets the verdict
 * that it has without the partner. Every failure is still reported against some port.
 */
int weir_coverage_isolate_faults(struct weir_coverage *coverage);
