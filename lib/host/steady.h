/* SPDX-License-Identifier: BSD-3-Clause */
/* Counting the payload that arrives after a job's warm-up, for its steady-state goodput. */
#pragma once

#include "host/state.h"

/* weir_traffic_add_steady() for a frame whose last bit came at `arrival_ps`. */
void weir_host_add_steady(const struct weir_host *host, struct weir_traffic *traffic,
			  uint32_t payload_bytes, uint32_t frame_bytes, uint64_t arrival_ps);

/* Call once for each new payload, when it arrives, even if that is out of order. */
static inline void weir_host_count_steady(const struct weir_host *host,
					  struct weir_traffic *traffic,
					  const struct weir_packet *packet)
{
	if (unlikely(traffic->steady_from_ps != 0))
		weir_host_add_steady(host, traffic, packet->headers.payload_bytes,
				     packet->headers.end_at, packet->arrival_ps);
}
