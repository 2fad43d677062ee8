/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives a received frame its class, and finds what forwarding needs of its headers. */
#pragma once

#include <rte_byteorder.h>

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
	uint16_t vrf; /* its port's; or for a frame that came out of a tunnel, its tenant */
	uint64_t now_ps;
};

static inline struct weir_arrival weir_arrival_at(struct weir_switch_worker *worker,
						  unsigned int port, uint64_t now_ps)
{
	const struct weir_port_config *port_config = &worker->sw->port_config[port];
	struct weir_switch_port *in = weir_ingress_of(worker, port);

	return (struct weir_arrival){
		.worker = worker,
		.in = in,
		.port_config = port_config,
		.trusts_dscp = port_config->trusts_dscp,
		.lossless = in->port.lossless & worker->sw->lossless,
		.vrf = port_config->vrf,
		.now_ps = now_ps,
	};
}

/* Takes over a classified frame, and counts it as dropped where it arrived. */
static inline void weir_arrival_drop(const struct weir_arrival *arrival, struct rte_mbuf *frame,
				     enum weir_drop reason)
{
	weir_port_drop(&arrival->in->port, frame, reason, weir_frame_meta(frame)->priority);
}

/* Takes over a frame that rightly goes no further, and so is not a drop. */
void weir_arrival_filter(const struct weir_arrival *arrival, struct rte_mbuf *frame);

/* In switch/reduce: takes over a classified frame and returns true, if it is a reduction's. */
bool weir_reducer_take(const struct weir_arrival *arrival, struct rte_mbuf *frame);

/* The same, on any switch. Those frames go to a group, so only slow paths need to ask. */
static inline bool weir_arrival_reduce(const struct weir_arrival *arrival, struct rte_mbuf *frame)
{
	return arrival->worker->sw->reducer != NULL && weir_reducer_take(arrival, frame);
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
	meta->lossless = arrival->lossless >> priority & 1;
	meta->bytes = (uint16_t)bytes;
	meta->cells = weir_switch_cells(sw, bytes);
	meta->ingress = arrival->in->index;
	meta->priority = (uint8_t)priority;
	meta->ect_ip_at = (uint8_t)ect_ip_at;
	return (struct weir_parsed){tci, bytes - l3_at};
}

/* The shortest frame with an IPv4 header. */
#define WEIR_PLAIN_MIN_BYTES (WEIR_ETHER_BYTES + WEIR_IPV4_BYTES)

/*
 * A plain frame is untagged IPv4, and so short that the port takes it. One lookup classifies it.
 * This returns how many lengths are plain, from WEIR_PLAIN_MIN_BYTES on. That is none on a port
 * which classifies in a way of its own, or whose watchdog is dropping.
 */
static inline uint32_t weir_plain_lengths(const struct weir_arrival *arrival)
{
	if (unlikely(!arrival->trusts_dscp || arrival->lossless != arrival->worker->sw->lossless ||
		     arrival->in->shut != 0))
		return 0;
	return WEIR_ETHER_BYTES + arrival->port_config->mtu_bytes + 1 - WEIR_PLAIN_MIN_BYTES;
}

static __rte_always_inline bool weir_is_plain(const uint8_t *data, uint32_t bytes,
					      uint32_t plain_lengths)
{
	uint32_t type_version;

	memcpy(&type_version, data + WEIR_ETHER_TYPE_AT, sizeof(type_version));
	return bytes - WEIR_PLAIN_MIN_BYTES < plain_lengths &&
	       (type_version & RTE_BE32(0xfffff000)) == RTE_BE32(WEIR_ETHER_IPV4 << 16 | 4 << 12);
}

/* As weir_classify(), for a plain frame. Returns its priority. */
static __rte_always_inline unsigned int weir_classify_plain(const struct weir_switch *sw,
							    struct rte_mbuf *frame,
							    const uint8_t *data, uint32_t bytes,
							    uint16_t ingress)
{
	const struct weir_tos_class *class =
		&sw->tos_classes[WEIR_GET(data + WEIR_ETHER_BYTES, ipv4, tos)];
	const uint8_t priority = class->priority, ect_ip_at = class->ect_ip_at;
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	meta->priority = priority;
	meta->ect_ip_at = ect_ip_at;
	meta->lossless = class->lossless;
	meta->bytes = (uint16_t)bytes;
	meta->cells = weir_switch_cells(sw, bytes);
	meta->ingress = ingress;
	return priority;
}
