/* SPDX-License-Identifier: BSD-3-Clause */
/* What the protocols that a port itself speaks have in common: LLDP, LACP and BFD. */
#pragma once

#include "port/port.h"
#include "wire/bfd.h"
#include "wire/lacp.h"

/* Whether a frame is a pause, or of one of those protocols. */
static inline bool weir_is_link_protocol(const uint8_t *frame, uint32_t bytes)
{
	const uint16_t type = bytes >= WEIR_ETHER_BYTES ? weir_ether_type(frame) : 0;
	const uint16_t udp_port = weir_peek_udp_port(frame, bytes);

	return type == WEIR_ETHER_MAC_CONTROL || type == WEIR_ETHER_LLDP ||
	       type == WEIR_ETHER_SLOW_PROTOCOLS || udp_port == WEIR_BFD_UDP_PORT ||
	       udp_port == WEIR_MICRO_BFD_UDP_PORT;
}

/*
 * The same for a frame that the port sends, or that came over a link of weir's own. MACsec may have
 * encrypted it, and has then left the answer in the mbuf.
 */
static inline bool weir_frame_is_link_protocol(const struct weir_port *port,
					       const struct rte_mbuf *frame)
{
	if (port->spec->macsec.enabled && frame->data_len >= WEIR_ETHER_BYTES &&
	    weir_ether_type(weir_frame_data(frame)) == WEIR_ETHER_MACSEC)
		return frame->hash.usr == 1;
	return weir_is_link_protocol(weir_frame_data(frame), frame->data_len);
}

/*
 * Whether a protocol may send a frame now. A PFC frame that is due goes first, since headroom
 * allows for only one frame ahead of it.
 */
static inline bool weir_protocol_may_send(struct weir_port *port, uint64_t now_ps)
{
	return weir_xoff_due_ps(&port->xoff) > now_ps && weir_port_begin_tx(port, now_ps);
}
