/* SPDX-License-Identifier: BSD-3-Clause */
/* Local delivery: frames that a router does not forward go to its own protocols, by a table. */
#include "port/punt/punt.h"
#include "switch/router.h"

#define ANY_PROTOCOL (-1)

/* On a port with a BGP neighbour, what weir does not answer itself goes up to Linux. */
static bool punt(const struct weir_local *local)
{
	return weir_punt_offer(&local->arrival->in->port, local->frame, &local->headers,
			       local->arrival->now_ps);
}

static const struct {
	uint16_t ether_type;
	bool is_on_link; /* it concerns the port's own link, so a tunnel must not bring it */
	int ip_protocol;
	/* Returns true if it has taken over the frame. Otherwise the next that fits is asked. */
	bool (*receive)(const struct weir_local *local);
} protocols[] = {
	{WEIR_ETHER_ARP, true, ANY_PROTOCOL, weir_discovery_receive},
	{WEIR_ETHER_IPV4, false, WEIR_IP_ICMP, weir_icmp_receive_echo},
	{WEIR_ETHER_IPV6, false, WEIR_IP_ICMPV6, weir_icmp_receive_echo},
	{WEIR_ETHER_IPV6, true, WEIR_IP_ICMPV6, weir_discovery_receive},
	{WEIR_ETHER_IPV6, true, WEIR_IP_ICMPV6, weir_advertisement_receive_solicitation},
	{WEIR_ETHER_ARP, true, ANY_PROTOCOL, punt},
	{WEIR_ETHER_IPV4, true, ANY_PROTOCOL, punt},
	{WEIR_ETHER_IPV6, true, ANY_PROTOCOL, punt},
};

void weir_router_deliver_locally(const struct weir_arrival *arrival, struct rte_mbuf *frame,
				 struct weir_parsed parsed, bool is_for_routed_address)
{
	struct weir_local local = {arrival, frame, parsed,
				   .is_for_routed_address = is_for_routed_address};
	const bool is_sound = weir_frame_is_sound(weir_parse(
		weir_frame_data(frame), frame->data_len, weir_frame_bytes(frame), &local.headers));
	const bool is_from_tunnel = arrival->vrf != arrival->port_config->vrf;

	for (size_t i = 0; is_sound && i < WEIR_DIM(protocols); i++) {
		if (protocols[i].ether_type == local.headers.ether_type &&
		    (protocols[i].ip_protocol == ANY_PROTOCOL ||
		     protocols[i].ip_protocol == local.headers.protocol) &&
		    !(protocols[i].is_on_link && is_from_tunnel) && protocols[i].receive(&local))
			return;
	}
	weir_arrival_filter(arrival, frame);
}

void weir_router_send_on_link(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			      uint32_t bytes, unsigned int port)
{
	weir_router_originate(arrival, frame, bytes);
	weir_frame_meta(frame)->egress = (uint16_t)port;
	weir_admit_later(arrival->worker, frame);
}
