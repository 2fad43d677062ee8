/* SPDX-License-Identifier: BSD-3-Clause */
/* What the lab says of a fabric: several switches, which the tester sees only from their edge. */
#pragma once

#include "qualify/harness/route.h"
#include "qualify/harness/tester.h"

struct weir_fabric {
	/* By host's node. Hosts reach each other if they have one domain: a plane, or a tenant. */
	uint32_t *domains;
	char **port_names; /* by port, as "leaf0.p8" */
	/* The least of any link between switches. The last two allow for a tag's or a tunnel's
	 * bytes. */
	uint64_t speed_bps;
	uint64_t short_frames_bps;
	uint32_t mtu_bytes;
	uint32_t hops; /* the most such links between two hosts */
	uint64_t crossing_ps; /* the most that those links and their switches add to a frame's time
			       */
	uint64_t hold_limit_ps; /* for how long no switch's watchdog minds a pause */
	bool reorders; /* some switch moves flows from one path to another */
	bool takes_detours; /* by Valiant's routing or UGAL, so the lab's routes do not give a
			       flow's links */
	bool states_latency; /* of every switch */
	struct weir_paths *paths; /* what the tests have found of it, or NULL; they free it */
};

/* Sets the tester's `fabric`, and puts its hosts in order of domain, and then of switch. */
void weir_fabric_describe(struct weir_tester_setup *tester);
void weir_fabric_free(struct weir_fabric *fabric);

static inline bool weir_fabric_shares_domain(const struct weir_tester_setup *tester, unsigned int a,
					     unsigned int b)
{
	return tester->fabric->domains[tester->hosts[a]] ==
	       tester->fabric->domains[tester->hosts[b]];
}

/* Whether two of the tester's ports are in one domain, and on one switch. */
static inline bool weir_fabric_shares_edge(const struct weir_tester_setup *tester, unsigned int a,
					   unsigned int b)
{
	return weir_fabric_shares_domain(tester, a, b) &&
	       weir_dut_port(tester, a)->node == weir_dut_port(tester, b)->node;
}

/* How many ports from `first` on share its edge. With one switch, they all do. */
unsigned int weir_fabric_edge_ports(const struct weir_tester_setup *tester, unsigned int first);

/* From a frame's first bit out of this port until the next switch can send it on. */
uint64_t weir_fabric_hop_ps(const struct weir_lab *lab, uint32_t port, uint32_t frame_bytes);
/* What the links between switches, and the switches after the first, add on the slowest path. */
uint64_t weir_fabric_latency_ps(const struct weir_tester_setup *tester, unsigned int from,
				unsigned int to, uint32_t frame_bytes);

/*
 * In virtual time each trial has new switches and a new seed. This fixes the seeds of a fabric's
 * hashes, so that a flow keeps its path from one trial to the next, as it does on a device.
 */
void weir_fabric_keep_hashes(struct weir_lab *actual, uint64_t seed);
