/* SPDX-License-Identifier: BSD-3-Clause */
#include "switch/trim.h"

#include "spec/trim.h"
#include "wire/inner.h"

/*
 * Cuts a frame to `bytes`. Nothing but an elided frame's tail is written, so the mbuf's payload
 * stays zeros, and its `icrc_at` still says where the ICRC is to be wiped.
 */
static void cut(struct rte_mbuf *frame, uint32_t bytes)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	const uint32_t held_bytes = RTE_MIN(bytes, (uint32_t)frame->data_len);

	if (meta->elided_bytes != 0) {
		/* The tail now stands for earlier bytes of the frame, so zeros move into it. */
		uint8_t *tail = weir_frame_data(frame) + frame->data_len - WEIR_FRAME_TAIL_BYTES;
		const uint32_t zeros = RTE_MIN(meta->elided_bytes - (bytes - held_bytes),
					       (uint32_t)WEIR_FRAME_TAIL_BYTES);

		memmove(tail + zeros, tail, WEIR_FRAME_TAIL_BYTES - zeros);
		memset(tail, 0, zeros);
		meta->elided_bytes = (uint16_t)(bytes - held_bytes);
	}
	weir_frame_set_held(frame, held_bytes);
	meta->bytes = (uint16_t)bytes;
}

void weir_trim_packet(uint8_t *ip, uint32_t bytes, unsigned int dscp)
{
	weir_ip_set_traffic_class(
		ip, (uint8_t)(dscp << 2 | (weir_ip_traffic_class(ip) & WEIR_ECN_MASK)));
	if (weir_ip_version(ip) == 4) {
		if (bytes < WEIR_GET(ip, ipv4, total_length))
			WEIR_PUT(ip, ipv4, total_length, (uint16_t)bytes);
		weir_ipv4_set_checksum(ip);
	} else if (bytes - WEIR_IPV6_BYTES < WEIR_GET(ip, ipv6, payload_length)) {
		WEIR_PUT(ip, ipv6, payload_length, (uint16_t)(bytes - WEIR_IPV6_BYTES));
	}
}

static void set_pcp(uint8_t *data, int32_t tci, unsigned int priority)
{
	const unsigned int rest = tci & ((1U << WEIR_VLAN_PCP_SHIFT) - 1);

	WEIR_PUT(data + WEIR_ETHER_BYTES, vlan, tci,
		 (uint16_t)(priority << WEIR_VLAN_PCP_SHIFT | rest));
}

bool weir_trim(const struct weir_switch *sw, struct weir_switch_port *out, struct rte_mbuf *frame)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);
	const struct weir_trim_spec *trim = &out->classes[meta->priority].trim;
	uint8_t *data = weir_frame_data(frame);
	struct weir_headers outer;
	const enum weir_frame_kind kind = weir_parse(data, frame->data_len, meta->bytes, &outer);
	struct weir_headers inner = outer;
	uint32_t vni;

	if (kind < WEIR_FRAME_IP || outer.l4_at > frame->data_len)
		return false;
	weir_parse_inner(data, frame->data_len, kind, &inner, &vni);
	if (weir_dscps_have(sw->trimmed_dscps, outer.traffic_class) ||
	    weir_dscps_have(sw->trimmed_dscps, inner.traffic_class))
		return false;

	/* A frame that is short already keeps its length, and is otherwise treated the same. */
	const uint32_t bytes =
		RTE_MAX((uint32_t)trim->size_bytes, (uint32_t)inner.l4_at + WEIR_TRIM_KEPT_BYTES);

	if (bytes < meta->bytes)
		cut(frame, bytes);
	weir_trim_packet(data + outer.l3_at, meta->bytes - outer.l3_at,
			 out->faces_host ? trim->last_hop_dscp : trim->dscp);
	if (outer.tci >= 0)
		set_pcp(data, outer.tci, trim->priority);
	out->port.counters.trimmed_frames++;
	out->port.priorities[meta->priority].trimmed_frames++;
	meta->is_trimmed = true;
	meta->trimmed_from = meta->priority;
	meta->priority = trim->priority;
	meta->cells = weir_switch_cells(sw, meta->bytes);
	return true;
}

bool weir_ect_frame_is_trimmed(const struct weir_switch *sw, struct rte_mbuf *frame)
{
	const uint8_t *ip = weir_frame_data(frame) + weir_frame_meta(frame)->ect_ip_at;

	return weir_dscps_have(sw->trimmed_dscps, weir_ip_traffic_class(ip));
}
