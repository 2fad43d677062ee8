/* SPDX-License-Identifier: BSD-3-Clause */
/* BFD control packets (RFC 5880) in UDP, over one hop (RFC 5881) or a LAG's member (RFC 7130). */
#pragma once

#include "wire/parse.h"

#define WEIR_BFD_UDP_PORT 3784
#define WEIR_MICRO_BFD_UDP_PORT 6784
#define WEIR_MICRO_BFD_MAC UINT64_C(0x01005e900001)
#define WEIR_BFD_FIRST_SOURCE_PORT 49152
#define WEIR_BFD_MAX_FRAME_BYTES 90

enum weir_bfd_state {
	WEIR_BFD_ADMIN_DOWN,
	WEIR_BFD_DOWN,
	WEIR_BFD_INIT,
	WEIR_BFD_UP,
};

/* Those that weir sends. A neighbour may send any number below 32. */
enum weir_bfd_diagnostic {
	WEIR_BFD_NO_DIAGNOSTIC = 0,
	WEIR_BFD_DETECTION_EXPIRED = 1,
	WEIR_BFD_NEIGHBOUR_DOWN = 3,
};

struct weir_bfd_control {
	enum weir_bfd_state state;
	uint8_t diagnostic;
	bool poll, final, demand;
	uint8_t multiplier;
	uint32_t my_discriminator, your_discriminator;
	uint32_t desired_tx_us, required_rx_us;
};

/* The headers around a control packet. */
struct weir_bfd_envelope {
	uint64_t src_mac, dst_mac;
	int tci; /* -1 without a tag */
	struct weir_ip src, dst;
	uint8_t dscp;
	uint16_t src_port, dst_port;
};

/* The UDP destination port of a frame, or 0. It checks nothing else, and is for the packet path. */
static inline uint16_t weir_peek_udp_port(const uint8_t *frame, uint32_t bytes)
{
	if (bytes < WEIR_MIN_FRAME_BYTES)
		return 0;

	const bool is_tagged = weir_ether_type(frame) == WEIR_ETHER_VLAN;
	const uint8_t *ip = frame + WEIR_ETHER_BYTES + (is_tagged ? WEIR_VLAN_BYTES : 0), *udp;
	const uint16_t type = weir_get16(ip - sizeof(type));

	if (type == WEIR_ETHER_IPV4 && WEIR_GET(ip, ipv4, protocol) == WEIR_IP_UDP &&
	    !weir_ipv4_is_fragment(ip))
		udp = ip + weir_ipv4_header_bytes(ip);
	else if (type == WEIR_ETHER_IPV6 && WEIR_GET(ip, ipv6, next_header) == WEIR_IP_UDP)
		udp = ip + WEIR_IPV6_BYTES;
	else
		return 0;
	return (uint32_t)(udp - frame) + WEIR_UDP_BYTES <= bytes ? WEIR_GET(udp, udp, dst_port) : 0;
}

/* Reads the headers of a frame that weir_parse() found to be UDP. */
struct weir_bfd_envelope weir_bfd_read_envelope(const uint8_t *frame, const struct weir_headers *h);

/*
 * Reads the packet in such a frame of `bytes`. Returns false if it must be discarded whatever the
 * session's state: for its TTL, its IPv4 checksum or a field's value, or if authenticated.
 */
bool weir_bfd_read(const uint8_t *frame, uint32_t bytes, const struct weir_headers *h,
		   struct weir_bfd_control *control);

/* Writes a frame, and returns its length. */
uint32_t weir_bfd_write(uint8_t *frame, const struct weir_bfd_envelope *envelope,
			const struct weir_bfd_control *control);
