/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/stream_sink.h"

#include "host/steady.h"
#include "host/train.h"

struct sink {
	struct weir_flow_end end;
	struct weir_traffic *traffic;
	struct weir_path back; /* only for checking the sender's addresses */
	struct weir_stream_trace *trace;
	uint32_t next_psn;
	bool takes_any_address; /* since the sender's fields vary */
	uint64_t newest_stamp_ps;
	struct weir_stream_arrivals arrivals;
};

static void trace_arrival(struct weir_stream_trace *trace, const struct weir_packet *packet,
			  uint64_t now_ps)
{
	const struct weir_headers *headers = &packet->headers;
	const uint32_t seq =
		headers->bth_at != 0
			? weir_bth_psn(packet->data + headers->bth_at)
			: weir_get32(packet->data + headers->payload_at + WEIR_STREAM_UDP_SEQ_AT) &
				  WEIR_PSN_MASK;

	if (trace->arrival_count < trace->capacity)
		trace->arrivals[trace->arrival_count++] =
			(struct weir_arrival_record){now_ps, seq, headers->traffic_class};
}

static bool receive(struct weir_flow_end *end, const struct weir_packet *packet, uint64_t now_ps)
{
	struct sink *sink = WEIR_CONTAINER(end, struct sink, end);
	const struct weir_headers *headers = &packet->headers;

	if (!weir_path_is_reversed_in(&sink->back, packet->data + headers->l3_at) &&
	    !sink->takes_any_address)
		return false;
	/* A payload that is too short for a time stamp shows reordering by its PSN instead. */
	if (headers->payload_bytes < WEIR_STAMP_BYTES) {
		uint32_t psn = weir_bth_psn(packet->data + headers->bth_at);

		if (weir_psn_diff(psn, sink->next_psn) < 0)
			sink->traffic->counters.reordered_frames++;
		else
			sink->next_psn = psn + 1;
	}
	weir_traffic_count_data(sink->traffic, packet, &sink->newest_stamp_ps, now_ps);
	if (unlikely(sink->trace != NULL))
		trace_arrival(sink->trace, packet, now_ps);
	sink->traffic->counters.rx_frames++;
	sink->traffic->counters.delivered_bytes += headers->payload_bytes;
	sink->arrivals.delivered_bytes += headers->payload_bytes;
	weir_host_count_steady(sink->end.host, sink->traffic, packet);
	return true;
}

static bool receive_train(struct weir_flow_end *end, const struct weir_train *train,
			  uint64_t now_ps)
{
	struct sink *sink = WEIR_CONTAINER(end, struct sink, end);
	const struct weir_headers *headers = &train->first->headers;
	const uint32_t bytes = train->count * headers->payload_bytes;

	if (headers->payload_bytes < WEIR_STAMP_BYTES || sink->trace != NULL ||
	    !weir_path_is_reversed_in(&sink->back, train->first->data + headers->l3_at))
		return false;
	weir_train_count_data(train, sink->traffic, &sink->newest_stamp_ps, now_ps);
	sink->traffic->counters.rx_frames += train->count;
	sink->traffic->counters.delivered_bytes += bytes;
	sink->arrivals.delivered_bytes += bytes;
	return true;
}

static const struct weir_flow_end_ops sink_ops = {.receive_train = receive_train};

struct weir_flow_end *weir_stream_sink_create(const struct weir_stream_options *options,
					      const struct weir_path_spec *back,
					      struct weir_stream_arrivals **arrivals)
{
	struct sink *sink = weir_host_add_flow_end(options->hosts[1], &sink_ops, sizeof(*sink));

	if (sink == NULL)
		return NULL;
	sink->end.receive = receive;
	sink->traffic = options->traffic[1];
	sink->trace = options->trace;
	sink->takes_any_address = options->job->stream.field_count > 0;
	weir_path_init(&sink->back, options->hosts[1]->lab, back);
	*arrivals = &sink->arrivals;
	return &sink->end;
}
