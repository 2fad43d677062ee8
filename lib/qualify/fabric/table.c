/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of the fabric group. */
#include "qualify/fabric/tests.h"

#define WHOLE .coverage = WEIR_COVERS_FABRIC
#define PAUSES (WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_STORMS | WEIR_NEEDS_OBEDIENCE)

const struct weir_test weir_fabric_tests[] = {
	{"fabric-paths", "each link carries the longest frames, on the lab's routes", 2, 0,
	 weir_fabric_test_paths, WHOLE},
	{"fabric-balance", "each router spreads flows evenly over its next hops", 2, 0,
	 weir_fabric_test_balance, WHOLE},
	{"fabric-members", "the members of a LAG, or links that no trace tells apart, share a load",
	 4, WEIR_NEEDS_LOSSY, weir_fabric_test_members, WHOLE},
	{"fabric-pfc-spread", "a pause spreads hop by hop to the sender, and nothing is lost", 2,
	 PAUSES, weir_fabric_test_pfc_spread, WHOLE},
	{"fabric-pfc-victims", "a pause holds only its own class, on its own links", 2, PAUSES,
	 weir_fabric_test_pfc_victims, WHOLE},
	{"fabric-marking", "a queue at any tier marks as the lab says", 3,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_ECN, weir_fabric_test_marking, WHOLE,
	 .also_without_pfc = true},
	{"fabric-failover", "how long flows are lost when a link goes down", 2, 0,
	 weir_fabric_test_failover, WHOLE},
	{"fabric-silent-failover",
	 "how long flows are lost when a link goes silent, and BFD must notice", 2, 0,
	 weir_fabric_test_silent_failover, WHOLE},
	{"fabric-bfd-storms", "BFD stays up on links that a pause storm holds", 2, PAUSES,
	 weir_fabric_test_bfd_storms, WHOLE},
	{"fabric-bfd-congestion", "BFD stays up on a congested link", 3,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_OBEDIENCE, weir_fabric_test_bfd_congestion, WHOLE},
	{"fabric-vxlan-ecn", "a tunnel keeps DSCP and ECN, and passes the underlay's marks on", 2,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_ECN, weir_fabric_test_vxlan_ecn, WHOLE,
	 .also_without_pfc = true},
	{"fabric-isolation", "no frame of one tenant reaches another", 2, 0,
	 weir_fabric_test_isolation, WHOLE},
	{"fabric-tenants", "what one tenant's incast does to another's traffic", 5,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_OBEDIENCE, weir_fabric_test_tenants, WHOLE},
	{0},
};
