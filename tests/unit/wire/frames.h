/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds RoCEv2 frames for tests. */
#pragma once

#include "wire/icrc.h"
#include "wire/parse.h"

/* A field left zero gives an untagged IPv4 frame from the first host to the second. */
struct test_packet {
	uint8_t opcode;
	uint8_t syndrome;
	uint8_t traffic_class;
	bool ipv6;
	bool back; /* from the second host to the first */
	uint16_t vlan;
	uint16_t source_port;
	uint16_t payload_bytes;
	uint32_t qpn;
	uint32_t psn;
	uint32_t length_bytes; /* of the RETH */
	uint64_t address;
};

/* Returns the length. `frame` has room for WEIR_MAX_FRAME_BYTES. */
static inline uint32_t test_frame(uint8_t *frame, const struct test_packet *p)
{
	const struct weir_opcode_info *info = &weir_opcodes[p->opcode];
	struct weir_ip hosts[2];
	uint32_t pad_bytes = -p->payload_bytes & 3;
	uint32_t udp_bytes = WEIR_UDP_BYTES + WEIR_BTH_BYTES + info->extension_bytes +
			     p->payload_bytes + pad_bytes + WEIR_ICRC_BYTES;

	weir_ip_parse(p->ipv6 ? "fd00::1" : "10.0.0.1", &hosts[0]);
	hosts[1] = weir_ip_add(&hosts[0], 1);

	uint8_t *ip = frame + weir_ether_write(frame, 2, 1, p->vlan ?: -1,
					       p->ipv6 ? WEIR_ETHER_IPV6 : WEIR_ETHER_IPV4);
	uint8_t *udp = ip + weir_ip_write(ip, &hosts[p->back], &hosts[!p->back], p->traffic_class,
					  WEIR_IP_UDP, 64);
	uint8_t *bth = udp + WEIR_UDP_BYTES;
	uint8_t *icrc = udp + udp_bytes - WEIR_ICRC_BYTES;

	memset(udp, 0, udp_bytes);
	weir_put16(ip + (p->ipv6 ? 4 : 2), udp_bytes + (p->ipv6 ? 0 : WEIR_IPV4_BYTES));
	weir_put16(udp, p->source_port);
	weir_put16(udp + 2, WEIR_ROCE_UDP_PORT);
	weir_put16(udp + 4, udp_bytes);
	weir_bth_write(bth, p->opcode, pad_bytes, p->qpn, false, p->psn);
	if (info->flags & WEIR_OPF_RETH)
		weir_reth_write(bth + WEIR_BTH_BYTES, p->address, 0, p->length_bytes);
	if (info->flags & WEIR_OPF_AETH)
		weir_aeth_write(bth + WEIR_BTH_BYTES, p->syndrome, 0);
	weir_icrc_put(icrc, weir_icrc(ip, icrc - ip));
	return udp + udp_bytes - frame;
}
