/* SPDX-License-Identifier: BSD-3-Clause */
/* What the QoS tests share. */
#pragma once

#include "qualify/harness/test.h"

/* Enough for a port to be congested by partners that are several times slower, or faster. */
#define WEIR_QOS_MOST_PORTS 15

int weir_qos_test_map(struct weir_case *c);
int weir_qos_test_dwrr(struct weir_case *c);
int weir_qos_test_strict(struct weir_case *c);
