/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Layer 2 segments: the hosts and router ports that share a broadcast domain. Of a LAG,
 * only the first member is listed in a segment, and the ports of a layer 2 tenant are not listed.
 */
#pragma once

#include "spec/lab.h"

/* `down` is as for weir_routes_compute(). */
void weir_segments_find(const struct weir_lab *lab, const bool *down,
			struct weir_segments *segments);
void weir_segments_free(struct weir_segments *segments);

/*
 * Lists each tenant's ports, in the lab's order. The array has each port's successor, and then each
 * tenant's first port. The caller frees it.
 */
uint32_t *weir_list_tenant_ports(const struct weir_lab *lab);
/* `tenant` is as in weir_port_spec, and not 0. */
#define WEIR_FOR_EACH_TENANT_PORT(port, lab, lists, tenant) \
	for (uint32_t(port) = (lists)[(lab)->port_count + (tenant)]; (port) != WEIR_NO_PORT; \
	     (port) = (lists)[port])

/* The port at the far end of a link, looking through switches in wire mode; or WEIR_NO_PORT. */
uint32_t weir_port_far_end(const struct weir_lab *lab, uint32_t port);

/* The segment of a host's or a router's port. */
static inline const struct weir_segment *weir_port_segment(const struct weir_lab *lab,
							   uint32_t port)
{
	return &lab->segments.at[lab->segments.of_port[port]];
}

/* The port in the segment that has this IP address, or WEIR_NO_PORT. */
uint32_t weir_segment_owner(const struct weir_lab *lab, const struct weir_segment *segment,
			    const struct weir_ip *ip);

/* The address by which routes of an IP version lead to a port. It may be link-local, or none. */
struct weir_ip weir_next_hop_address(const struct weir_lab *lab, uint32_t port,
				     unsigned int version);
