/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the headers of a received frame, and checks that their lengths agree. */
#pragma once

#include "wire/ether.h"
#include "wire/ip.h"
#include "wire/roce.h"

/* The innermost header that was recognised. */
enum weir_frame_kind {
	WEIR_FRAME_MALFORMED, /* a header is cut short, or lengths contradict each other */
	/*
	 * UDP whose length is more than its IP packet has room for, as a switch leaves it by
	 * trimming. The payload is what is left. Only its DSCP tells it from a malformed frame.
	 */
	WEIR_FRAME_TRIMMED,
	WEIR_FRAME_OTHER, /* not IP: see ether_type */
	WEIR_FRAME_IP, /* not UDP, or a fragment */
	WEIR_FRAME_UDP,
	WEIR_FRAME_ROCE,
};

/* Whether all the frame's lengths agree. */
static inline bool weir_frame_is_sound(enum weir_frame_kind kind)
{
	return kind > WEIR_FRAME_TRIMMED;
}

/* Offsets count from the frame's first byte. A field is set if the frame's kind has its header. */
struct weir_headers {
	uint16_t ether_type; /* after the tag, if there is one */
	int32_t tci; /* -1 without a tag */
	uint16_t l3_at;
	uint16_t l4_at;
	uint16_t end_at; /* where the IP packet ends; Ethernet padding or an FCS may follow */
	uint8_t protocol;
	uint8_t traffic_class;
	uint16_t bth_at;
	uint16_t payload_at; /* of UDP, or of RoCE after its extension headers */
	uint16_t payload_bytes; /* without RoCE's pad and ICRC */
};

static inline enum weir_frame_kind weir_parse_bth(const uint8_t *frame, uint32_t held_bytes,
						  uint32_t at, struct weir_headers *h)
{
	if (at + WEIR_BTH_BYTES > held_bytes)
		return WEIR_FRAME_MALFORMED;

	const uint8_t *bth = frame + at;
	uint32_t trailer_bytes = weir_bth_pad_bytes(bth) + WEIR_ICRC_BYTES;

	h->bth_at = at;
	at += WEIR_BTH_BYTES + weir_opcodes[weir_bth_opcode(bth)].extension_bytes;
	if (at + trailer_bytes > h->end_at)
		return WEIR_FRAME_MALFORMED;
	h->payload_at = at;
	h->payload_bytes = h->end_at - at - trailer_bytes;
	/* Checked last, so that the offsets are set even if a capture cut the extension headers. */
	return at > held_bytes ? WEIR_FRAME_MALFORMED : WEIR_FRAME_ROCE;
}

static inline enum weir_frame_kind weir_parse_udp(const uint8_t *frame, uint32_t held_bytes,
						  struct weir_headers *h)
{
	const uint8_t *udp = frame + h->l4_at;
	uint32_t at = h->l4_at + WEIR_UDP_BYTES;

	if (at > held_bytes || at > h->end_at)
		return WEIR_FRAME_MALFORMED;

	const int missing_bytes = WEIR_GET(udp, udp, length) - (h->end_at - h->l4_at);

	if (missing_bytes == 0 && WEIR_GET(udp, udp, dst_port) == WEIR_ROCE_UDP_PORT)
		return weir_parse_bth(frame, held_bytes, at, h);
	if (missing_bytes < 0)
		return WEIR_FRAME_MALFORMED;
	h->payload_at = at;
	h->payload_bytes = h->end_at - at;
	return missing_bytes == 0 ? WEIR_FRAME_UDP : WEIR_FRAME_TRIMMED;
}

/* If UDP follows a hop-by-hop header of this IPv6 packet, moves `h` there and says so. */
static inline enum weir_frame_kind weir_parse_hop_by_hop(const uint8_t *frame, uint32_t held_bytes,
							 struct weir_headers *h)
{
	const uint32_t bytes = weir_ipv6_options_bytes(
		frame + h->l3_at, (held_bytes < h->end_at ? held_bytes : h->end_at) - h->l3_at);

