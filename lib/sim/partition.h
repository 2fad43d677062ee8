/* SPDX-License-Identifier: BSD-3-Clause */
/* Dividing a lab into the regions of virtual time. The division never depends on the threads. */
#pragma once

#include "spec/spec.h"

struct weir_partition {
	uint32_t *regions; /* by node */
	uint32_t region_count;
	uint32_t host_region_count; /* those that have hosts come first */
	uint64_t lookahead_ps; /* no link between regions is shorter; WEIR_NEVER for one region */
};

/* A lab with fewer ports than `divided_ports` is one region. Free `regions` with g_free(). */
struct weir_partition weir_partition_make(const struct weir_lab *lab,
					  const struct weir_profile *profile,
					  uint32_t divided_ports);
