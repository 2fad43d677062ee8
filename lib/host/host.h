/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A host: one port, or one LAG (host/bond.h), with one or more endpoints, each with its own MAC and
 * IP address. Jobs give it flow ends (host/flow_end.h), and it finds their next hops by ARP or
 * neighbour discovery.
 */
#pragma once

#include "host/flow_end.h"
#include "host/trace.h"
#include "port/port.h"

struct weir_host_options {
	struct weir_pool *pool; /* only hosts may take from it, so that its payloads stay zeros */
	bool live;
	struct weir_host_trace *trace; /* or NULL */
	uint64_t patience_ps; /* the timeout for ARP or neighbour discovery */
};

/* Called once, when every neighbour is known, or with the address of one that never answered. */
typedef void weir_host_ready_fn(void *context, struct weir_host *host,
				const struct weir_ip *missing, uint64_t now_ps);

/* The lab must outlive the host. */
struct weir_host *weir_host_create(const struct weir_lab *lab, uint32_t node,
				   const struct weir_host_options *options);
/* Also frees the flow ends that it still has. Accepts NULL. */
void weir_host_destroy(struct weir_host *host);

struct weir_port *weir_host_port(struct weir_host *host);

/* Makes two hosts the ports of one GPU on two planes. */
void weir_host_pair(struct weir_host *host, struct weir_host *twin);
/* NULL for a host that has none. */
struct weir_host *weir_host_twin(const struct weir_host *host);

/*
 * After weir_host_attach(): starts ARP or neighbour discovery for the next hops that are not known
 * yet, and calls `ready` at the end. One search runs at a time. Neighbours are refreshed every 30
 * s.
 */
void weir_host_resolve(struct weir_host *host, weir_host_ready_fn *ready, void *context);
/* Cancels the search that was started with this context, if it still runs. */
void weir_host_cancel_resolve(struct weir_host *host, const void *context);
/* After the lab's addresses for it have changed, while it has no flow ends. */
void weir_host_follow_addresses(struct weir_host *host);
/* Stops refreshing the neighbours, so that a simulation runs out of events. */
void weir_host_stop_refreshing(struct weir_host *host);

/* DCBX's callback: moves all RoCE traffic of the port's host to another priority and DSCP. */
void weir_host_move_roce(struct weir_port *port, unsigned int priority, unsigned int dscp,
			 uint64_t now_ps);

/* Whether a timer or a paced sender is waiting, so that the host is silent but not stuck. */
bool weir_host_is_idle_waiting(const struct weir_host *host);
