/* SPDX-License-Identifier: BSD-3-Clause */
/* What the lab says of BFD between the switches of a fabric. */
#pragma once

#include "qualify/harness/test.h"

/* The longer of the two ends' detection times; 0 unless the link joins two switches with BFD. */
uint64_t weir_bfd_link_detection_ps(const struct weir_lab *lab, uint32_t port);

/* Skips the case, and returns true, if no such link has BFD. */
bool weir_bfd_skip_without(struct weir_case *c);
