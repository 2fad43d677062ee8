/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/tag.h"

/* Inserts or removes `change` bytes after the MAC addresses. The frame keeps its buffer cells. */
static void resize(struct rte_mbuf *frame, int change)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	uint8_t *data = weir_frame_data(frame);

	memmove(data - change, data, WEIR_MAC_PAIR_BYTES);
	weir_frame_extend(frame, change);
	if (meta->ect_ip_at != 0)
		meta->ect_ip_at += change;
	weir_frame_pad(frame);
}

bool weir_retag(const struct weir_switch *sw, struct rte_mbuf *frame, int32_t tci, int32_t vlan)
{
	const struct weir_frame_meta *meta = weir_frame_meta(frame);

	if (vlan < 0) {
		if (tci >= 0)
			resize(frame, -WEIR_VLAN_BYTES);
		return true;
	}
	if (tci < 0) {
		if (meta->bytes + WEIR_VLAN_BYTES > sw->port_config[meta->egress].max_frame_bytes ||
		    frame->data_off < WEIR_VLAN_BYTES)
			return false;
		resize(frame, WEIR_VLAN_BYTES);
		tci = meta->priority << WEIR_VLAN_PCP_SHIFT;
	}
	WEIR_PUT(weir_frame_data(frame), ether, type, WEIR_ETHER_VLAN);
	WEIR_PUT(weir_frame_data(frame) + WEIR_ETHER_BYTES, vlan, tci,
		 (uint16_t)((tci & ~WEIR_VLAN_ID_MASK) | vlan));
	return true;
}
