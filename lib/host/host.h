/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host: one port with one or more endpoints, each with its own MAC and IP address. Jobs give it
 * flow ends (host/flow_end.h), and it finds their next hops by ARP or neighbour discovery.
 */
#pragma once

#include "base/error.h"
#include "host/flow_end.h"
#include "host/trace.h"
#include "port/port.h"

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
/* Also frees the flow ends that it still has. Takes NULL. */
void weir_host_destroy(struct weir_host *host);

struct weir_port *weir_host_port(struct weir_host *host);

/*
 * After weir_host_attach(): has the host's next step look for the next hops that it does not know
 * yet. One search runs at a time. Those that it has found are asked for again every 30 s.
 */
void weir_host_resolve(struct weir_host *host, weir_host_ready_fn *ready, void *context);
/* Gives up the search, if the one that was begun with this context still runs. */
void weir_host_cancel_resolve(struct weir_host *host, const void *context);
/* Ends the asking every 30 s, so that a simulation runs out of events. */
void weir_host_stop_refreshing(struct weir_host *host);

/* Takes a host's port. From now on its RoCE traffic goes in another class, as DCBX has said. */
void weir_host_move_roce(struct weir_port *port, unsigned int priority, unsigned int dscp,
			 uint64_t now_ps);

/* Whether a timer or a paced sender is waiting, so that the host is silent but not stuck. */
bool weir_host_is_idle_waiting(const struct weir_host *host);
