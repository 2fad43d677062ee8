/* SPDX-License-Identifier: BSD-3-Clause */
/* Which hosts and router ports hear each other, through wires, bridges and VLANs. */
#pragma once

#include "spec/lab.h"

/* `down` is as for weir_routes_compute(). */
void weir_segments_find(const struct weir_lab *lab, const bool *down,
			struct weir_segments *segments);
void weir_segments_free(struct weir_segments *segments);

/* The port that a link leads to beyond any wires, or WEIR_NO_PORT. */
uint32_t weir_port_far_end(const struct weir_lab *lab, uint32_t port);

/* Of a host's or a router's port. */
static inline const struct weir_segment *weir_port_segment(const struct weir_lab *lab,
							   uint32_t port)
{
	return &lab->segments.at[lab->segments.of_port[port]];
}

/* The member that has an address, or WEIR_NO_PORT. */
uint32_t weir_segment_owner(const struct weir_lab *lab, const struct weir_segment *segment,
			    const struct weir_ip *ip);
