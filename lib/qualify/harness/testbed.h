/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A lab that stays up while one trial after another runs on it, live or in virtual time. Each trial
 * has its own profile and new hosts. Live, the switch and the links are kept between trials. In
 * virtual time each trial has a new switch too, which is the same as waiting until it is idle.
 */
#pragma once

#include "ethdev/device.h"
#include "sim/sim.h"

struct weir_testbed_options {
	const struct weir_run_options *run;
	bool live;
	/* What a switch of ours really is, if not what the lab says. It has the same ports. */
	const struct weir_lab *actual;
	weir_link_filter *filter; /* virtual time only; or NULL */
	void *filter_context;
};

struct weir_testbed_trial {
	/*
	 * The testbed's lab, but for settings of its hosts' ports. It must last until the next
	 * trial.
	 */
	const struct weir_spec *spec;
	const struct weir_traces *traces;
	uint64_t seed;
	uint64_t duration_ps; /* after which the hosts stop, or WEIR_NEVER */
	uint64_t quiet_ps; /* live: frames that have not come after this much quiet are lost */
	/* Called, unless NULL, once the nodes are there and before any of them runs. */
	int (*prepare)(void *context, const struct weir_network *network, struct weir_error *err);
	void *context;
};

/* What the tester saw. It says nothing of the switch, and lasts until the next trial. */
struct weir_testbed_outcome {
	const struct weir_workload *workload;
	struct weir_host *const *hosts; /* by node */
	struct weir_device_losses losses; /* in the tester's devices and on their links */
	uint64_t longest_gap_ps; /* between two polls, on the lab's clock */
	bool ran_dry;
};

struct weir_testbed;

/* The spec and the options outlive the testbed. Call weir_testbed_close() even if this fails. */
int weir_testbed_open(struct weir_testbed **testbed, const struct weir_spec *spec,
		      const struct weir_testbed_options *options, struct weir_error *err);
void weir_testbed_close(struct weir_testbed *testbed);

/* Fails with -EHOSTUNREACH if a neighbour does not answer, and -EINTR once told to stop. */
int weir_testbed_run_trial(struct weir_testbed *testbed, const struct weir_testbed_trial *trial,
			   struct weir_testbed_outcome *outcome, struct weir_error *err);

/* Whether the port is in this process, so that an event can act on it. */
bool weir_testbed_has_port(const struct weir_testbed *testbed, uint32_t port);
/* The open device of one of the lab's ports, or NULL. */
const struct weir_device *weir_testbed_device(const struct weir_testbed *testbed, uint32_t port);
/* How many frames have come to it with a timestamp from its NIC. */
uint64_t weir_testbed_stamped_frames(const struct weir_testbed *testbed, uint32_t port);

/* In virtual time: a port of the latest trial's switch. Only the tests of its counters may look. */
const struct weir_port *weir_testbed_model_port(const struct weir_testbed *testbed, uint32_t port);

/* When the latest trial ended, on weir_wall_s(). */
double weir_testbed_idle_since_s(const struct weir_testbed *testbed);
/* Lets the lab's clock run on with the hosts silent. */
void weir_testbed_idle(struct weir_testbed *testbed, uint64_t length_ps);
