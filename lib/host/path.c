/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/path.h"

#define HOP_LIMIT 64

static struct weir_ip address_of(const struct weir_node_spec *node, uint32_t endpoint,
				 const struct weir_ip *other)
{
	return other->version != 0 ? *other : weir_ip_add(&node->host.ip, endpoint);
}

void weir_path_init(struct weir_path *path, const struct weir_lab *lab,
		    const struct weir_path_spec *spec)
{
	const struct weir_node_spec *from = &lab->nodes[spec->from.node];
	const struct weir_node_spec *to = &lab->nodes[spec->to.node];
	const struct weir_port_spec *port = &lab->ports[from->first_port];
	struct weir_ip src = address_of(from, spec->from.endpoint, &spec->addresses[0]);
	struct weir_ip dst = address_of(to, spec->to.endpoint, &spec->addresses[1]);
	int tci = port->vlan < 0 ? -1 : spec->priority << WEIR_VLAN_PCP_SHIFT | port->vlan;
	uint8_t *headers = path->headers;

	*path = (struct weir_path){0};
	path->l3_at = weir_ether_write(headers, lab->ports[to->first_port].mac + spec->to.endpoint,
				       port->mac + spec->from.endpoint, tci,
				       src.version == 4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);
	path->l4_at = path->l3_at + weir_ip_write(headers + path->l3_at, &src, &dst,
						  spec->traffic_class, WEIR_IP_UDP, HOP_LIMIT);
	path->ipv4_sum = weir_checksum_sum(headers + path->l3_at, WEIR_IPV4_BYTES);
	WEIR_PUT(headers + path->l4_at, udp, src_port, spec->src_port);
	WEIR_PUT(headers + path->l4_at, udp, dst_port, spec->dst_port);
}

static void mark(const struct weir_path *path, uint8_t *data, unsigned int priority,
		 uint8_t traffic_class)
{
	if (path->l3_at > WEIR_ETHER_BYTES)
		weir_vlan_set_priority(data, priority);
	weir_ip_set_traffic_class(data + path->l3_at, traffic_class);
}

void weir_path_set_class(struct weir_path *path, unsigned int priority, unsigned int dscp)
{
	const uint8_t *ip = path->headers + path->l3_at;

	mark(path, path->headers, priority,
	     (uint8_t)(dscp << 2 | (weir_ip_traffic_class(ip) & WEIR_ECN_MASK)));
	path->ipv4_sum = weir_checksum_sum(ip, WEIR_IPV4_BYTES);
}

void weir_path_reclass(const struct weir_path *path, struct rte_mbuf *frame, unsigned int priority,
		       uint8_t traffic_class)
{
	mark(path, weir_frame_data(frame), priority, traffic_class);
	if (weir_path_is_ipv4(path))
		weir_ipv4_set_checksum(weir_frame_data(frame) + path->l3_at);
}

void weir_path_checksum_udp(const struct weir_path *path, struct rte_mbuf *frame,
			    uint32_t head_bytes)
{
	uint8_t *udp = weir_frame_data(frame) + path->l4_at;
	/* Both addresses come just before the UDP header. */
	uint32_t address_bytes = weir_path_is_ipv4(path) ? WEIR_IPV4_BYTES - WEIR_OFFSET(ipv4, src)
							 : WEIR_IPV6_BYTES - WEIR_OFFSET(ipv6, src);
	uint16_t checksum = weir_checksum_finish(
		WEIR_IP_UDP + WEIR_GET(udp, udp, length) +
		weir_checksum_sum(udp - address_bytes,
				  address_bytes + WEIR_UDP_BYTES + head_bytes));

	WEIR_PUT(udp, udp, checksum, checksum != 0 ? checksum : 0xffff);
}

bool weir_frame_icrc_is_right(struct rte_mbuf *frame, const struct weir_headers *headers)
{
	const uint8_t *data = weir_frame_data(frame);
	const uint8_t *ip = data + headers->l3_at;
	uint32_t elided_bytes = weir_frame_meta(frame)->elided_bytes;
	uint32_t bytes = headers->end_at - WEIR_ICRC_BYTES - headers->l3_at;
	uint32_t icrc;

	if (elided_bytes == 0)
		icrc = weir_icrc(ip, bytes);
	else if (headers->l4_at - headers->l3_at <= WEIR_IPV6_BYTES)
		icrc = weir_icrc_sparse(ip, WEIR_ICRC_HEAD_BYTES, bytes);
	else
		icrc = weir_icrc_sparse_portable(
			ip, frame->data_len - WEIR_FRAME_TAIL_BYTES - headers->l3_at, bytes);
	return icrc == weir_icrc_get(ip + bytes - elided_bytes);
}
