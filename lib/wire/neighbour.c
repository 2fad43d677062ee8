/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/neighbour.h"

/* Hardware type Ethernet, protocol IPv4, and their addresses' lengths; then the operation. */
#define ARP_REQUEST UINT64_C(0x0001080006040001)
#define ARP_REPLY UINT64_C(0x0001080006040002)

#define ND_ROUTER_SOLICITATION 133
#define ND_ROUTER_ADVERTISEMENT 134
#define ND_SOLICITATION 135
#define ND_ADVERTISEMENT 136
#define ND_ROUTER 0x80
#define ND_SOLICITED 0x40
#define ND_OVERRIDE 0x20
#define ND_HOP_LIMIT 255
#define ND_OPTION_UNIT 8
#define ND_SOURCE_MAC 1
#define ND_TARGET_MAC 2
#define ND_PREFIX 3
#define ND_MTU 5
#define ND_OPTIONS_AT ((uint32_t)sizeof(struct weir_nd_header))
#define ND_BYTES (ND_OPTIONS_AT + ND_OPTION_UNIT)

#define RA_MAX_BYTES 64
#define PREFIX_ON_LINK 0x80
#define PREFIX_AUTONOMOUS 0x40
/* The defaults of RFC 4861, 6.2.1. */
#define PREFIX_VALID_S 2592000
#define PREFIX_PREFERRED_S 604800

struct weir_station_header {
	struct weir_mac_field mac;
	uint8_t ip[4];
};

struct weir_arp_header {
	uint64_t kind; /* ARP_REQUEST or ARP_REPLY */
	struct weir_station_header sender, target;
} __attribute__((packed));

struct weir_nd_header {
	uint8_t type, code;
	uint16_t checksum;
	uint8_t flags, reserved[3], target[16];
};

struct weir_nd_option_header {
	uint8_t type, length; /* in ND_OPTION_UNITs */
	struct weir_mac_field mac;
};

struct weir_ra_header {
	uint8_t type, code;
	uint16_t checksum;
	uint8_t hop_limit, flags;
	uint16_t lifetime_s;
	uint32_t reachable_ms, retransmit_ms;
};

struct weir_mtu_option_header {
	uint8_t type, length, reserved[2];
	uint32_t mtu;
};

struct weir_prefix_option_header {
	uint8_t type, length, bits, flags;
	uint32_t valid_s, preferred_s, reserved;
	uint8_t prefix[16];
};

static const struct weir_ip all_nodes = {.version = 6, .bytes = {0xff, 0x02, [15] = 1}};

static uint64_t group_mac(const struct weir_ip *group)
{
	return UINT64_C(0x3333) << 32 | weir_get32(group->bytes + 12);
}

/* The checks that RFC 4861 asks for every one of its messages. */
static bool is_valid_nd(const uint8_t *frame, const struct weir_headers *headers,
			uint32_t least_bytes)
{
	const uint8_t *ip = frame + headers->l3_at;
	const uint32_t bytes = headers->end_at - headers->l4_at;

	return bytes >= least_bytes && WEIR_GET(frame + headers->l4_at, nd, code) == 0 &&
	       WEIR_GET(ip, ipv6, hop_limit) == ND_HOP_LIMIT &&
	       weir_icmpv6_checksum(ip, bytes) == 0;
}

static bool read_arp(const uint8_t *arp, struct weir_neighbour_message *message)
{
	if (WEIR_GET(arp, arp, kind) != ARP_REQUEST && WEIR_GET(arp, arp, kind) != ARP_REPLY)
		return false;
	message->is_reply = WEIR_GET(arp, arp, kind) == ARP_REPLY;

	const uint8_t *target =
		arp + (message->is_reply ? WEIR_OFFSET(arp, sender) : WEIR_OFFSET(arp, target));
	const uint8_t *requester =
		arp + (message->is_reply ? WEIR_OFFSET(arp, target) : WEIR_OFFSET(arp, sender));

	message->target_mac = WEIR_GET(target, station, mac);
	message->target = weir_ip_read(WEIR_FIELD(target, station, ip), 4);
	message->requester_mac = WEIR_GET(requester, station, mac);
	message->requester = weir_ip_read(WEIR_FIELD(requester, station, ip), 4);
	return true;
}

static bool read_nd(const uint8_t *frame, const struct weir_headers *headers,
		    struct weir_neighbour_message *message)
{
	const uint8_t *ip = frame + headers->l3_at;
	const uint8_t *icmp = frame + headers->l4_at;
	uint32_t bytes = headers->end_at - headers->l4_at;
	uint64_t mac = weir_ether_src(frame);

