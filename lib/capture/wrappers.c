/* SPDX-License-Identifier: BSD-3-Clause */
#include "capture/wrappers.h"
#include "wire/vxlan.h"

#include <netinet/in.h>
#include <pcap/dlt.h>
#include <sys/param.h>

/* Endace's record. Only its time is little-endian: seconds, and a binary fraction. */
struct weir_erf_header {
	uint64_t time;
	uint8_t type, flags;
	uint16_t record_length, losses, wire_length;
};

#define ERF_EXTENDED 0x80 /* in the type, and in each extension header's first byte */
#define ERF_EXTENSION_BYTES 8
#define ERF_ETHERNET_PAD_BYTES 2
#define ERF_PORT_MASK 0x03

enum erf_type {
	ERF_ETHERNET = 2,
	ERF_COLOR_ETHERNET = 11,
	ERF_DSM_COLOR_ETHERNET = 16,
	ERF_COLOR_HASH_ETHERNET = 20,
	ERF_IPV4 = 22,
	ERF_IPV6 = 23,
};

/* Arista's header goes on with 32 or 16 bits of seconds, 32 of nanoseconds, and an EtherType. */
struct weir_arista_header {
	uint16_t subtype;
	uint8_t timescale;
	uint8_t format; /* its high four bits */
};

#define ETHER_ARISTA 0xd28b
#define ARISTA_TIMESTAMP 1
#define ARISTA_64_BITS 1
#define ARISTA_48_BITS 2

/* Cisco's has 48 bits of nanoseconds, and an EtherType. */
#define ETHER_CISCO_TTAG 0x8905
#define TTAG_BYTES 8

/* RFC 2784 and 2890. Each of a checksum, a key and a sequence number adds a word. */
struct weir_gre_header {
	uint16_t flags, type;
};

#define GRE_CHECKSUM 0x8000
#define GRE_KEY 0x2000
#define GRE_SEQUENCE 0x1000
#define GRE_ROUTING_AND_VERSION 0x4007
#define GRE_BRIDGING 0x6558
#define GRE_ERSPAN_I_OR_II 0x88be
#define GRE_ERSPAN_III 0x22eb
/* NVIDIA's switches mirror with a header of their own, as SONiC's tests of Everflow show. */
#define GRE_SPECTRUM_MIRROR 0x8949
#define SPECTRUM_MIRROR_BYTES 22

/* draft-foschiano-erspan-03. Type I has no header, and type II has eight bytes. */
struct weir_erspan_header {
	uint16_t version_vlan;
	uint16_t session;
	union {
		uint32_t
			index; /* of type II: the mirrored port and direction, in its low 20 bits */
		uint32_t time;
	};
	uint16_t security_group;
	uint16_t flags;
	/* The platform's subheader, if the flags say so. */
	uint32_t platform_port;
	uint32_t seconds;
};

#define ERSPAN_VERSION_SHIFT 12
#define ERSPAN_VERSION_II 1
#define ERSPAN_VERSION_III 2
#define ERSPAN_TRUNCATED 0x0400
#define ERSPAN_SESSION_MASK 0x03ff
#define ERSPAN_INDEX_MASK 0xfffff
#define ERSPAN_FRAME_TYPE_MASK 0x7c00
#define ERSPAN_FRAME_IP 0x0800
#define ERSPAN_HARDWARE_AND_DIRECTION 0x03f8
#define ERSPAN_GRANULARITY_MASK 0x0006
#define ERSPAN_100_NS 0x0002
#define ERSPAN_IEEE_1588 0x0004
#define ERSPAN_SUBHEADER 0x0001
#define ERSPAN_PLATFORM_SHIFT 26

/* RFC 7348. Linux's default port is older than the standard's. */
#define VXLAN_LINUX_PORT 8472

/* The record becomes that of its bytes from `at` up to `end_at`. */
static enum weir_unwrapping enter(struct weir_record *record, int link_type, uint32_t at,
				  uint32_t end_at)
{
	if (at > MIN(record->held_bytes, end_at))
		return WEIR_WRAPPER_CUT;
	record->link_type = link_type;
	record->frame += at;
	record->held_bytes = MIN(record->held_bytes, end_at) - at;
	record->frame_bytes = end_at - at;
	return WEIR_UNWRAPPED;
}

enum weir_unwrapping weir_unwrap_erf(struct weir_record *record)
{
	const uint8_t *erf = record->frame;
	uint32_t at = sizeof(struct weir_erf_header);

