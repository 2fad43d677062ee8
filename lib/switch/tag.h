/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing a classified frame's VLAN tag. */
#pragma once

#include "switch/state.h"

/*
 * Adds, changes or removes a tag, so that the frame is in `vlan`. A negative `tci` or `vlan` means
 * untagged. A new tag gets the frame's priority. Returns false if there is no room for the tag.
 */
bool weir_retag(const struct weir_switch *sw, struct rte_mbuf *frame, int32_t tci, int32_t vlan);

/* Moves a frame's start by `bytes` towards its headroom, or if that is negative, away from it. */
static inline void weir_frame_extend(struct rte_mbuf *frame, int bytes)
{
	frame->data_off -= bytes;
	weir_frame_set_held(frame, frame->data_len + bytes);
	weir_frame_meta(frame)->bytes += bytes;
}

/* Pads a frame that has lost a header to Ethernet's least length. */
static inline void weir_frame_pad(struct rte_mbuf *frame)
{
	struct weir_frame_meta *meta = weir_frame_meta(frame);

	if (likely(meta->bytes >= WEIR_MIN_FRAME_BYTES))
		return;
	memset(weir_frame_data(frame) + meta->bytes, 0, WEIR_MIN_FRAME_BYTES - meta->bytes);
	meta->bytes = WEIR_MIN_FRAME_BYTES;
	weir_frame_set_held(frame, WEIR_MIN_FRAME_BYTES);
}
