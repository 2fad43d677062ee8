/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The main thread's part of sFlow: it turns the workers' samples into datagrams and sends them,
 * without ever waiting. Once made, an agent lasts as long as the network, so that its sequence
 * numbers go on when sFlow is turned off and on again.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "port/port.h"

/* How to ask whether a port's link is up. Only the live runner knows a device's carrier. */
struct weir_link_status {
	bool (*is_up)(const void *context, uint32_t port); /* NULL in virtual time */
	const void *context;
};

struct weir_sflow_agent;

/*
 * Makes an agent that samples nothing yet. `lab` must outlive it. With no `workers`, any thread may
 * run a port, but none while the agent is called.
 */
struct weir_sflow_agent *weir_sflow_agent_create(const struct weir_lab *lab, unsigned int workers,
						 uint64_t seed);
/* Accepts NULL. A sampler that is on belongs to its port, and is not freed here. */
void weir_sflow_agent_destroy(struct weir_sflow_agent *agent);

/* Starts to sample a port that has no traffic yet. */
int weir_sflow_agent_attach(struct weir_sflow_agent *agent, struct weir_port *port,
			    struct weir_error *err);

/* The three steps of a change, as engine/watch.h describes them. */

/* Creates what sampling a port as `spec` says will need: a sampler, and a socket. */
int weir_sflow_agent_prepare(struct weir_sflow_agent *agent, const struct weir_port *port,
			     const struct weir_sflow_spec *spec, struct weir_error *err);
/* Starts, restarts or stops each of `ports`, which is by index in the lab, as the lab now says. */
void weir_sflow_agent_apply(struct weir_sflow_agent *agent, struct weir_port *const *ports,
			    uint64_t now_ps);
/*
 * Sends the old collector what was sampled before the change, and the last counters of the ports
 * that the change stopped. Then it switches to the new collector.
 */
void weir_sflow_agent_settle(struct weir_sflow_agent *agent, const struct weir_link_status *links);

/* Sends what the workers have sampled. */
void weir_sflow_agent_poll(struct weir_sflow_agent *agent, const struct weir_link_status *links);
/* Once no worker runs: sends what is left, and then every port's last counters. */
void weir_sflow_agent_finish(struct weir_sflow_agent *agent, const struct weir_link_status *links,
			     uint64_t now_ps);

/* Resets the counts for the result. The sequence numbers in the datagrams go on. */
void weir_sflow_agent_restart(struct weir_sflow_agent *agent);
/* Adds `sflow` to a result, if sFlow has been on. */
void weir_sflow_agent_report(const struct weir_sflow_agent *agent, json_t *result);
