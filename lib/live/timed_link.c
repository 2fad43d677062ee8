/* SPDX-License-Identifier: BSD-3-Clause */
#include "live/timed_link.h"

#include <rte_ethdev.h>

/* Moves the start of a frame's data back over its stamp, or with a negative count past it. */
static inline void extend(struct rte_mbuf *frame, int bytes)
{
	frame->data_off = (uint16_t)(frame->data_off - bytes);
	weir_frame_set_held(frame, frame->data_len + bytes);
}

unsigned int weir_memif_send(uint16_t ethdev, struct rte_mbuf **frames, unsigned int count,
			     uint64_t offset_ps)
{
	for (unsigned int i = 0; i < count; i++) {
		extend(frames[i], WEIR_MEMIF_STAMP_BYTES);
		weir_put64(weir_frame_data(frames[i]),
			   weir_frame_meta(frames[i])->arrival_ps + offset_ps);
	}

	const unsigned int sent = rte_eth_tx_burst(ethdev, 0, frames, (uint16_t)count);

	for (unsigned int i = sent; i < count; i++)
		extend(frames[i], -(int)WEIR_MEMIF_STAMP_BYTES);
	return sent;
}

void weir_memif_take_stamps(struct rte_mbuf **frames, unsigned int count, uint64_t offset_ps)
{
	for (unsigned int i = 0; i < count; i++) {
		struct weir_frame_meta *meta = weir_frame_meta(frames[i]);

		meta->arrival_ps = meta->link_arrival_ps = 0;
		/* The node drops what is too short to be a frame. */
		if (unlikely(frames[i]->data_len < WEIR_MEMIF_STAMP_BYTES))
			continue;

		meta->arrival_ps = meta->link_arrival_ps =
			weir_time_before(weir_get64(weir_frame_data(frames[i])), offset_ps);
		extend(frames[i], -(int)WEIR_MEMIF_STAMP_BYTES);
	}
}
