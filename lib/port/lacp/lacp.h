/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * LACP and the marker responder on a member of a LAG, as a shim. It also drops the traffic that
 * comes while the member is not collecting.
 */
#pragma once

#include "port/lacp/aggregator.h"
#include "port/port.h"

/* Its only pointer is to a string constant, so a copy stays valid. */
struct weir_lacp_status {
	bool is_present;
	struct weir_lacp_info actor, partner;
	const char *reason; /* why it is not distributing, or NULL */
	uint64_t changed_ps;
};

/* The aggregator is that of the port's LAG, and outlives the port. */
void weir_lacp_attach(struct weir_port *port, const struct weir_lab *lab,
		      struct weir_aggregator *aggregator, double slowdown);

/* All zeros for a port without LACP. During a run, only the port's worker may call it. */
struct weir_lacp_status weir_lacp_status(const struct weir_port *port);
