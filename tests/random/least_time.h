/* SPDX-License-Identifier: BSD-3-Clause */
/* The least time that physics allows a packet from one host to another, worked out from the lab. */
#pragma once

#include "spec/lab.h"

/* From when the first host begins an IP packet of this size, until the second can have it all. */
uint64_t least_time_ps(const struct weir_lab *lab, uint32_t from, uint32_t to, uint32_t ip_bytes);
/* Call before asking about another lab. */
void least_time_forget(void);
