/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives a received frame its class, and finds what forwarding needs of its headers. */
#pragma once

#include "switch/state.h"
#include "wire/ip.h"

/* The port, worker and time at which a burst arrived. */
struct weir_arrival {
	struct weir_switch_worker *worker;
	struct weir_switch_port *in;
	const struct weir_port_config *port_config;
	bool trusts_dscp;
	uint8_t lossless; /* the priorities on which its port has PFC */
	bool is_retry; /* the frame has been waiting for its next hop */
	uint64_t now_ps;
};

static inline struct weir_arrival weir_arrival_at(struct weir_switch_worker *worker,
						  unsigned int port, uint64_t now_ps)
{
	const struct weir_port_config *port_config = &worker->sw->port_config[port];

	return (struct weir_arrival){
		.worker = worker,
		.in = &worker->sw->ports[port],
		.port_config = port_config,
		.trusts_dscp = port_config->spec->trust == WEIR_TRUST_DSCP,
		.lossless = worker->sw->ports[port].port.lossless & worker->sw->lossless,
		.now_ps = now_ps,
	};
}

/* What is known of one frame, beside its weir_frame_meta. */
struct weir_parsed {
	int32_t tci; /* -1 without a tag */
	uint32_t packet_bytes; /* after the Ethernet header and its tag: what an MTU limits */
};

/* Sets the frame's priority, cells and ingress. The caller has checked the frame's length. */
static __rte_always_inline struct weir_parsed weir_classify(const struct weir_arrival *arrival,
							    struct rte_mbuf *frame, uint32_t bytes)
{
	const struct weir_switch *sw = arrival->worker->sw;
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	const uint8_t *data = weir_frame_data(frame);
	unsigned int type = weir_ether_type(data);
	unsigned int l3_at = WEIR_ETHER_BYTES;
	unsigned int priority = 0;
	unsigned int ect_ip_at = 0;
	int32_t tci = -1;

	if (type == WEIR_ETHER_VLAN && bytes >= WEIR_ETHER_BYTES + WEIR_VLAN_BYTES) {
		tci = WEIR_GET(data + WEIR_ETHER_BYTES, vlan, tci);
		type = WEIR_GET(data + WEIR_ETHER_BYTES, vlan, type);
		l3_at += WEIR_VLAN_BYTES;
		priority = tci >> WEIR_VLAN_PCP_SHIFT;
	}
	if (likely((type == WEIR_ETHER_IPV4 || type == WEIR_ETHER_IPV6) &&
		   bytes >= l3_at + WEIR_IPV4_BYTES)) {
		unsigned int traffic_class = weir_ip_traffic_class(data + l3_at);

		if (arrival->trusts_dscp)
			priority = sw->dscp_priority[traffic_class >> 2];
		if ((traffic_class & WEIR_ECN_MASK) != WEIR_ECN_NOT_ECT)
			ect_ip_at = l3_at;
	}
	meta->bytes = (uint16_t)bytes;
	meta->cells = weir_switch_cells(sw, bytes);
	meta->ingress = arrival->in->index;
	meta->priority = (uint8_t)priority;
	meta->ect_ip_at = (uint8_t)ect_ip_at;
	meta->lossless = arrival->lossless >> priority & 1;
	return (struct weir_parsed){tci, bytes - l3_at};
}
