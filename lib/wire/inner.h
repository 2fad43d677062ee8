/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the headers of the frame within a VXLAN packet, for what watches or impairs an underlay. */
#pragma once

#include <rte_common.h>

#include "wire/parse.h"
#include "wire/vxlan.h"

/*
 * For a frame that has been parsed as `kind`. If it is VXLAN around a sound frame, this sets `vni`
 * and makes `h` describe that frame, with offsets that still count from the outer frame's first
 * byte. An ECN-capable packet counts as marked if its tunnel is. Returns the kind that `h` has.
 */
static inline enum weir_frame_kind weir_parse_inner(const uint8_t *frame, uint32_t held_bytes,
						    enum weir_frame_kind kind,
						    struct weir_headers *h, uint32_t *vni)
{
	if (kind != WEIR_FRAME_UDP ||
	    WEIR_GET(frame + h->l4_at, udp, dst_port) != WEIR_VXLAN_UDP_PORT)
		return kind;

	const uint8_t *vxlan = frame + h->payload_at;
	const uint32_t l3_at = h->payload_at + WEIR_VXLAN_BYTES + WEIR_ETHER_BYTES;

	if (l3_at > RTE_MIN(held_bytes, (uint32_t)h->end_at) ||
	    (WEIR_GET(vxlan, vxlan, flags) & WEIR_VXLAN_HAS_VNI) == 0)
		return kind;

	struct weir_headers inner = {.ether_type = weir_ether_type(vxlan + WEIR_VXLAN_BYTES),
				     .tci = -1,
				     .l3_at = (uint16_t)l3_at};
	const enum weir_frame_kind inner_kind = weir_parse_l3(frame, held_bytes, h->end_at, &inner);

	if (inner_kind == WEIR_FRAME_MALFORMED)
		return kind;
	if ((h->traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE &&
	    (inner.traffic_class & WEIR_ECN_MASK) != WEIR_ECN_NOT_ECT)
		inner.traffic_class |= WEIR_ECN_CE;
	*h = inner;
	*vni = WEIR_GET(vxlan, vxlan, vni) >> 8;
	return inner_kind;
}

/* weir_parse(), and then weir_parse_inner(). */
static inline enum weir_frame_kind weir_parse_innermost(const uint8_t *frame, uint32_t held_bytes,
							uint32_t frame_bytes,
							struct weir_headers *h, uint32_t *vni)
{
	*vni = 0;
	return weir_parse_inner(frame, held_bytes, weir_parse(frame, held_bytes, frame_bytes, h), h,
				vni);
}
