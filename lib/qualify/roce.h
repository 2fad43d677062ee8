/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests of the group "roce" that have files of their own. */
#pragma once

#include "qualify/test.h"

int weir_roce_dcqcn(struct weir_case *c);
int weir_roce_next_hops(struct weir_case *c);
