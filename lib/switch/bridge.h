/* SPDX-License-Identifier: BSD-3-Clause */
/* A learning bridge with VLANs (802.1Q). The common case is inline, and the rest is not. */
#pragma once

#include "switch/admission.h"
#include "switch/classify.h"
#include "switch/tag.h"

/* Learns a frame's source. If that is a group address, it drops the frame and returns false. */
bool weir_bridge_learn(const struct weir_arrival *arrival, struct rte_mbuf *frame, uint64_t key,
		       uint16_t port);

/* Counts a frame as flooded; or if it is to go nowhere, takes it over and returns false. */
bool weir_bridge_begin_flood(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			     bool has_egress);
/* A copy of a frame that is being flooded, or NULL if that has been counted as a drop. */
struct rte_mbuf *weir_bridge_copy(const struct weir_arrival *arrival, struct rte_mbuf *frame);

/* Takes over a broadcast, multicast or unknown unicast frame, and sends it to its whole VLAN. */
void weir_bridge_flood(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		       struct weir_parsed parsed, unsigned int vlan);

/* Prefetches the metadata and the MAC entries of a port's burst that has yet to be checked. */
void weir_bridge_prefetch(const struct weir_port_config *port_config,
			  const struct weir_mac_table *table, struct rte_mbuf **frames,
			  unsigned int count);

/*
 * frames[0] was a plain frame of `bytes`, and is all that `burst` has so far. RoCE comes in trains,
 * so this adds those behind it that have the same length, MACs and class, without a lookup. Returns
 * how many that was.
 */
unsigned int weir_bridge_add_train(struct rte_mbuf **frames, unsigned int count, uint32_t bytes,
				   struct weir_burst *burst);

static inline bool weir_bridge_is_member(const struct weir_port_config *port, unsigned int vlan)
{
	return vlan == port->vlan || weir_port_trunks(port->spec, vlan);
}

/* What every frame of a burst needs, read once so that it can stay in registers. */
struct weir_bridging {
	const struct weir_arrival *arrival;
	const struct weir_port_config *port_config; /* by port */
	struct weir_mac_table macs;
	uint64_t fresh_ps; /* an entry that was last seen before this is rewritten */
	uint64_t live_ps; /* and before this, is ignored */
	uint16_t ingress; /* the interface, so that a LAG is one port to the MAC table */
	unsigned int vlan; /* of untagged frames */
};

static inline struct weir_bridging weir_bridging_of(const struct weir_arrival *arrival)
{
	const struct weir_mac_table *macs = &arrival->worker->macs;

	return (struct weir_bridging){
		.arrival = arrival,
		.port_config = arrival->worker->sw->port_config,
		.macs = *macs,
		.fresh_ps = weir_time_before(arrival->now_ps + 1, macs->fresh_ps),
		.live_ps = weir_time_before(arrival->now_ps + 1, macs->life_ps),
		.ingress = arrival->port_config->interface,
		.vlan = arrival->port_config->vlan,
	};
}

/* Gives a frame the tag that its egress, `out`, needs. If it does not fit there, it is dropped. */
static __rte_always_inline bool weir_bridge_fit(const struct weir_arrival *arrival,
						struct rte_mbuf *frame, struct weir_parsed parsed,
						unsigned int vlan,
						const struct weir_port_config *out)
{
	bool tag_is_right = vlan == out->vlan
				    ? parsed.tci < 0
				    : parsed.tci >= 0 && (parsed.tci & WEIR_VLAN_ID_MASK) != 0;

	if (likely(parsed.packet_bytes <= out->mtu_bytes) &&
	    (likely(tag_is_right) || weir_retag(arrival->worker->sw, frame, parsed.tci,
						vlan == out->vlan ? -1 : (int32_t)vlan)))
		return true;
	weir_arrival_drop(arrival, frame, WEIR_DROP_egress_mtu);
	return false;
}

/*
 * Learns a classified frame's source, and looks up its destination. Returns the one egress for
 * which it is to be admitted, or else takes it over and returns -1.
 */
static __rte_always_inline int weir_bridge_forward(const struct weir_bridging *b,
						   struct rte_mbuf *frame, const uint8_t *data,
						   struct weir_parsed parsed)
{
	const struct weir_arrival *arrival = b->arrival;
	unsigned int vlan = b->vlan;

	if (parsed.tci >= 0 && (parsed.tci & WEIR_VLAN_ID_MASK) != 0) {
		vlan = parsed.tci & WEIR_VLAN_ID_MASK;
		if (unlikely(!weir_bridge_is_member(arrival->port_config, vlan))) {
			weir_arrival_drop(arrival, frame, WEIR_DROP_vlan);
			return -1;
		}
	}

	const uint64_t src = weir_mac_key(vlan, weir_ether_src(data));
	uint64_t seen = weir_mac_table_find(&b->macs, src);

	if (unlikely((uint16_t)seen != b->ingress || seen < b->fresh_ps) &&
	    !weir_bridge_learn(arrival, frame, src, b->ingress))
		return -1;
	seen = weir_mac_table_find(&b->macs, weir_mac_key(vlan, weir_ether_dst(data)));

	const uint16_t egress = (uint16_t)seen;

	if (unlikely(egress == WEIR_MAC_UNKNOWN || seen < b->live_ps)) {
		weir_bridge_flood(arrival, frame, parsed, vlan);
		return -1;
	}
	if (unlikely(egress == b->ingress)) {
		weir_arrival_filter(arrival, frame);
		return -1;
	}
	weir_frame_meta(frame)->egress = egress;
	return likely(weir_bridge_fit(arrival, frame, parsed, vlan, &b->port_config[egress]))
		       ? egress
		       : -1;
}
