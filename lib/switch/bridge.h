/* SPDX-License-Identifier: BSD-3-Clause */
/* A learning bridge with VLANs (802.1Q). The common case is inline, and the rest is not. */
#pragma once

#include "switch/admission.h"
#include "switch/classify.h"
#include "switch/tag.h"

void weir_bridge_learn(const struct weir_arrival *arrival, uint64_t key);

/* Takes over a broadcast, multicast or unknown unicast frame, and sends it to its whole VLAN. */
void weir_bridge_flood(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		       struct weir_parsed parsed, unsigned int vlan);

static inline bool weir_bridge_is_member(const struct weir_port_config *port, unsigned int vlan)
{
	return vlan == port->vlan || weir_port_trunks(port->spec, vlan);
}

/* Takes over a frame, tags or untags it as `egress` needs, and admits it. */
static __rte_always_inline void weir_bridge_send(const struct weir_arrival *arrival,
						 struct rte_mbuf *frame, struct weir_parsed parsed,
						 unsigned int vlan, unsigned int egress)
{
	const struct weir_switch *sw = arrival->worker->sw;
	const struct weir_port_config *out = &sw->port_config[egress];
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	bool tag_is_right = vlan == out->vlan
				    ? parsed.tci < 0
				    : parsed.tci >= 0 && (parsed.tci & WEIR_VLAN_ID_MASK) != 0;

	meta->egress = (uint16_t)egress;
	if (unlikely(parsed.packet_bytes > out->mtu_bytes ||
		     (!tag_is_right &&
		      !weir_retag(sw, frame, parsed.tci, vlan == out->vlan ? -1 : (int32_t)vlan))))
		weir_port_drop(&arrival->in->port, frame, WEIR_DROP_egress_mtu, meta->priority);
	else
		weir_admit(arrival->worker, frame);
}

/* Takes over a classified frame: learns its source, and forwards it by its destination. */
static __rte_always_inline void weir_bridge_forward(const struct weir_arrival *arrival,
						    struct rte_mbuf *frame,
						    struct weir_parsed parsed)
{
	const struct weir_mac_table *macs = &arrival->worker->macs;
	struct weir_port *port = &arrival->in->port;
	const uint8_t *data = weir_frame_data(frame);
	unsigned int vlan = arrival->port_config->vlan;

	if (parsed.tci >= 0 && (parsed.tci & WEIR_VLAN_ID_MASK) != 0) {
		vlan = parsed.tci & WEIR_VLAN_ID_MASK;
		if (unlikely(!weir_bridge_is_member(arrival->port_config, vlan))) {
			weir_port_drop(port, frame, WEIR_DROP_vlan,
				       weir_frame_meta(frame)->priority);
			return;
		}
	}

	uint64_t src = weir_mac_key(vlan, weir_ether_src(data));
	uint64_t dst = weir_mac_key(vlan, weir_ether_dst(data));

	/* A group address is never learned, so it too gets here, and is dropped. */
	if (unlikely(weir_mac_table_find(macs, src, macs->fresh_ps, arrival->now_ps) !=
		     arrival->in->index)) {
		if (weir_mac_is_group(src)) {
			weir_port_drop(port, frame, WEIR_DROP_bad_source,
				       weir_frame_meta(frame)->priority);
			return;
		}
		weir_bridge_learn(arrival, src);
	}

	unsigned int egress = weir_mac_table_find(macs, dst, macs->life_ps, arrival->now_ps);

	if (unlikely(egress == WEIR_MAC_UNKNOWN)) {
		weir_bridge_flood(arrival, frame, parsed, vlan);
	} else if (unlikely(egress == arrival->in->index)) {
		port->counters.filtered_frames++;
		weir_pool_put(port->node->pool, frame);
	} else {
		weir_bridge_send(arrival, frame, parsed, vlan, egress);
	}
}
