/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/bridge.h"

#include "switch/lag.h"

bool weir_bridge_learn(const struct weir_arrival *arrival, struct rte_mbuf *frame, uint64_t key,
		       uint16_t port)
{
	struct weir_switch_worker *worker = arrival->worker;
	const struct weir_learn_event learn_event = {
		.is_mac = true, .mac = weir_mac_entry(key, port, arrival->now_ps)};

	if (weir_mac_is_group(key)) {
		weir_arrival_drop(arrival, frame, WEIR_DROP_bad_source);
		return false;
	}
	/*
	 * If the other workers cannot be told of the address, it is not stored here either, so that
	 * the next frame from it tries again.
	 */
	if ((worker->handoff != NULL && !weir_handoff_announce(worker->handoff, &learn_event)) ||
	    !weir_mac_table_store(&worker->macs, &learn_event.mac, arrival->now_ps))
		arrival->in->port.counters.unlearned_frames++;
	return true;
}

static void flood_to(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		     struct weir_parsed parsed, unsigned int vlan, unsigned int egress)
{
	weir_frame_meta(frame)->egress = (uint16_t)egress;
	if (weir_bridge_fit(arrival, frame, parsed, vlan,
			    &arrival->worker->sw->port_config[egress]) &&
	    weir_lag_settle_egress(arrival, frame))
		weir_admit_later(arrival->worker, frame);
}

/* The first port from `port` on that a flooded frame goes to, or the number of ports. */
static unsigned int next_member(const struct weir_arrival *arrival, unsigned int vlan,
				unsigned int port)
{
	const struct weir_switch *sw = arrival->worker->sw;

	while (port < sw->port_count &&
	       (port == arrival->port_config->interface ||
		port != sw->port_config[port].interface || !sw->port_config[port].linked ||
		!weir_bridge_is_member(&sw->port_config[port], vlan)))
		port++;
	return port;
}

bool weir_bridge_begin_flood(const struct weir_arrival *arrival, struct rte_mbuf *frame,
			     bool has_egress)
{
	if (!has_egress || weir_mac_is_link_local(weir_ether_dst(weir_frame_data(frame)))) {
		weir_arrival_filter(arrival, frame);
		return false;
	}
	arrival->in->port.counters.flooded_frames++;
	return true;
}

struct rte_mbuf *weir_bridge_copy(const struct weir_arrival *arrival, struct rte_mbuf *frame)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	/* Headroom is sized for one copy of a frame, so flooded copies count as lossy. */
	meta->lossless = false;

	struct rte_mbuf *copy = weir_pool_copy(arrival->worker->node.pool, frame);

	arrival->worker->made_frames++;
	if (copy == NULL)
		weir_port_count_drop(&arrival->in->port, WEIR_DROP_no_mbuf, meta->priority);
	return copy;
}

void weir_bridge_flood(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		       struct weir_parsed parsed, unsigned int vlan)
{
	const unsigned int port_count = arrival->worker->sw->port_count;
	unsigned int egress = next_member(arrival, vlan, 0);

	if (weir_arrival_reduce(arrival, frame) ||
	    !weir_bridge_begin_flood(arrival, frame, egress < port_count))
		return;
	for (unsigned int next; (next = next_member(arrival, vlan, egress + 1)) < port_count;
	     egress = next) {
		struct rte_mbuf *copy = weir_bridge_copy(arrival, frame);

		if (copy != NULL)
			flood_to(arrival, copy, parsed, vlan, egress);
	}
	flood_to(arrival, frame, parsed, vlan, egress);
}

unsigned int weir_bridge_add_train(struct rte_mbuf **frames, unsigned int count, uint32_t bytes,
				   struct weir_burst *burst)
{
	const struct weir_frame_meta first = *weir_frame_meta(frames[0]);
	const uint8_t *model = weir_frame_data(frames[0]);
	/* The Ethernet header, and IP's version and TOS. */
	const uint64_t words[2] = {weir_get64(model), weir_get64(model + 8)};
	const uint16_t queue = burst->queues[0];
	unsigned int i = 1;

	/* A frame that has gained a VLAN tag no longer looks like those behind it. */
	if (first.bytes != bytes)
		return 0;
	for (; i < count; i++) {
		struct rte_mbuf *frame = frames[i];
		struct weir_frame_meta *meta = weir_frame_meta(frame);
		const uint8_t *data = weir_frame_data(frame);

		if (weir_get64(data) != words[0] || weir_get64(data + 8) != words[1] ||
		    weir_frame_bytes(frame) != bytes)
			break;
		meta->bytes = first.bytes;
		meta->cells = first.cells;
		meta->ingress = first.ingress;
		meta->egress = first.egress;
		meta->priority = first.priority;
		meta->ect_ip_at = first.ect_ip_at;
		meta->lossless = first.lossless;
		burst->frames[i] = frame;
		burst->queues[i] = queue;
	}
	return i - 1;
}

/* Assumes that all frames are in the first one's VLAN. A wrong guess only wastes a prefetch. */
void weir_bridge_prefetch(const struct weir_port_config *port_config,
			  const struct weir_mac_table *table, struct rte_mbuf **frames,
			  unsigned int count)
{
	const struct weir_mac_table macs = *table;
	const uint8_t *first = weir_frame_data(frames[0]);
	const unsigned int tag =
		weir_ether_type(first) == WEIR_ETHER_VLAN
			? WEIR_GET(first + WEIR_ETHER_BYTES, vlan, tci) & WEIR_VLAN_ID_MASK
			: 0;
	const unsigned int vlan = tag ?: port_config->vlan;

	for (unsigned int i = 0; i < count; i++) {
		const uint8_t *data = weir_frame_data(frames[i]);

		rte_prefetch0(weir_frame_meta(frames[i]));
		weir_mac_table_prefetch(&macs, weir_mac_key(vlan, weir_ether_src(data)));
		weir_mac_table_prefetch(&macs, weir_mac_key(vlan, weir_ether_dst(data)));
	}
}