	if (record->held_bytes < at)
		return WEIR_WRAPPER_CUT;

	const uint64_t time = __builtin_bswap64(WEIR_GET(erf, erf, time));
	const uint32_t wire_bytes = WEIR_GET(erf, erf, wire_length);

	for (uint8_t type = WEIR_GET(erf, erf, type); type & ERF_EXTENDED;
	     at += ERF_EXTENSION_BYTES) {
		if (at + ERF_EXTENSION_BYTES > record->held_bytes)
			return WEIR_WRAPPER_CUT;
		type = erf[at];
	}
	/* The file's own time is a coarser copy of this one. */
	if (time != 0)
		record->time_ns = (time >> 32) * WEIR_NS_PER_S +
				  (((uint32_t)time * WEIR_NS_PER_S + (1U << 31)) >> 32);
	weir_record_add_source(record, WEIR_GET(erf, erf, flags) & ERF_PORT_MASK);
	switch (WEIR_GET(erf, erf, type) & ~ERF_EXTENDED) {
	case ERF_ETHERNET:
	case ERF_COLOR_ETHERNET:
	case ERF_DSM_COLOR_ETHERNET:
	case ERF_COLOR_HASH_ETHERNET:
		at += ERF_ETHERNET_PAD_BYTES;
		return enter(record, DLT_EN10MB, at, at + wire_bytes);
	case ERF_IPV4:
	case ERF_IPV6:
		return enter(record, DLT_RAW, at, at + wire_bytes);
	default:
		return WEIR_WRAPS_FOREIGN;
	}
}

static void set_stamp(struct weir_record *record, uint64_t clock, uint64_t time_ns,
		      uint64_t period_ns)
{
	record->parsed.stamp = (struct weir_mirror_stamp){clock, time_ns % period_ns, period_ns};
}

/* Sixteen bits of seconds are enough, since the capture's own time tells how often they wrapped. */
static void set_ptp_stamp(struct weir_record *record, uint64_t clock, uint16_t seconds, uint32_t ns)
{
	if (ns < WEIR_NS_PER_S)
		set_stamp(record, clock, seconds * WEIR_NS_PER_S + ns, WEIR_NS_PER_S << 16);
}

/* The header's length with the EtherType that ends it, or 0 if it is no time stamp. */
static uint32_t arista_bytes(const uint8_t *header)
{
	const unsigned int format = WEIR_GET(header, arista, format) >> 4;

	if (WEIR_GET(header, arista, subtype) != ARISTA_TIMESTAMP ||
	    (format != ARISTA_64_BITS && format != ARISTA_48_BITS))
		return 0;
	return sizeof(struct weir_arista_header) + (format == ARISTA_64_BITS ? 8 : 6) +
	       sizeof(uint16_t);
}

enum weir_unwrapping weir_unwrap_stamp(struct weir_record *record, uint32_t type_at)
{
	const struct weir_headers *h = &record->parsed.headers;
	const uint8_t *header = record->frame + h->l3_at;
	const uint32_t held_bytes = record->held_bytes - h->l3_at;

	if (h->ether_type != ETHER_ARISTA && h->ether_type != ETHER_CISCO_TTAG)
		return WEIR_NOT_WRAPPED;
	if (held_bytes < sizeof(struct weir_arista_header))
		return WEIR_WRAPPER_CUT;

	const uint32_t bytes = h->ether_type == ETHER_ARISTA ? arista_bytes(header) : TTAG_BYTES;

	if (bytes == 0)
		return WEIR_NOT_WRAPPED;
	if (held_bytes < bytes)
		return WEIR_WRAPPER_CUT;

	const uint8_t *next_type = header + bytes - sizeof(uint16_t);
	const uint16_t high = weir_get16(next_type - 6);
	const uint32_t low = weir_get32(next_type - 4);

	if (h->ether_type == ETHER_ARISTA)
		set_ptp_stamp(record, record->source, high, low);
	else
		set_stamp(record, record->source, (uint64_t)high << 32 | low, UINT64_C(1) << 48);
	/* The link-layer header moves up over the stamp, which leaves the frame as it was sent. */
	weir_put16(record->frame + type_at, weir_get16(next_type));
	memmove(record->frame + bytes, record->frame, h->l3_at);
	return enter(record, record->link_type, bytes, record->frame_bytes);
}

/* An IP packet that may carry a tunnel. Offsets are into the record's frame. */
struct carrier {
	uint8_t protocol;
	uint32_t at; /* of the next header */
	uint32_t end_at;
	uint32_t held_bytes; /* no further than end_at */
	bool is_partial; /* it is a first fragment, or was trimmed */
	uint64_t sender;
};

