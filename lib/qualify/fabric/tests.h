/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests of the group "fabric". */
#pragma once

#include "qualify/harness/test.h"

int weir_fabric_test_paths(struct weir_case *c);
int weir_fabric_test_balance(struct weir_case *c);
int weir_fabric_test_members(struct weir_case *c);
int weir_fabric_test_pfc_spread(struct weir_case *c);
int weir_fabric_test_pfc_victims(struct weir_case *c);
int weir_fabric_test_marking(struct weir_case *c);
int weir_fabric_test_failover(struct weir_case *c);
int weir_fabric_test_silent_failover(struct weir_case *c);
int weir_fabric_test_bfd_storms(struct weir_case *c);
int weir_fabric_test_bfd_congestion(struct weir_case *c);
int weir_fabric_test_vxlan_ecn(struct weir_case *c);
int weir_fabric_test_isolation(struct weir_case *c);
int weir_fabric_test_tenants(struct weir_case *c);
