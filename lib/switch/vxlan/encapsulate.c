/* SPDX-License-Identifier: BSD-3-Clause */
/* Routing a layer 3 tenant's packets into their tunnels. */
#include "switch/vxlan/vtep.h"

static __rte_noinline void refuse(const struct weir_arrival *arrival, const struct weir_routed *r,
				  const struct weir_tunnel *tunnel, enum weir_drop reason)
{
	if (reason == WEIR_DROP_no_route)
		weir_icmp_no_route(arrival, r);
	else
		weir_icmp_too_big(arrival, r, tunnel->mtu_bytes);
	weir_arrival_drop(arrival, r->frame, reason);
}

unsigned int weir_vtep_encapsulate(const struct weir_arrival *arrival, struct weir_routed *burst,
				   unsigned int count)
{
	const struct weir_encapsulation encapsulation = weir_encapsulation_of(arrival);
	const struct weir_tunnel *tunnels = arrival->worker->routes->tunnels;
	struct weir_routed *kept = burst;
	uint64_t encapsulated = 0;

	for (struct weir_routed *r = burst; r < burst + count; r++) {
		if (weir_route_is_tunnel(r->route)) {
			const struct weir_tunnel *tunnel = &tunnels[r->route - WEIR_ROUTE_TUNNEL];
			const enum weir_drop refusal = weir_tunnel_refusal(tunnel, r);

			if (unlikely(refusal != WEIR_NO_DROP)) {
				refuse(arrival, r, tunnel, refusal);
				continue;
			}
			/* The EtherType stays where it is, and a tag is written over. */
			memcpy(r->ip - WEIR_ETHER_BYTES,
			       tunnel->headers + WEIR_VXLAN_OVERHEAD_BYTES, WEIR_MAC_PAIR_BYTES);
			weir_tunnel_push(&encapsulation, tunnel, r, weir_ip_traffic_class(r->ip));
			encapsulated++;
		}
		if (unlikely(kept != r))
			*kept = *r;
		kept++;
	}
	arrival->in->port.counters.encapsulated_frames += encapsulated;
	return (unsigned int)(kept - burst);
}
