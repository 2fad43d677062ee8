/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/fixup.h"

#include <isa-l/crc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "wire/icrc.h"
#include "wire/uet.h"

bool weir_packet_can_fix_up(const uint8_t *frame, const struct weir_headers *h)
{
	if (h->protocol == IPPROTO_AH)
		return false;
	if (h->ether_type == WEIR_ETHER_IPV4)
		return !weir_ipv4_is_fragment(frame + h->l3_at);
	return h->protocol != IPPROTO_HOPOPTS && h->protocol != IPPROTO_ROUTING &&
	       h->protocol != IPPROTO_FRAGMENT && h->protocol != IPPROTO_DSTOPTS;
}

/* Where the checksum is in a transport header, or 0 for a protocol that we do not know. */
static uint32_t checksum_at(unsigned int protocol)
{
	switch (protocol) {
	case WEIR_IP_UDP:
		return WEIR_OFFSET(udp, checksum);
	case WEIR_IP_TCP:
		return offsetof(struct tcphdr, check);
	case WEIR_IP_ICMP:
	case WEIR_IP_ICMPV6:
		return WEIR_OFFSET(icmp, checksum);
	default:
		return 0;
	}
}

static void fix_up_transport(uint8_t *frame, const struct weir_headers *h)
{
	const bool v4 = h->ether_type == WEIR_ETHER_IPV4;
	const uint32_t at = checksum_at(h->protocol), bytes = h->end_at - h->l4_at;
	uint8_t *l4 = frame + h->l4_at;

	if (at == 0 || at + 2 > bytes || (h->protocol == WEIR_IP_UDP && weir_get16(l4 + at) == 0))
		return;
	weir_put16(l4 + at, 0);

	uint32_t sum = weir_checksum_sum(l4, bytes);

	if (h->protocol != WEIR_IP_ICMP)
		sum += h->protocol + bytes +
		       weir_checksum_sum(WEIR_IP_FIELD(frame + h->l3_at, v4, src), v4 ? 8 : 32);

	const uint16_t checksum = weir_checksum_finish(sum);

	weir_put16(l4 + at, checksum == 0 && h->protocol == WEIR_IP_UDP ? 0xffff : checksum);
}

/* UET's CRC covers the UDP checksum, so only a packet without one can be put right. */
static void fix_up_uet(uint8_t *frame, const struct weir_headers *h)
{
	const uint8_t *udp = frame + h->l4_at;
	const uint32_t from = h->l3_at + weir_uet_crc_from(frame + h->l3_at);
	const uint32_t crc_at = h->end_at - WEIR_UET_CRC_BYTES;

	if (WEIR_GET(udp, udp, dst_port) == WEIR_UET_UDP_PORT &&
	    WEIR_GET(udp, udp, checksum) == 0 && WEIR_GET(udp, udp, length) == h->end_at - h->l4_at)
		weir_put32(frame + crc_at, weir_uet_crc(frame + from, crc_at - from));
}

/* The ICRC comes before the UDP checksum, which covers it. */
void weir_packet_fix_up(uint8_t *frame, const struct weir_headers *h)
{
	const uint32_t icrc_at = h->end_at - WEIR_ICRC_BYTES;

	if (h->ether_type == WEIR_ETHER_IPV4)
		weir_ipv4_set_checksum(frame + h->l3_at);
	if (h->bth_at != 0)
		weir_icrc_put(frame + icrc_at, weir_icrc(frame + h->l3_at, icrc_at - h->l3_at));
	else if (h->protocol == WEIR_IP_UDP && h->payload_bytes >= WEIR_UET_CRC_BYTES)
		fix_up_uet(frame, h);
	fix_up_transport(frame, h);
}

/* The FCS is sent low byte first, like the ICRC. */
bool weir_frame_ends_in_fcs(const uint8_t *frame, uint32_t bytes)
{
	return bytes >= WEIR_ETHER_BYTES + WEIR_FCS_BYTES &&
	       crc32_gzip_refl(0, frame, bytes - WEIR_FCS_BYTES) ==
		       weir_icrc_get(frame + bytes - WEIR_FCS_BYTES);
}
