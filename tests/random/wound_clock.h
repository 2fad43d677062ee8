/* SPDX-License-Identifier: BSD-3-Clause */
/* Included before lib/live/worker.c, to put run_polled.c's clock in place of the TSC. */
#pragma once

#include <rte_cycles.h>

uint64_t read_wound_clock(void);

#define rte_rdtsc read_wound_clock
