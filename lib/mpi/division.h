/* SPDX-License-Identifier: BSD-3-Clause */
/* Which of a generator's processes runs each host. */
#pragma once

#include "base/error.h"
#include "spec/lab.h"

/*
 * Fills in `owners`, by node. The hosts of a server, with their twins, stay together. Such groups
 * are dealt in blocks, in the lab's order, but for those that the lab pins to a process.
 */
int weir_divide_hosts(uint32_t *owners, const struct weir_lab *lab, uint32_t processes,
		      struct weir_error *err);
