/* SPDX-License-Identifier: BSD-3-Clause */
/* Copying the first bytes of a frame, with any elided zeros put back. */
#pragma once

#include "port/frame.h"

/* Copies up to `most` bytes to `to`, and returns how many. */
static inline uint32_t weir_frame_snap(struct rte_mbuf *frame, uint8_t *to, uint32_t most)
{
	const uint8_t *data = weir_frame_data(frame);
	const uint32_t elided_bytes = weir_frame_meta(frame)->elided_bytes;
	const uint32_t bytes = RTE_MIN(weir_frame_bytes(frame), most);

	if (likely(elided_bytes == 0)) {
		memcpy(to, data, bytes);
		return bytes;
	}

	const uint32_t head_bytes = frame->data_len - WEIR_FRAME_TAIL_BYTES;
	const uint32_t tail_at = head_bytes + elided_bytes;

	memset(to, 0, bytes);
	memcpy(to, data, RTE_MIN(head_bytes, bytes));
	if (bytes > tail_at)
		memcpy(to + tail_at, data + head_bytes, bytes - tail_at);
	return bytes;
}
