/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The main thread's part of sFlow: it turns the workers' samples into datagrams, and never waits.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "port/port.h"

/* Says whether a port's link is up, which a port does not know of its device. */
struct weir_link_status {
	bool (*is_up)(const void *context, uint32_t port); /* NULL in virtual time */
	const void *context;
};

struct weir_sflow_agent;

/* The lab outlives the agent. Destroy it even if this fails. */
int weir_sflow_agent_create(struct weir_sflow_agent **agent, const struct weir_lab *lab,
			    unsigned int workers, struct weir_error *err);
/* Takes NULL. */
void weir_sflow_agent_destroy(struct weir_sflow_agent *agent);

/* Gives a port its sampler. Returns 0 or -ENOMEM. */
int weir_sflow_agent_attach(struct weir_sflow_agent *agent, struct weir_port *port, uint64_t seed);

/* Sends what the workers have sampled. */
void weir_sflow_agent_poll(struct weir_sflow_agent *agent, const struct weir_link_status *links);
/* Once no worker runs: the same, and then every port's last counters. */
void weir_sflow_agent_finish(struct weir_sflow_agent *agent, const struct weir_link_status *links,
			     uint64_t now_ps);

/* While no worker runs. NULL without memory. */
json_t *weir_sflow_agent_report(const struct weir_sflow_agent *agent);