	if (!is_valid_nd(frame, headers, ND_OPTIONS_AT) ||
	    (WEIR_GET(icmp, nd, type) != ND_SOLICITATION &&
	     WEIR_GET(icmp, nd, type) != ND_ADVERTISEMENT))
		return false;
	message->is_reply = WEIR_GET(icmp, nd, type) == ND_ADVERTISEMENT;
	for (uint32_t at = ND_OPTIONS_AT; at + ND_OPTION_UNIT <= bytes;
	     at += WEIR_GET(icmp + at, nd_option, length) * ND_OPTION_UNIT) {
		if (WEIR_GET(icmp + at, nd_option, length) == 0)
			return false;
		if (WEIR_GET(icmp + at, nd_option, type) ==
		    (message->is_reply ? ND_TARGET_MAC : ND_SOURCE_MAC))
			mac = WEIR_GET(icmp + at, nd_option, mac);
	}
	message->target = weir_ip_read(WEIR_FIELD(icmp, nd, target), 6);
	message->target_mac = message->is_reply ? mac : 0;
	message->requester = message->is_reply ? weir_ip_dst(ip) : weir_ip_src(ip);
	message->requester_mac = message->is_reply ? weir_ether_dst(frame) : mac;
	return true;
}

bool weir_neighbour_read(const uint8_t *frame, uint32_t bytes, const struct weir_headers *headers,
			 struct weir_neighbour_message *message)
{
	message->from_router = false;
	if (headers->ether_type == WEIR_ETHER_ARP)
		return headers->l3_at + sizeof(struct weir_arp_header) <= bytes &&
		       read_arp(frame + headers->l3_at, message);
	return headers->ether_type == WEIR_ETHER_IPV6 && headers->protocol == WEIR_IP_ICMPV6 &&
	       headers->end_at <= bytes && read_nd(frame, headers, message);
}

static uint32_t write_arp(uint8_t *frame, const struct weir_neighbour_message *message, int tci)
{
	bool reply = message->is_reply;
	uint8_t *arp =
		frame + weir_ether_write(frame, reply ? message->requester_mac : WEIR_MAC_BROADCAST,
					 reply ? message->target_mac : message->requester_mac, tci,
					 WEIR_ETHER_ARP);
	uint8_t *target = arp + (reply ? WEIR_OFFSET(arp, sender) : WEIR_OFFSET(arp, target));
	uint8_t *requester = arp + (reply ? WEIR_OFFSET(arp, target) : WEIR_OFFSET(arp, sender));

	WEIR_PUT(arp, arp, kind, reply ? ARP_REPLY : ARP_REQUEST);
	WEIR_PUT(target, station, mac, reply ? message->target_mac : 0);
	memcpy(WEIR_FIELD(target, station, ip), message->target.bytes, 4);
	WEIR_PUT(requester, station, mac, message->requester_mac);
	memcpy(WEIR_FIELD(requester, station, ip), message->requester.bytes, 4);
	return WEIR_MIN_FRAME_BYTES;
}

/* A request goes to the solicited-node group. A reply to :: goes to all nodes. */
static struct weir_ip nd_destination(const struct weir_neighbour_message *message)
{
	static const struct weir_ip unspecified = {.version = 6};
	struct weir_ip group = all_nodes;

	if (message->is_reply)
		return weir_ip_equal(&message->requester, &unspecified) ? group
									: message->requester;
	group.bytes[11] = 1;
	group.bytes[12] = 0xff;
	memcpy(group.bytes + 13, message->target.bytes + 13, 3);
	return group;
}

