/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of a VTEP share. The router enters them by the functions of switch/router.h. */
#pragma once

#include "spec/vxlan.h"
#include "switch/router.h"
#include "switch/tag.h"

/* Source ports come from the dynamic range (RFC 7348, 5). */
#define WEIR_VXLAN_FIRST_SRC_PORT 0xc000

/* What is the same for all the frames that a burst encapsulates. */
struct weir_encapsulation {
	const struct weir_arrival *arrival;
	const struct weir_switch_worker *worker;
	/* The outer TOS is the inner one ANDed with the first, and ORed with the second. */
	uint8_t copied_tos;
	uint8_t fixed_tos;
};

static inline struct weir_encapsulation weir_encapsulation_of(const struct weir_arrival *arrival)
{
	const struct weir_vtep_spec *vtep = arrival->worker->sw->spec->vtep;
	const bool inherits_dscp = vtep->dscp == WEIR_VXLAN_INHERIT_DSCP;

	return (struct weir_encapsulation){
		.arrival = arrival,
		.worker = arrival->worker,
		.copied_tos = (inherits_dscp ? UINT8_MAX & ~WEIR_ECN_MASK : 0) |
			      (vtep->copies_ecn ? WEIR_ECN_MASK : 0),
		.fixed_tos = inherits_dscp ? 0 : (uint8_t)(vtep->dscp << 2),
	};
}

/*
 * Writes the outer headers before the untagged Ethernet header that ends at r->ip, and turns `r`
 * into the outer packet, with its route. The caller has checked that there is room, and set `hash`.
 */
static __rte_always_inline void weir_tunnel_push(const struct weir_encapsulation *e,
						 const struct weir_tunnel *tunnel,
						 struct weir_routed *r, uint8_t inner_tos)
{
	uint8_t *data = r->ip - WEIR_ETHER_BYTES - WEIR_VXLAN_OVERHEAD_BYTES;
	uint8_t *ip = data + WEIR_ETHER_BYTES, *udp = ip + WEIR_IPV4_BYTES;
	const uint16_t bytes = (uint16_t)(r->parsed.packet_bytes + WEIR_VXLAN_OVERHEAD_BYTES);
	const uint8_t tos = (inner_tos & e->copied_tos) | e->fixed_tos;

	memcpy(data, tunnel->headers, WEIR_VXLAN_OVERHEAD_BYTES);
	WEIR_PUT(ip, ipv4, tos, tos);
	WEIR_PUT(ip, ipv4, total_length, bytes);
	WEIR_PUT(ip, ipv4, checksum, weir_checksum_finish(tunnel->checksum_sum + tos + bytes));
	WEIR_PUT(udp, udp, src_port, (uint16_t)r->hash | WEIR_VXLAN_FIRST_SRC_PORT);
	WEIR_PUT(udp, udp, length, bytes - WEIR_IPV4_BYTES);
	weir_frame_extend(r->frame, (int)(weir_frame_data(r->frame) - data));
	weir_frame_meta(r->frame)->ect_ip_at = (tos & WEIR_ECN_MASK) != 0 ? WEIR_ETHER_BYTES : 0;
	r->ip = ip;
	r->parsed = (struct weir_parsed){-1, bytes};
	r->route = tunnel->route;
	weir_router_set_choices(e->worker, e->worker->routes->groups, r);
}

/* Why a frame cannot enter a tunnel, or WEIR_NO_DROP. */
static __rte_always_inline enum weir_drop weir_tunnel_refusal(const struct weir_tunnel *tunnel,
							      const struct weir_routed *r)
{
	if (unlikely(tunnel->route == WEIR_FIB_NONE))
		return WEIR_DROP_no_route;
	if (unlikely(r->parsed.packet_bytes > tunnel->mtu_bytes ||
		     r->frame->data_off < WEIR_VXLAN_OVERHEAD_BYTES))
		return WEIR_DROP_egress_mtu;
	return WEIR_NO_DROP;
}

/*
 * Takes over frames of the layer 2 tenant that is the arrival's `vrf`, and bridges them. They have
 * the members up to `ip`, which is the end of their Ethernet header. If they came out of tunnels,
 * each one's `route` is the address of the VTEP that sent it.
 */
void weir_vtep_bridge(const struct weir_arrival *arrival, struct weir_routed *burst,
		      unsigned int count);
