/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Whatever differs between DPDK 22.11 and 25.11, of the little that weir uses. A test of
 * RTE_VERSION belongs here and nowhere else. docs/reference/install.md lists the releases.
 */
#pragma once

/* rte_log2_u64() and rte_align32pow2() moved from rte_common.h to rte_bitops.h after 22.11. */
#include <rte_bitops.h>
#include <rte_common.h>

/* EAL options that have gained a name by 25.11. A user may give either. */
#define WEIR_EAL_COREMASK "-c", "--coremask"
#define WEIR_EAL_MEMORY "-m", "--memory-size"
#define WEIR_EAL_NUMA_MEMORY "--socket-mem", "--numa-mem"