static bool holds(const struct carrier *carrier, uint32_t bytes)
{
	return carrier->at + bytes <= carrier->held_bytes;
}

/* Unlike weir_parse_l3(), this takes a first fragment or a trimmed packet, for the headers in it.
 */
static bool read_carrier(const struct weir_record *record, struct carrier *carrier)
{
	struct weir_headers h = {.ether_type = record->parsed.headers.ether_type,
				 .l3_at = record->parsed.headers.l3_at};
	const uint8_t *ip = record->frame + h.l3_at;

	weir_parse_l3(record->frame, record->held_bytes, UINT16_MAX, &h);
	if (h.l4_at == 0 || (h.protocol != IPPROTO_GRE && h.protocol != WEIR_IP_UDP))
		return false;

	const uint16_t fragment =
		h.ether_type == WEIR_ETHER_IPV4 ? WEIR_GET(ip, ipv4, fragment) : 0;
	const struct weir_ip sender = weir_ip_src(ip);

	*carrier = (struct carrier){
		.protocol = h.protocol,
		.at = h.l4_at,
		.end_at = MIN(h.end_at, record->frame_bytes),
		.held_bytes = MIN(h.end_at, record->held_bytes),
		.is_partial =
			h.end_at > record->frame_bytes || (fragment & WEIR_IPV4_MORE_FRAGMENTS),
		.sender = weir_mix64(weir_get64(sender.bytes)) ^
			  weir_get64(sender.bytes + sizeof(uint64_t)),
	};
	return (fragment & WEIR_IPV4_FRAGMENT_OFFSET) == 0;
}

static enum weir_unwrapping enter_tunnel(struct weir_record *record, const struct carrier *carrier,
					 int link_type, uint32_t header_bytes)
{
	record->parsed.was_tunnelled = true;
	record->parsed.is_trimmed |= carrier->is_partial;
	weir_record_add_source(record, carrier->sender);
	return enter(record, link_type, carrier->at + header_bytes, carrier->end_at);
}

/* An overlay, unlike a mirror's tunnel, is on the frame's own path. So its ECN mark counts. */
static enum weir_unwrapping enter_overlay(struct weir_record *record, const struct carrier *carrier,
					  int link_type, uint32_t header_bytes)
{
	const uint8_t *ip = record->frame + record->parsed.headers.l3_at;

	record->parsed.has_outer_mark |= (weir_ip_traffic_class(ip) & WEIR_ECN_MASK) == WEIR_ECN_CE;
	return enter_tunnel(record, carrier, link_type, header_bytes);
}

/*
 * Ticks of 100 us are coarser than a capture's own times, and the header does not tell the length
 * of a custom tick. Only platforms 5 and 6 say that IEEE 1588's seconds are in the subheader.
 */
static void read_erspan_stamp(struct weir_record *record, const uint8_t *erspan, uint64_t clock)
{
	const uint16_t flags = WEIR_GET(erspan, erspan, flags);
	const uint32_t time = WEIR_GET(erspan, erspan, time);
	const uint32_t platform =
		flags & ERSPAN_SUBHEADER
			? WEIR_GET(erspan, erspan, platform_port) >> ERSPAN_PLATFORM_SHIFT
			: 0;

	if ((flags & ERSPAN_GRANULARITY_MASK) == ERSPAN_100_NS)
		set_stamp(record, clock, time * UINT64_C(100), UINT64_C(100) << 32);
	else if ((flags & ERSPAN_GRANULARITY_MASK) == ERSPAN_IEEE_1588 &&
		 (platform == 5 || platform == 6))
		set_ptp_stamp(record, clock, (uint16_t)WEIR_GET(erspan, erspan, seconds), time);
}

static enum weir_unwrapping unwrap_erspan(struct weir_record *record, const struct carrier *carrier)
{
	const uint8_t *erspan = record->frame + carrier->at;
	uint32_t bytes = WEIR_OFFSET(erspan, security_group);

	if (!holds(carrier, bytes))
		return WEIR_WRAPPER_CUT;

	const unsigned int version = WEIR_GET(erspan, erspan, version_vlan) >> ERSPAN_VERSION_SHIFT;
	const uint16_t session = WEIR_GET(erspan, erspan, session);

