/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of marking and of VXLAN share. */
#pragma once

#include "qualify/fabric/congestion.h"

/* Builds a queue at each port of the fabric from the paths that `filter` takes, and judges its
 * marks. */
int weir_marking_run(struct weir_case *c, weir_path_filter_fn *filter);

/* False for a path through a tunnel that the lab says is never ECN-capable. */
weir_path_filter_fn weir_path_carries_ecn;
