/* SPDX-License-Identifier: BSD-3-Clause */
/* What the protocols that a port itself speaks have in common: LLDP, LACP and BFD. */
#pragma once

#include "port/shim.h"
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

/* Returns the frame that is due at the shim's `send_ps`, paced and counted; or NULL. */
typedef struct rte_mbuf *weir_protocol_make_fn(struct weir_shim *shim, uint64_t now_ps);

/*
 * The `tx` of a protocol's shim. A PFC frame that is due goes before the protocol's own, since
 * headroom allows for only one frame ahead of it.
 */
static inline unsigned int weir_protocol_tx(struct weir_shim *shim, struct rte_mbuf **frames,
					    unsigned int max, uint64_t now_ps,
					    weir_protocol_make_fn *make_frame)
{
	unsigned int count = 0;

	if (unlikely(now_ps >= shim->send_ps) && weir_xoff_due_ps(&shim->port->xoff) > now_ps &&
	    weir_port_begin_tx(shim->port, now_ps)) {
		frames[0] = make_frame(shim, now_ps);
		count = frames[0] != NULL;
	}
	return count + weir_shim_pull(shim, frames + count, max - count, now_ps);
}
