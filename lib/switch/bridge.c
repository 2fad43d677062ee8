/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/bridge.h"

#define MAC_PAIR_BYTES WEIR_ETHER_TYPE_AT

void weir_bridge_learn(const struct weir_arrival *arrival, uint64_t key)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_mac_entry entry = weir_mac_entry(key, arrival->in->index, arrival->now_ps);

	/* What the others could not be told is not stored, so that the next frame tries again. */
	if ((worker->exchange != NULL && !weir_exchange_announce(worker->exchange, &entry)) ||
	    !weir_mac_table_store(&worker->macs, &entry, arrival->now_ps))
		arrival->in->port.counters.unlearned_frames++;
}

/* Makes the frame `change` bytes longer, just after its addresses. */
static void resize(const struct weir_switch *sw, struct rte_mbuf *frame, int change)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	uint8_t *data = weir_frame_data(frame);

	memmove(data - change, data, MAC_PAIR_BYTES);
	frame->data_off -= change;
	weir_frame_set_held(frame, frame->data_len + change);
	meta->bytes += change;
	if (meta->ect_ip_at != 0)
		meta->ect_ip_at += change;
	if (meta->bytes < WEIR_MIN_FRAME_BYTES) {
		memset(weir_frame_data(frame) + meta->bytes, 0, WEIR_MIN_FRAME_BYTES - meta->bytes);
		meta->bytes = WEIR_MIN_FRAME_BYTES;
		weir_frame_set_held(frame, WEIR_MIN_FRAME_BYTES);
	}
	meta->cells = weir_switch_cells(sw, meta->bytes);
}

bool weir_bridge_retag(const struct weir_switch *sw, struct rte_mbuf *frame, int32_t tci,
		       unsigned int vlan)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);
	const struct weir_port_facts *out = &sw->facts[meta->egress];

	if (vlan == out->vlan) {
		resize(sw, frame, -WEIR_VLAN_BYTES);
		return true;
	}
	if (tci < 0) {
		if (meta->bytes + WEIR_VLAN_BYTES > out->max_frame_bytes ||
		    frame->data_off < WEIR_VLAN_BYTES)
			return false;
		resize(sw, frame, WEIR_VLAN_BYTES);
		tci = meta->priority << WEIR_VLAN_PCP_SHIFT;
	}
	weir_put16(weir_frame_data(frame) + WEIR_ETHER_TYPE_AT, WEIR_ETHER_VLAN);
	weir_put16(weir_frame_data(frame) + WEIR_ETHER_BYTES, (uint16_t)(tci | vlan));
	return true;
}

/* The first port from `port` on that a flooded frame goes to, or the number of ports. */
static unsigned int next_member(const struct weir_arrival *arrival, unsigned int vlan,
				unsigned int port)
{
	const struct weir_switch *sw = arrival->worker->sw;

	while (port < sw->port_count && (port == arrival->in->index || !sw->facts[port].linked ||
					 !weir_bridge_is_member(&sw->facts[port], vlan)))
		port++;
	return port;
}

void weir_bridge_flood(const struct weir_arrival *arrival, struct rte_mbuf *frame,
		       struct weir_parsed parsed, unsigned int vlan)
{
	struct weir_switch_worker *worker = arrival->worker;
	struct weir_port *port = &arrival->in->port;
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	unsigned int egress = next_member(arrival, vlan, 0);

	if (egress == worker->sw->port_count ||
	    weir_mac_is_link_local(weir_ether_dst(weir_frame_data(frame)))) {
		port->counters.filtered_frames++;
		weir_pool_put(port->node->pool, frame);
		return;
	}
	port->counters.flooded_frames++;
	for (unsigned int next;
	     (next = next_member(arrival, vlan, egress + 1)) < worker->sw->port_count;
	     egress = next) {
		/* Headroom is sized for one copy of each frame, so copies are charged to their
		 * queues. */
		meta->lossless = false;

		struct rte_mbuf *copy = weir_pool_copy(port->node->pool, frame);

		worker->extra_copies++;
		if (copy != NULL)
			weir_bridge_send(arrival, copy, parsed, vlan, egress);
		else
			weir_port_count_drop(port, WEIR_DROP_no_mbuf, meta->priority);
	}
	weir_bridge_send(arrival, frame, parsed, vlan, egress);
}
