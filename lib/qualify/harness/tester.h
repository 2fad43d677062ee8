/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tester's ports, and what the lab says of the device under test (DUT) behind them. A test uses
 * the lab's figures only to size its traffic and to judge what it measures. Ports are numbered from
 * 0, in the order of the lab's hosts. Each case gets a subset of them, in the order that it needs:
 * see roles.h. A lab with several switches is a fabric: see fabric.h.
 */
#pragma once

#include "qualify/harness/testbed.h"
#include "reader/loader.h"

/* How large the benchmarks are. */
struct weir_benchmark_scale {
	uint64_t largest_bytes;
	unsigned int iterations;
};

struct weir_tester_setup {
	const struct weir_spec *spec;
	const struct weir_lab *lab;
	const struct weir_node_spec *dut; /* in a fabric, the switch of the port under test */
	struct weir_fabric *fabric; /* NULL if the lab has one switch */
	uint32_t *hosts; /* by tester port: its node */
	unsigned int port_count;
	bool live;
	double slowdown;
	struct weir_testbed *testbed;
	struct weir_dut *device; /* the DUT by gNMI, or NULL */
	const char *link_command; /* the user's, which takes a link down or up; or NULL */
	double link_command_timeout_s;
	struct weir_benchmark_scale scale;
	const volatile sig_atomic_t *stop;
	uint64_t seed;
	uint64_t trials; /* run so far; each gets another seed */
	/* The state of the latest trial, which the testbed still points to. */
	struct weir_trial_state *latest;
	struct weir_nic_tester *nics; /* NULL unless NICs are under test, and not the switch */

	/* Only a subset has these. */
	struct weir_tester_setup
		*parent; /* keeps `trials` and `latest` for all its subsets; or NULL */
	struct weir_case_thread *thread; /* set if its trials run beside those of other subsets */
	uint64_t used_ports; /* a mask of the ports that have taken part in a trial */
};

/* A tester with only these hosts as its ports. It borrows both arguments, and is not freed. */
struct weir_tester_setup weir_tester_subset(struct weir_tester_setup *parent, uint32_t *hosts,
					    unsigned int count);

/* Finds the device or the fabric, and its ports. Every host must be linked to a switch. */
int weir_tester_find_ports(struct weir_tester_setup *tester, struct weir_error *err);
/* The caller frees `latest` afterwards. */
void weir_tester_free(struct weir_tester_setup *tester);

const char *weir_tester_name(const struct weir_tester_setup *tester, unsigned int port);
const struct weir_port_spec *weir_tester_port(const struct weir_tester_setup *tester,
					      unsigned int port);
const struct weir_port_spec *weir_dut_port(const struct weir_tester_setup *tester,
					   unsigned int port);
/* The name of that port in results: "p0", or in a fabric "leaf0.p0". */
const char *weir_dut_port_name(const struct weir_tester_setup *tester, unsigned int port);
uint64_t weir_tester_speed_bps(const struct weir_tester_setup *tester, unsigned int port);
uint64_t weir_tester_host_latency_ps(const struct weir_tester_setup *tester, unsigned int port);
/* A class as the lab has it at the DUT's port, and the mask of that port's lossless priorities. */
const struct weir_class_spec *weir_dut_class(const struct weir_tester_setup *tester,
					     unsigned int port, unsigned int priority);
unsigned int weir_dut_lossless(const struct weir_tester_setup *tester, unsigned int port);
/* Whether a pause from the tester should stop the device's queue of this priority at this port. */
bool weir_dut_obeys_pause(const struct weir_tester_setup *tester, unsigned int port,
			  unsigned int priority);

/* The bytes before a frame's IP header, as this port sends it. */
uint32_t weir_tester_l2_bytes(const struct weir_tester_setup *tester, unsigned int port);
/* The shortest frame that a stream can have, and the longest that the lab lets through. */
uint32_t weir_tester_min_frame_bytes(const struct weir_tester_setup *tester, unsigned int port);
uint32_t weir_tester_max_frame_bytes(const struct weir_tester_setup *tester, unsigned int from,
				     unsigned int to);

/* Whether every port can send frames that the DUT should put in this priority. */
bool weir_tester_can_send(const struct weir_tester_setup *tester, unsigned int priority);
/* The lowest lossy priority that can be sent, and if possible is not strict and drops; or -1. */
int weir_dut_lossy_priority(const struct weir_tester_setup *tester);
/* The mask of the priorities that can be sent, and that some port trims. */
unsigned int weir_dut_trimming(const struct weir_tester_setup *tester);

/* The buffer space that a frame takes, in whole cells. */
uint64_t weir_dut_charge_bytes(const struct weir_tester_setup *tester, uint32_t frame_bytes);
uint64_t weir_dut_shared_bytes(const struct weir_tester_setup *tester);
double weir_dut_alpha(const struct weir_tester_setup *tester, unsigned int port,
		      unsigned int priority);
/*
 * How much each of `accounts` full queues or priority groups of a class should hold, with its
 * reserve. That is the XOFF point of a lossless class at this ingress, or the limit of a lossy
 * queue at this egress.
 */
uint64_t weir_dut_threshold_bytes(const struct weir_tester_setup *tester, unsigned int port,
				  unsigned int priority, unsigned int accounts);
uint64_t weir_dut_headroom_bytes(const struct weir_tester_setup *tester, unsigned int port,
				 unsigned int priority);

/* How long a queue may be paused without tripping the watchdog; WEIR_NEVER without one. */
uint64_t weir_dut_hold_limit_ps(const struct weir_tester_setup *tester);
/* How long a port's longest pause lasts, and how long its wire takes for these frames. */
uint64_t weir_tester_pause_ps(const struct weir_tester_setup *tester, unsigned int port);
uint64_t weir_tester_wire_ps(const struct weir_tester_setup *tester, unsigned int port,
			     uint32_t frame_bytes, uint64_t frames);
/* Live, how long a process may usually lose its CPU for, on the lab's clock; 0 in virtual time. */
uint64_t weir_tester_stall_ps(const struct weir_tester_setup *tester);
/* Whether the ports are on more than one switch. */
bool weir_tester_crosses_fabric(const struct weir_tester_setup *tester);
/* Long enough for a frame to cross the idle DUT and take effect. Live, it allows for a stall. */
uint64_t weir_tester_settle_ps(const struct weir_tester_setup *tester);
