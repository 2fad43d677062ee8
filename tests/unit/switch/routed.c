/* SPDX-License-Identifier: BSD-3-Clause */
#include "routed.h"

#include <stdio.h>

#include "spec/prefix.h"

struct rig *router_create(struct setup setup, const char *routes)
{
	const bool strangers = setup.strangers;
	char text[2048];
	int at = snprintf(text, sizeof(text),
			  "switches.s={ mode = \"router\"; routes = (%s); ports = {", routes);

	for (unsigned int i = 0; i < MAX_PORTS; i++)
		at += snprintf(text + at, sizeof(text) - at,
			       " p%u = { ip = [\"10.0.%u.1/24\", \"fd00:%u::1/64\"]; };", i, i, i);
	snprintf(text + at, sizeof(text) - at, " }; }");
	memmove(setup.overrides + 1, setup.overrides, (MAX_OVERRIDES - 1) * sizeof(char *));
	setup.overrides[0] = text;
	setup.ports = MAX_PORTS;
	setup.strangers = true;

	struct rig *rig = rig_create(&setup);

	for (unsigned int i = 0; !strangers && i < MAX_PORTS; i++) {
		WEIR_FOR_EACH_VERSION(version)
			introduce(rig, i, version);
	}
	return rig;
}

struct weir_ip address(const char *text)
{
	struct weir_ip ip;

	assert_true(weir_ip_parse(text, &ip));
	return ip;
}

struct weir_ip address_at(unsigned int port, unsigned int version, unsigned int host)
{
	char text[WEIR_IP_TEXT_BYTES];

	snprintf(text, sizeof(text), version == 4 ? "10.0.%u.%u" : "fd00:%u::%x", port, host);
	return address(text);
}

void seal(uint8_t *ip)
{
	weir_put16(ip + 10, 0);
	weir_put16(ip + 10, weir_checksum_finish(weir_checksum_sum(ip, WEIR_IPV4_BYTES)));
}

struct rte_mbuf *make_packet(struct rig *rig, struct packet packet)
{
	const struct weir_ip dst = address(packet.dst);
	const struct weir_ip src =
		packet.src != NULL ? address(packet.src) : address_at(packet.from, dst.version, 2);
	const uint32_t bytes = packet.bytes ?: CELL_BYTES;
	struct rte_mbuf *frame = weir_pool_get(rig->ports[packet.from]->node->pool);
	uint8_t *data = memset(weir_frame_data(frame), 0, bytes);
	uint8_t *ip = data + weir_ether_write(data, rig->ports[packet.from]->spec->mac,
					      station(packet.from),
					      packet.tag != 0 ? (uint16_t)packet.tag : -1,
					      dst.version == 4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);
	uint8_t *udp = ip + weir_ip_write(ip, &src, &dst, packet.priority << 5,
					  packet.protocol ?: WEIR_IP_UDP, packet.ttl ?: 64);

	weir_put16(udp, packet.src_port);
	weir_put16(udp + 2, packet.dst_port ?: WEIR_ROCE_UDP_PORT);
	weir_put16(udp + 4, data + bytes - udp);
	weir_bth_write(udp + WEIR_UDP_BYTES, WEIR_OP_SEND_ONLY, 0, packet.qpn, false, 0);
	if (dst.version == 4) {
		weir_put16(ip + 2, data + bytes - ip);
		weir_put16(ip + 6, packet.fragment);
		seal(ip);
	} else {
		weir_put16(ip + 4, data + bytes - udp);
	}
	weir_frame_set_held(frame, bytes);
	return frame;
}

void send_packet(struct rig *rig, struct packet packet)
{
	give(rig, packet.from, make_packet(rig, packet));
	settle(rig);
}

unsigned int route(struct rig *rig, struct packet packet)
{
	uint64_t before[MAX_PORTS];

	for (unsigned int i = 0; i < MAX_PORTS; i++)
		before[i] = queued_cells(rig, i, packet.priority);
	send_packet(rig, packet);
	for (unsigned int i = 0; i < MAX_PORTS; i++) {
		if (queued_cells(rig, i, packet.priority) > before[i]) {
			take_shape(rig, i);
			return i;
		}
	}
	return NOWHERE;
}

void tell(struct rig *rig, unsigned int port, struct weir_neighbour_message message)
{
	struct rte_mbuf *frame = weir_pool_get(rig->ports[port]->node->pool);

	weir_frame_set_held(frame, weir_neighbour_write(weir_frame_data(frame), &message, -1));
	give(rig, port, frame);
	settle(rig);
}

void introduce(struct rig *rig, unsigned int port, unsigned int version)
{
	tell(rig, port,
	     (struct weir_neighbour_message){.is_reply = true,
					     .target = address_at(port, version, 2),
					     .target_mac = station(port),
					     .requester = address_at(port, version, 1),
					     .requester_mac = rig->ports[port]->spec->mac});
}

void expect_unreachable(struct rig *rig, unsigned int code)
{
	settle(rig);

	struct rte_mbuf *frame = take(rig, 0);
	struct weir_headers headers;

	assert_non_null(frame);
	assert_int_equal(
		weir_parse(weir_frame_data(frame), frame->data_len, frame->pkt_len, &headers),
		WEIR_FRAME_IP);

	const uint8_t *icmp = weir_frame_data(frame) + headers.l4_at;

	assert_int_equal(WEIR_GET(icmp, icmp, type), headers.protocol == WEIR_IP_ICMP ? 3 : 1);
	assert_int_equal(WEIR_GET(icmp, icmp, code), code);
	weir_pool_put(rig->pools, frame);
}