static uint32_t write_nd(uint8_t *frame, const struct weir_neighbour_message *message, int tci)
{
	bool reply = message->is_reply;
	struct weir_ip dst = nd_destination(message);
	bool to_group = dst.bytes[0] == 0xff;
	uint64_t dst_mac = to_group ? group_mac(&dst) : message->requester_mac;
	uint64_t src_mac = reply ? message->target_mac : message->requester_mac;
	uint8_t *ip = frame + weir_ether_write(frame, dst_mac, src_mac, tci, WEIR_ETHER_IPV6);
	uint8_t *icmp = ip + weir_ip_write(ip, reply ? &message->target : &message->requester, &dst,
					   0, WEIR_IP_ICMPV6, ND_HOP_LIMIT);

	WEIR_PUT(ip, ipv6, payload_length, ND_BYTES);
	WEIR_PUT(icmp, nd, type, reply ? ND_ADVERTISEMENT : ND_SOLICITATION);
	if (reply)
		WEIR_PUT(icmp, nd, flags,
			 ND_OVERRIDE | (to_group ? 0 : ND_SOLICITED) |
				 (message->from_router ? ND_ROUTER : 0));
	memcpy(WEIR_FIELD(icmp, nd, target), message->target.bytes, 16);
	WEIR_PUT(icmp + ND_OPTIONS_AT, nd_option, type, reply ? ND_TARGET_MAC : ND_SOURCE_MAC);
	WEIR_PUT(icmp + ND_OPTIONS_AT, nd_option, length, 1);
	WEIR_PUT(icmp + ND_OPTIONS_AT, nd_option, mac, src_mac);
	WEIR_PUT(icmp, nd, checksum, weir_icmpv6_checksum(ip, ND_BYTES));
	return (uint32_t)(icmp + ND_BYTES - frame);
}

uint32_t weir_neighbour_write(uint8_t *frame, const struct weir_neighbour_message *message, int tci)
{
	memset(frame, 0, WEIR_NEIGHBOUR_MAX_FRAME_BYTES);
	return message->target.version == 4 ? write_arp(frame, message, tci)
					    : write_nd(frame, message, tci);
}

/* Writes an option's type and length, and returns where the next option begins. */
static uint8_t *end_option(uint8_t *option, uint8_t type, size_t bytes)
{
	WEIR_PUT(option, nd_option, type, type);
	WEIR_PUT(option, nd_option, length, (uint8_t)(bytes / ND_OPTION_UNIT));
	return option + bytes;
}

static uint8_t *write_prefix(uint8_t *option, const struct weir_router_advertisement *from)
{
	WEIR_PUT(option, prefix_option, bits, from->prefix_bits);
	WEIR_PUT(option, prefix_option, flags,
		 PREFIX_ON_LINK | (from->prefix_bits == 64 ? PREFIX_AUTONOMOUS : 0));
	WEIR_PUT(option, prefix_option, valid_s, PREFIX_VALID_S);
	WEIR_PUT(option, prefix_option, preferred_s, PREFIX_PREFERRED_S);
	memcpy(WEIR_FIELD(option, prefix_option, prefix), from->prefix.bytes, 16);
	return end_option(option, ND_PREFIX, sizeof(struct weir_prefix_option_header));
}

uint32_t weir_router_advertisement_write(uint8_t *frame,
					 const struct weir_router_advertisement *advertisement,
					 int tci)
{
	const struct weir_ip src = weir_ip_link_local(advertisement->mac);
	uint8_t *ip = frame + weir_ether_write(frame, group_mac(&all_nodes), advertisement->mac,
					       tci, WEIR_ETHER_IPV6);
	uint8_t *icmp = ip + weir_ip_write(ip, &src, &all_nodes, 0, WEIR_IP_ICMPV6, ND_HOP_LIMIT);
	uint8_t *option = icmp + sizeof(struct weir_ra_header);

	memset(icmp, 0, RA_MAX_BYTES);
	WEIR_PUT(icmp, ra, type, ND_ROUTER_ADVERTISEMENT);
	WEIR_PUT(icmp, ra, lifetime_s, advertisement->lifetime_s);
	WEIR_PUT(option, nd_option, mac, advertisement->mac);
	option = end_option(option, ND_SOURCE_MAC, ND_OPTION_UNIT);
	WEIR_PUT(option, mtu_option, mtu, advertisement->mtu_bytes);
	option = end_option(option, ND_MTU, ND_OPTION_UNIT);
	if (advertisement->prefix.version != 0)
		option = write_prefix(option, advertisement);
	WEIR_PUT(ip, ipv6, payload_length, (uint16_t)(option - icmp));
	WEIR_PUT(icmp, ra, checksum, weir_icmpv6_checksum(ip, (uint32_t)(option - icmp)));
	return (uint32_t)(option - frame);
}

bool weir_router_solicitation_read(const uint8_t *frame, uint32_t bytes,
				   const struct weir_headers *headers)
{
	return headers->end_at <= bytes &&
	       is_valid_nd(frame, headers, sizeof(struct weir_icmp_header)) &&
	       WEIR_GET(frame + headers->l4_at, nd, type) == ND_ROUTER_SOLICITATION;
}
