/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/trace.h"

void weir_host_trace_frames(struct weir_host_trace *trace, struct rte_mbuf **frames,
			    unsigned int count, bool received, uint64_t now_ps)
{
	for (unsigned int i = 0; i < count; i++) {
		struct weir_frame_record *record =
			&trace->recent[trace->frame_count++ % WEIR_RECENT_FRAMES];
		const uint8_t *data = weir_frame_data(frames[i]);

		record->at_ps = now_ps;
		record->bytes = (uint16_t)weir_frame_bytes(frames[i]);
		record->kept_bytes =
			(uint16_t)RTE_MIN((size_t)frames[i]->data_len, sizeof(record->head));
		memcpy(record->head, data, record->kept_bytes);
		if (!received && trace->step_count < trace->step_capacity &&
		    ++trace->sent_frames % trace->step_frames == 0)
			trace->steps_ps[trace->step_count++] = now_ps;
		if (!received || record->kept_bytes < WEIR_ETHER_BYTES ||
		    trace->pause_count == trace->pause_capacity ||
		    weir_ether_type(data) != WEIR_ETHER_MAC_CONTROL)
			continue;

		struct weir_pause_record *pause = &trace->pauses[trace->pause_count++];

		*pause = (struct weir_pause_record){.at_ps = now_ps, .bytes = record->bytes};
		memcpy(pause->frame, data,
		       RTE_MIN((size_t)record->kept_bytes, sizeof(pause->frame)));
	}
}
