/* SPDX-License-Identifier: BSD-3-Clause */
/* What a lab's switches do to a frame that they trim, and how others know such a frame. */
#pragma once

#include "spec/lab.h"

/* What always stays of an IP packet's payload: a UDP header, and UET's longest PDS request. */
#define WEIR_TRIM_KEPT_BYTES 24

/* Whether a mask of DSCPs has the one in this traffic class, or TOS byte. */
static inline bool weir_dscps_have(uint64_t dscps, unsigned int traffic_class)
{
	return (dscps >> (traffic_class >> 2) & 1) != 0;
}

static inline bool weir_port_faces_host(const struct weir_lab *lab, uint32_t port)
{
	const uint32_t peer = lab->ports[port].peer;

	return peer != WEIR_NO_PORT && lab->nodes[lab->ports[peer].node].kind == WEIR_NODE_HOST;
}

/* The mask of the priorities that a port trims. A host's port has none. */
static inline unsigned int weir_port_trimming(const struct weir_lab *lab, uint32_t port)
{
	const struct weir_class_spec *classes = weir_port_classes(lab, port);
	unsigned int mask = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		mask |= classes[p].trim.enabled << p;
	return lab->nodes[lab->ports[port].node].kind == WEIR_NODE_SWITCH ? mask : 0;
}

/* The DSCP that a switch's port gives to the frames of `priority` that it trims. */
static inline uint8_t weir_trim_dscp(const struct weir_lab *lab, uint32_t port,
				     unsigned int priority)
{
	const struct weir_trim_spec *trim = &weir_port_classes(lab, port)[priority].trim;

	return weir_port_faces_host(lab, port) ? trim->last_hop_dscp : trim->dscp;
}
