/* SPDX-License-Identifier: BSD-3-Clause */
/* Which of a generator's processes runs each host. */
#pragma once

#include "base/error.h"
#include "spec/lab.h"

/*
 * Sets the process of each host in `owners`, by node. All hosts of a server go to one process.
 * Servers are assigned in consecutive blocks, except those that the lab pins to a process.
 */
int weir_divide_hosts(uint32_t *owners, const struct weir_lab *lab, uint32_t processes,
		      struct weir_error *err);
