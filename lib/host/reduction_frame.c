/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/reduction_frame.h"

void weir_reduction_path_init(struct weir_path *path, uint64_t mac, const struct weir_ip *source,
			      int vlan)
{
	const bool v4 = source->version == 4;
	const struct weir_ip group = weir_reduction_group(source->version);
	uint8_t *headers = path->headers;

	*path = (struct weir_path){0};
	path->l3_at =
		weir_ether_write(headers, v4 ? WEIR_REDUCTION_IPV4_MAC : WEIR_REDUCTION_IPV6_MAC,
				 mac, vlan, v4 ? WEIR_ETHER_IPV4 : WEIR_ETHER_IPV6);
	path->l4_at = path->l3_at +
		      weir_ip_write(headers + path->l3_at, source, &group, 0, WEIR_IP_UDP, 1);
	path->ipv4_sum = weir_checksum_sum(headers + path->l3_at, WEIR_IPV4_BYTES);
	WEIR_PUT(headers + path->l4_at, udp, src_port, weir_roce_label_port(0));
	WEIR_PUT(headers + path->l4_at, udp, dst_port, WEIR_ROCE_UDP_PORT);
}

void weir_reduction_make(struct weir_path *path, struct rte_mbuf *frame,
			 const struct weir_pool *pool, bool is_dirty,
			 const struct weir_reduction_message *message)
{
	const uint32_t bytes = WEIR_BTH_BYTES + WEIR_REDUCTION_HEADER_BYTES +
			       RTE_ALIGN_CEIL(message->payload_bytes, 4);

	weir_path_set_class(path, message->priority, message->dscp);

	uint8_t *bth = weir_path_begin(path, frame);

	if (is_dirty)
		memset(bth, 0, bytes);
	weir_path_finish_roce(path, frame, pool, weir_reduction_write(bth, message), bytes);
}
