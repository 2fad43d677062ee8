/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests of the group "roce" that have files of their own. */
#pragma once

#include "qualify/harness/test.h"

#define WEIR_ROCE_DCQCN_SENDERS 4
#define WEIR_ROCE_MOST_HOPS 16

int weir_roce_dcqcn(struct weir_case *c);
int weir_roce_next_hops(struct weir_case *c);

/*
 * Gives a lab's switch, if it routes, the route that roce-next-hops needs. A route that it has for
 * that prefix stays.
 */
int weir_qualify_add_route(struct weir_spec *actual, struct weir_error *err);
