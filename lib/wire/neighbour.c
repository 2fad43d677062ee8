/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/neighbour.h"

#define ARP_BYTES 28
/* Hardware type Ethernet, protocol IPv4, and their addresses' lengths; then the operation. */
#define ARP_REQUEST UINT64_C(0x0001080006040001)
#define ARP_REPLY UINT64_C(0x0001080006040002)
#define ARP_SENDER_AT 8
#define ARP_TARGET_AT 18

#define ND_SOLICITATION 135
#define ND_ADVERTISEMENT 136
#define ND_ROUTER 0x80
#define ND_SOLICITED 0x40
#define ND_OVERRIDE 0x20
#define ND_HOP_LIMIT 255
#define ND_TARGET_AT 8
#define ND_OPTIONS_AT 24
#define ND_OPTION_UNIT 8
#define ND_SOURCE_MAC 1
#define ND_TARGET_MAC 2
#define ND_BYTES (ND_OPTIONS_AT + ND_OPTION_UNIT)

static bool read_arp(const uint8_t *arp, struct weir_neighbour_message *message)
{
	if (weir_get64(arp) != ARP_REQUEST && weir_get64(arp) != ARP_REPLY)
		return false;
	message->is_reply = weir_get64(arp) == ARP_REPLY;

	const uint8_t *target = arp + (message->is_reply ? ARP_SENDER_AT : ARP_TARGET_AT);
	const uint8_t *requester = arp + (message->is_reply ? ARP_TARGET_AT : ARP_SENDER_AT);

	message->target_mac = weir_get_mac(target);
	message->target = weir_ip_read(target + 6, 4);
	message->requester_mac = weir_get_mac(requester);
	message->requester = weir_ip_read(requester + 6, 4);
	return true;
}

static bool read_nd(const uint8_t *frame, const struct weir_headers *headers,
		    struct weir_neighbour_message *message)
{
	const uint8_t *ip = frame + headers->l3_at;
	const uint8_t *icmp = frame + headers->l4_at;
	uint32_t bytes = headers->end_at - headers->l4_at;
	uint64_t mac = weir_ether_src(frame);

	if (bytes < ND_OPTIONS_AT || (icmp[0] != ND_SOLICITATION && icmp[0] != ND_ADVERTISEMENT) ||
	    icmp[1] != 0 || ip[7] != ND_HOP_LIMIT || weir_icmpv6_checksum(ip, bytes) != 0)
		return false;
	message->is_reply = icmp[0] == ND_ADVERTISEMENT;
	for (uint32_t at = ND_OPTIONS_AT; at + ND_OPTION_UNIT <= bytes;
	     at += icmp[at + 1] * ND_OPTION_UNIT) {
		if (icmp[at + 1] == 0)
			return false;
		if (icmp[at] == (message->is_reply ? ND_TARGET_MAC : ND_SOURCE_MAC))
			mac = weir_get_mac(icmp + at + 2);
	}
	message->target = weir_ip_read(icmp + ND_TARGET_AT, 6);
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
		return headers->l3_at + (uint32_t)ARP_BYTES <= bytes &&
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
	uint8_t *target = arp + (reply ? ARP_SENDER_AT : ARP_TARGET_AT);
	uint8_t *requester = arp + (reply ? ARP_TARGET_AT : ARP_SENDER_AT);

	weir_put64(arp, reply ? ARP_REPLY : ARP_REQUEST);
	weir_put_mac(target, reply ? message->target_mac : 0);
	memcpy(target + 6, message->target.bytes, 4);
	weir_put_mac(requester, message->requester_mac);
	memcpy(requester + 6, message->requester.bytes, 4);
	return WEIR_MIN_FRAME_BYTES;
}

/* A question goes to the subject's group, and an answer to a node without an address to all. */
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

	weir_put16(ip + 4, ND_BYTES);
	icmp[0] = reply ? ND_ADVERTISEMENT : ND_SOLICITATION;
	if (reply)
		icmp[4] = ND_OVERRIDE | (to_group ? 0 : ND_SOLICITED) |
			  (message->from_router ? ND_ROUTER : 0);
	memcpy(icmp + ND_TARGET_AT, message->target.bytes, 16);
	icmp[ND_OPTIONS_AT] = reply ? ND_TARGET_MAC : ND_SOURCE_MAC;
	icmp[ND_OPTIONS_AT + 1] = 1;
	weir_put_mac(icmp + ND_OPTIONS_AT + 2, src_mac);
	weir_put16(icmp + 2, weir_icmpv6_checksum(ip, ND_BYTES));
	return (uint32_t)(icmp + ND_BYTES - frame);
}

uint32_t weir_neighbour_write(uint8_t *frame, const struct weir_neighbour_message *message, int tci)
{
	memset(frame, 0, WEIR_NEIGHBOUR_MAX_FRAME_BYTES);
	return message->target.version == 4 ? write_arp(frame, message, tci)
					    : write_nd(frame, message, tci);
}
