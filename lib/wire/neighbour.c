/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/neighbour.h"

/* Hardware type Ethernet, protocol IPv4, and their addresses' lengths; then the operation. */
#define ARP_REQUEST UINT64_C(0x0001080006040001)
#define ARP_REPLY UINT64_C(0x0001080006040002)

#define ND_SOLICITATION 135
#define ND_ADVERTISEMENT 136
#define ND_ROUTER 0x80
#define ND_SOLICITED 0x40
#define ND_OVERRIDE 0x20
#define ND_HOP_LIMIT 255
#define ND_OPTION_UNIT 8
#define ND_SOURCE_MAC 1
#define ND_TARGET_MAC 2
#define ND_OPTIONS_AT ((uint32_t)sizeof(struct weir_nd_header))
#define ND_BYTES (ND_OPTIONS_AT + ND_OPTION_UNIT)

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

	if (bytes < ND_OPTIONS_AT ||
	    (WEIR_GET(icmp, nd, type) != ND_SOLICITATION &&
	     WEIR_GET(icmp, nd, type) != ND_ADVERTISEMENT) ||
	    WEIR_GET(icmp, nd, code) != 0 || WEIR_GET(ip, ipv6, hop_limit) != ND_HOP_LIMIT ||
	    weir_icmpv6_checksum(ip, bytes) != 0)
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
	struct weir_ip group = {.version = 6, .bytes = {0xff, 0x02, [15] = 1}};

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
	uint64_t dst_mac = to_group ? UINT64_C(0x3333) << 32 | weir_get32(dst.bytes + 12)
				    : message->requester_mac;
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
