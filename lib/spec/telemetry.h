/* SPDX-License-Identifier: BSD-3-Clause */
/* The arithmetic of in-band telemetry. */
#pragma once

#include "spec/profile.h"
#include "wire/ioam.h"

/* What telemetry adds to a frame of data between two hosts. It takes both to have it. */
static inline uint32_t weir_telemetry_bytes(const struct weir_lab *lab, uint32_t from, uint32_t to)
{
	const struct weir_telemetry_spec *sender = &lab->nodes[from].telemetry;

	return sender->enabled && lab->nodes[to].telemetry.enabled ? weir_ioam_bytes(sender->hops)
								   : 0;
}

/* The same for a frame of a job. An in-network reduction has frames of its own, with no trace. */
static inline uint32_t weir_job_telemetry_bytes(const struct weir_lab *lab,
						const struct weir_job_spec *job, uint32_t from,
						uint32_t to)
{
	return job->transport.has_telemetry && !weir_job_is_in_network(job)
		       ? weir_telemetry_bytes(lab, from, to)
		       : 0;
}

/* An ACK returns a trace in another namespace, so that the switches on its way leave that alone. */
static inline uint16_t weir_telemetry_return_namespace(const struct weir_telemetry_spec *sender)
{
	return sender->namespace_id + 1;
}

/* How many ports the lab's switches have. They come before the hosts'. */
static inline uint32_t weir_lab_switch_ports(const struct weir_lab *lab)
{
	uint32_t node = 0;

	while (node < lab->node_count && lab->nodes[node].kind == WEIR_NODE_SWITCH)
		node++;
	return node < lab->node_count ? lab->nodes[node].first_port : lab->port_count;
}
