/* SPDX-License-Identifier: BSD-3-Clause */
/* Settings that spoil trimming. Each rule looks at one port. Private to lib/check. */
#pragma once

#include "check/finding.h"

void weir_find_trims_before_ecn(struct finding *f, uint32_t port);
void weir_find_strict_trimmed_class(struct finding *f, uint32_t port);
void weir_find_trimmed_dscp_elsewhere(struct finding *f, uint32_t port);
