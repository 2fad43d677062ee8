/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/bfd.h"

#include "wire/fixup.h"

#define VERSION 1
#define VERSION_SHIFT 5
#define DIAGNOSTIC_MASK 0x1f
#define STATE_SHIFT 6
#define POLL 0x20
#define FINAL 0x10
#define AUTHENTICATED 0x04
#define DEMAND 0x02
#define MULTIPOINT 0x01
/* A packet that has crossed a router has less, and so cannot be from a neighbour (RFC 5881, 5). */
#define TTL 255
#define BFD_BYTES ((uint32_t)sizeof(struct weir_bfd_header))

struct weir_bfd_header {
	uint8_t version_diagnostic, state_flags, multiplier, length;
	uint32_t my_discriminator, your_discriminator;
	uint32_t desired_tx_us, required_rx_us, required_echo_rx_us;
};

struct weir_bfd_envelope weir_bfd_read_envelope(const uint8_t *frame, const struct weir_headers *h)
{
	return (struct weir_bfd_envelope){
		.src_mac = weir_ether_src(frame),
		.dst_mac = weir_ether_dst(frame),
		.tci = h->tci,
		.src = weir_ip_src(frame + h->l3_at),
		.dst = weir_ip_dst(frame + h->l3_at),
		.dscp = h->traffic_class >> 2,
		.src_port = WEIR_GET(frame + h->l4_at, udp, src_port),
		.dst_port = WEIR_GET(frame + h->l4_at, udp, dst_port),
	};
}

/* The UDP checksum is not checked: Linux leaves it unfinished on a veth pair or a TAP. */
static bool is_from_neighbour(const uint8_t *ip)
{
	return weir_ip_version(ip) == 4
		       ? WEIR_GET(ip, ipv4, ttl) == TTL && weir_ipv4_checksum_is_right(ip)
		       : WEIR_GET(ip, ipv6, hop_limit) == TTL;
}

/* The checks are those of RFC 5880, 6.8.6. */
bool weir_bfd_read(const uint8_t *frame, uint32_t bytes, const struct weir_headers *h,
		   struct weir_bfd_control *control)
{
	const uint8_t *bfd = frame + h->payload_at;

	if (h->end_at > bytes || h->payload_bytes < BFD_BYTES ||
	    !is_from_neighbour(frame + h->l3_at))
		return false;

	const uint8_t flags = WEIR_GET(bfd, bfd, state_flags);

	*control = (struct weir_bfd_control){
		.state = flags >> STATE_SHIFT,
		.diagnostic = WEIR_GET(bfd, bfd, version_diagnostic) & DIAGNOSTIC_MASK,
		.poll = (flags & POLL) != 0,
		.final = (flags & FINAL) != 0,
		.demand = (flags & DEMAND) != 0,
		.multiplier = WEIR_GET(bfd, bfd, multiplier),
		.my_discriminator = WEIR_GET(bfd, bfd, my_discriminator),
		.your_discriminator = WEIR_GET(bfd, bfd, your_discriminator),
		.desired_tx_us = WEIR_GET(bfd, bfd, desired_tx_us),
		.required_rx_us = WEIR_GET(bfd, bfd, required_rx_us),
	};
	return WEIR_GET(bfd, bfd, version_diagnostic) >> VERSION_SHIFT == VERSION &&
	       WEIR_GET(bfd, bfd, length) >= BFD_BYTES &&
	       WEIR_GET(bfd, bfd, length) <= h->payload_bytes && control->multiplier != 0 &&
	       (flags & (AUTHENTICATED | MULTIPOINT)) == 0 && control->my_discriminator != 0 &&
	       (control->your_discriminator != 0 || control->state <= WEIR_BFD_DOWN);
}

static void write_control(uint8_t *bfd, const struct weir_bfd_control *control)
{
	WEIR_PUT(bfd, bfd, version_diagnostic, VERSION << VERSION_SHIFT | control->diagnostic);
	WEIR_PUT(bfd, bfd, state_flags,
		 control->state << STATE_SHIFT | (control->poll ? POLL : 0) |
			 (control->final ? FINAL : 0) | (control->demand ? DEMAND : 0));
	WEIR_PUT(bfd, bfd, multiplier, control->multiplier);
	WEIR_PUT(bfd, bfd, length, BFD_BYTES);
	WEIR_PUT(bfd, bfd, my_discriminator, control->my_discriminator);
	WEIR_PUT(bfd, bfd, your_discriminator, control->your_discriminator);
	WEIR_PUT(bfd, bfd, desired_tx_us, control->desired_tx_us);
	WEIR_PUT(bfd, bfd, required_rx_us, control->required_rx_us);
	WEIR_PUT(bfd, bfd, required_echo_rx_us, 0);
}

uint32_t weir_bfd_write(uint8_t *frame, const struct weir_bfd_envelope *envelope,
			const struct weir_bfd_control *control)
{
	const bool v4 = envelope->src.version == 4;
	const uint16_t udp_bytes = WEIR_UDP_BYTES + BFD_BYTES;
	struct weir_headers h = {.ether_type = v4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6,
				 .protocol = WEIR_IP_UDP};

	h.l3_at = weir_ether_write(frame, envelope->dst_mac, envelope->src_mac, envelope->tci,
				   h.ether_type);
	h.l4_at = h.l3_at + weir_ip_write(frame + h.l3_at, &envelope->src, &envelope->dst,
					  envelope->dscp << 2, WEIR_IP_UDP, TTL);
	h.end_at = h.l4_at + udp_bytes;
	if (v4)
		WEIR_PUT(frame + h.l3_at, ipv4, total_length, h.end_at - h.l3_at);
	else
		WEIR_PUT(frame + h.l3_at, ipv6, payload_length, udp_bytes);
	WEIR_PUT(frame + h.l4_at, udp, src_port, envelope->src_port);
	WEIR_PUT(frame + h.l4_at, udp, dst_port, envelope->dst_port);
	WEIR_PUT(frame + h.l4_at, udp, length, udp_bytes);
	/* Any checksum but 0, which would mean none, is recomputed. */
	WEIR_PUT(frame + h.l4_at, udp, checksum, 1);
	write_control(frame + h.l4_at + WEIR_UDP_BYTES, control);
	weir_packet_fix_up(frame, &h);
	return h.end_at;
}
