/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A case needs partners, so one faulty port can also fail the cases of its neighbours. This finds
 * the port that a failure belongs to, by running the case again without each partner in turn.
 */
#pragma once

#include "qualify/harness/coverage.h"

/*
 * Moves each failure that one partner caused to that partner's finding, and gives the port that was
 * under test the finding that it has without that partner. No failure is ever dropped.
 */
int weir_coverage_blame(struct weir_coverage *coverage);
