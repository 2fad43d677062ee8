/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host: one port with one or more endpoints, each with its own MAC and IP address. Queue pairs,
 * streams and storms are added at set-up, and belong to it. It then finds its neighbours.
 */
#pragma once

#include "base/error.h"
#include "host/trace.h"
#include "port/port.h"

struct weir_host;

struct weir_host_options {
	struct weir_pool *pool; /* its frames start as zeros, and only hosts take from it */
	bool live;
	struct weir_host_trace *trace; /* or NULL */
	uint64_t patience_ps; /* how long to go on asking for a neighbour */
};

/* Called once, when every neighbour is known, or with the address of one that never answered. */
typedef void weir_host_ready_fn(void *context, struct weir_host *host,
				const struct weir_ip *missing, uint64_t now_ps);

/* The lab must outlive the host. */
int weir_host_create(struct weir_host **created, const struct weir_lab *lab, uint32_t node,
		     const struct weir_host_options *options, struct weir_error *err);
/* Takes NULL. */
void weir_host_destroy(struct weir_host *host);

struct weir_port *weir_host_port(struct weir_host *host);

/* Ends the set-up. The search for neighbours begins with the host's first step. */
void weir_host_start(struct weir_host *host, weir_host_ready_fn *ready, void *context);

/* Takes a host's port. From now on its RoCE traffic goes in another class, as DCBX has said. */
void weir_host_move_roce(struct weir_port *port, unsigned int priority, unsigned int dscp,
			 uint64_t now_ps);

/* Whether time alone will give it something new to do. */
bool weir_host_is_idle_waiting(const struct weir_host *host);

/* From now on it sends only answers, and has no timers. */
void weir_host_stop(struct weir_host *host, uint64_t now_ps);