	if (bytes == 0 || WEIR_GET(frame + h->l4_at, extension, next_header) != WEIR_IP_UDP)
		return WEIR_FRAME_IP;
	/* A switch that trims may cut a frame short even of its UDP header. */
	if (h->l4_at + bytes + WEIR_UDP_BYTES > h->end_at) {
		h->payload_at = h->l4_at + WEIR_UDP_BYTES;
		h->payload_bytes = 0;
		return WEIR_FRAME_TRIMMED;
	}
	h->l4_at += bytes;
	h->protocol = WEIR_IP_UDP;
	return WEIR_FRAME_UDP;
}

/*
 * Parses the packet at h->l3_at, whose type is h->ether_type. The frame is `frame_bytes` long, and
 * its first `held_bytes` may be read. All headers must be among those.
 */
static inline enum weir_frame_kind weir_parse_l3(const uint8_t *frame, uint32_t held_bytes,
						 uint32_t frame_bytes, struct weir_headers *h)
{
	const uint8_t *ip = frame + h->l3_at;
	uint32_t l4_at, end_at;
	bool fragment = false;

	if (h->ether_type == WEIR_ETHER_IPV4) {
		if (h->l3_at + (uint32_t)WEIR_IPV4_BYTES > held_bytes ||
		    !weir_ipv4_start_is_valid(ip))
			return WEIR_FRAME_MALFORMED;
		l4_at = h->l3_at + weir_ipv4_header_bytes(ip);
		end_at = h->l3_at + WEIR_GET(ip, ipv4, total_length);
		fragment = weir_ipv4_is_fragment(ip);
		h->protocol = WEIR_GET(ip, ipv4, protocol);
	} else if (h->ether_type == WEIR_ETHER_IPV6) {
		if (h->l3_at + (uint32_t)WEIR_IPV6_BYTES > held_bytes || weir_ip_version(ip) != 6)
			return WEIR_FRAME_MALFORMED;
		l4_at = h->l3_at + WEIR_IPV6_BYTES;
		end_at = l4_at + WEIR_GET(ip, ipv6, payload_length);
		h->protocol = WEIR_GET(ip, ipv6, next_header);
	} else {
		return WEIR_FRAME_OTHER;
	}
	if (l4_at > end_at || end_at > frame_bytes || end_at > UINT16_MAX)
		return WEIR_FRAME_MALFORMED;
	h->l4_at = l4_at;
	h->end_at = end_at;
	h->traffic_class = weir_ip_traffic_class(ip);
	if (h->protocol != WEIR_IP_UDP || fragment) {
		const enum weir_frame_kind kind =
			h->ether_type == WEIR_ETHER_IPV6
				? weir_parse_hop_by_hop(frame, held_bytes, h)
				: WEIR_FRAME_IP;

		if (kind != WEIR_FRAME_UDP)
			return kind;
	}
	return weir_parse_udp(frame, held_bytes, h);
}

/* As weir_parse_l3(), from the Ethernet header on. */
static inline enum weir_frame_kind weir_parse(const uint8_t *frame, uint32_t held_bytes,
					      uint32_t frame_bytes, struct weir_headers *h)
{
	*h = (struct weir_headers){.tci = -1, .l3_at = WEIR_ETHER_BYTES};
	if (held_bytes < WEIR_ETHER_BYTES + WEIR_VLAN_BYTES)
		return WEIR_FRAME_MALFORMED;
	h->ether_type = weir_ether_type(frame);
	if (h->ether_type == WEIR_ETHER_VLAN) {
		h->tci = WEIR_GET(frame + WEIR_ETHER_BYTES, vlan, tci);
		h->ether_type = WEIR_GET(frame + WEIR_ETHER_BYTES, vlan, type);
		h->l3_at += WEIR_VLAN_BYTES;
	}
	return weir_parse_l3(frame, held_bytes, frame_bytes, h);
}
