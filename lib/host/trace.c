/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/trace.h"

#include "host/stream.h"
#include "host/stream_sink.h"

static void record_trimmed(struct weir_host_trace *trace, struct rte_mbuf *frame, uint64_t now_ps)
{
	const uint8_t *data = weir_frame_data(frame);
	struct weir_headers h;
	/* The packet may claim any length, so that a device which leaves that alone shows. */
	const enum weir_frame_kind kind = weir_parse(data, frame->data_len, UINT16_MAX, &h);
	const uint8_t *udp = data + h.l4_at;
	const uint32_t seq_at = h.payload_at + WEIR_STREAM_UDP_SEQ_AT;

	if ((kind != WEIR_FRAME_TRIMMED && kind != WEIR_FRAME_UDP) ||
	    WEIR_GET(udp, udp, dst_port) != WEIR_STREAM_UDP_PORT)
		return;
	trace->trimmed[trace->trimmed_count++] = (struct weir_trimmed_record){
		.at_ps = now_ps,
		.seq = seq_at + sizeof(uint32_t) <= frame->data_len ? weir_get32(data + seq_at)
								    : UINT32_MAX,
		.src_port = WEIR_GET(udp, udp, src_port),
		.bytes = (uint16_t)weir_frame_bytes(frame),
		.end_at = h.end_at,
		.udp_bytes = WEIR_GET(udp, udp, length),
		.traffic_class = h.traffic_class,
		.pcp = (int8_t)(h.tci < 0 ? -1 : h.tci >> WEIR_VLAN_PCP_SHIFT),
		.has_bad_checksum = h.ether_type == WEIR_ETHER_IPV4 &&
				    !weir_ipv4_checksum_is_right(data + h.l3_at),
	};
}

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
		if (received && record->bytes < trace->trimmed_below_bytes &&
		    trace->trimmed_count < trace->trimmed_capacity)
			record_trimmed(trace, frames[i], now_ps);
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