	if (version != ERSPAN_VERSION_II && version != ERSPAN_VERSION_III)
		return WEIR_WRAPS_FOREIGN;
	record->parsed.is_trimmed |= (session & ERSPAN_TRUNCATED) != 0;
	weir_record_add_source(record, session & ERSPAN_SESSION_MASK);
	if (version == ERSPAN_VERSION_II) {
		weir_record_add_source(record, WEIR_GET(erspan, erspan, index) & ERSPAN_INDEX_MASK);
		return enter_tunnel(record, carrier, DLT_EN10MB, bytes);
	}
	bytes = WEIR_OFFSET(erspan, platform_port);
	if (holds(carrier, bytes) && (WEIR_GET(erspan, erspan, flags) & ERSPAN_SUBHEADER))
		bytes = sizeof(struct weir_erspan_header);
	if (!holds(carrier, bytes))
		return WEIR_WRAPPER_CUT;

	const uint16_t flags = WEIR_GET(erspan, erspan, flags);
	const uint16_t frame_type = flags & ERSPAN_FRAME_TYPE_MASK;

	if (frame_type != 0 && frame_type != ERSPAN_FRAME_IP)
		return WEIR_WRAPS_FOREIGN;
	weir_record_add_source(record, flags & ERSPAN_HARDWARE_AND_DIRECTION);
	if (flags & ERSPAN_SUBHEADER)
		weir_record_add_source(record, WEIR_GET(erspan, erspan, platform_port));
	read_erspan_stamp(record, erspan, carrier->sender);
	return enter_tunnel(record, carrier, frame_type == 0 ? DLT_EN10MB : DLT_RAW, bytes);
}

static enum weir_unwrapping unwrap_gre(struct weir_record *record, struct carrier *carrier,
				       bool opens_overlays)
{
	const uint8_t *gre = record->frame + carrier->at;

	if (!holds(carrier, sizeof(struct weir_gre_header)))
		return WEIR_NOT_WRAPPED;

	const uint16_t flags = WEIR_GET(gre, gre, flags), type = WEIR_GET(gre, gre, type);

	if (flags & GRE_ROUTING_AND_VERSION)
		return WEIR_NOT_WRAPPED;
	carrier->at += sizeof(struct weir_gre_header) +
		       sizeof(uint32_t) *
			       __builtin_popcount(flags & (GRE_CHECKSUM | GRE_KEY | GRE_SEQUENCE));
	if (type == GRE_ERSPAN_I_OR_II && !(flags & GRE_SEQUENCE))
		return enter_tunnel(record, carrier, DLT_EN10MB, 0);
	if (type == GRE_ERSPAN_I_OR_II || type == GRE_ERSPAN_III)
		return unwrap_erspan(record, carrier);
	if (type == GRE_SPECTRUM_MIRROR)
		return enter_tunnel(record, carrier, DLT_EN10MB, SPECTRUM_MIRROR_BYTES);
	if (!opens_overlays ||
	    (type != GRE_BRIDGING && type != WEIR_ETHER_IPV4 && type != WEIR_ETHER_IPV6))
		return WEIR_NOT_WRAPPED;
	return enter_overlay(record, carrier, type == GRE_BRIDGING ? DLT_EN10MB : DLT_RAW, 0);
}

static enum weir_unwrapping unwrap_vxlan(struct weir_record *record, const struct carrier *carrier)
{
	const uint32_t bytes = WEIR_UDP_BYTES + sizeof(struct weir_vxlan_header);

	if (!holds(carrier, bytes))
		return WEIR_NOT_WRAPPED;

	const uint8_t *udp = record->frame + carrier->at, *vxlan = udp + WEIR_UDP_BYTES;
	const uint16_t port = WEIR_GET(udp, udp, dst_port);

	if ((port != WEIR_VXLAN_UDP_PORT && port != VXLAN_LINUX_PORT) ||
	    !(WEIR_GET(vxlan, vxlan, flags) & WEIR_VXLAN_HAS_VNI))
		return WEIR_NOT_WRAPPED;
	record->parsed.vni = WEIR_GET(vxlan, vxlan, vni) >> 8;
	return enter_overlay(record, carrier, DLT_EN10MB, bytes);
}

enum weir_unwrapping weir_unwrap_tunnel(struct weir_record *record, bool opens_overlays)
{
	struct carrier carrier;

	if (!read_carrier(record, &carrier))
		return WEIR_NOT_WRAPPED;
	if (carrier.protocol == IPPROTO_GRE)
		return unwrap_gre(record, &carrier, opens_overlays);
	return opens_overlays ? unwrap_vxlan(record, &carrier) : WEIR_NOT_WRAPPED;
}
