/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/stream.h"

#include "host/repeat.h"
#include "host/schedule.h"
#include "host/steady.h"

#define SOURCE_PORTS 0x4000
#define UDP_SEQ_AT (WEIR_STAMP_BYTES + 4)

struct sink {
	struct weir_part part;
	const struct weir_host *host;
	struct weir_traffic *traffic;
	struct weir_path back; /* only to recognise the sender */
	struct weir_stream_trace *trace;
	uint32_t next_psn;
	uint64_t newest_stamp_ps;
	uint64_t delivered_bytes;
};

struct weir_stream {
	struct weir_part part;
	struct weir_sender sender;
	struct weir_host *host;
	struct weir_traffic *traffic;
	const struct weir_job_spec *job;
	struct weir_stream_trace *trace;
	struct weir_schedule schedule;
	uint64_t end_ps; /* 0 once it has finished */
	uint64_t sent_frames;
	uint64_t paused_ps; /* once it has finished */
	uint32_t sink_qpn;
	uint32_t udp_payload_bytes;
	uint16_t first_port;
	uint16_t flow;
	struct weir_path path;
	struct weir_host_timer timer;
	struct sink *sink;
	void (*finished)(void *context, uint64_t now_ps);
	void *context;
};

/* What one of its frames takes of the wire. */
static inline uint32_t wire_bytes(const struct weir_stream *stream)
{
	return weir_wire_bytes(stream->job->stream.frame_bytes) +
	       weir_port_macsec_bytes(stream->host->port.spec);
}

static void trace_arrival(struct weir_stream_trace *trace, const struct weir_packet *packet,
			  uint64_t now_ps)
{
	const struct weir_headers *headers = &packet->headers;
	const uint32_t seq = headers->bth_at != 0
				     ? weir_bth_psn(packet->data + headers->bth_at)
				     : weir_get32(packet->data + headers->payload_at + UDP_SEQ_AT) &
					       WEIR_PSN_MASK;

	if (trace->arrival_count < trace->capacity)
		trace->arrivals[trace->arrival_count++] =
			(struct weir_arrival_record){now_ps, seq, headers->traffic_class};
}

static bool receive(struct weir_part *part, const struct weir_packet *packet, uint64_t now_ps)
{
	struct sink *sink = WEIR_CONTAINER(part, struct sink, part);
	const struct weir_headers *headers = &packet->headers;

	if (!weir_path_is_reversed_in(&sink->back, packet->data + headers->l3_at))
		return false;
	/* Without room for a stamp, the order shows in the PSN. */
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
	sink->delivered_bytes += headers->payload_bytes;
	weir_host_count_steady(sink->host, sink->traffic, packet);
	return true;
}

/* A SEND, unless its payload would be more than any PMTU: a WRITE's header is longer. */
static inline void write_roce(struct weir_stream *stream, struct rte_mbuf *frame, uint8_t *bth,
			      uint64_t now_ps)
{
	const uint32_t bytes = stream->udp_payload_bytes - WEIR_ICRC_BYTES;
	const bool write = bytes > WEIR_BTH_BYTES + WEIR_MAX_PMTU_BYTES;
	uint32_t head_bytes = WEIR_BTH_BYTES + (write ? WEIR_RETH_BYTES : 0);

	weir_bth_write(bth, WEIR_TRANSPORT_UC | (write ? WEIR_OP_WRITE_ONLY : WEIR_OP_SEND_ONLY), 0,
		       stream->sink_qpn, false, (uint32_t)stream->sent_frames);
	if (write)
		weir_reth_write(bth + WEIR_BTH_BYTES, 0, stream->sink_qpn, bytes - head_bytes);
	if (bytes - head_bytes >= WEIR_STAMP_BYTES) {
		weir_put64(bth + head_bytes, weir_host_stamp(stream->host, now_ps));
		head_bytes += WEIR_STAMP_BYTES;
	}
	weir_path_finish_roce(&stream->path, frame, stream->host->node.pool, head_bytes, bytes);
}

static inline void write_udp(struct weir_stream *stream, struct rte_mbuf *frame, uint8_t *payload,
			     uint64_t now_ps)
{
	weir_put64(payload, weir_host_stamp(stream->host, now_ps));
	weir_put32(payload + WEIR_STAMP_BYTES, stream->sink_qpn);
	weir_put32(payload + UDP_SEQ_AT, (uint32_t)stream->sent_frames);
	weir_path_finish(&stream->path, frame, stream->host->node.pool, stream->udp_payload_bytes);
	weir_path_checksum_udp(&stream->path, frame, WEIR_STREAM_UDP_BYTES);
}

static inline uint16_t next_source_port(struct weir_stream *stream)
{
	const uint16_t port = 0xc000 | (stream->first_port + stream->flow) % SOURCE_PORTS;

	stream->flow = stream->flow + 1U < stream->job->stream.flows ? stream->flow + 1 : 0;
	return port;
}

/* Counts frames that the pacer has been charged for. Returns when the next is due. */
static inline uint64_t account(struct weir_stream *stream, unsigned int count, uint64_t now_ps)
{
	struct weir_stream_trace *trace = stream->trace;

	for (unsigned int i = 0;
	     unlikely(trace != NULL) && i < count && trace->sent_count < trace->capacity; i++)
		trace->sent_ps[trace->sent_count++] = now_ps;
	stream->traffic->counters.tx_frames += count;
	stream->traffic->counters.data_tx_frames += count;
	stream->sent_frames += count;
	if (likely(stream->sent_frames != stream->job->stream.frames))
		return stream->schedule.pacer.free_ps;
	/* The stream lasts until its next frame would have been due. */
	stream->end_ps = RTE_MIN(stream->end_ps, RTE_MAX(stream->schedule.pacer.free_ps, now_ps));
	weir_host_timer_set(stream->host, &stream->timer, stream->end_ps);
	return WEIR_NEVER;
}

static uint64_t send(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_stream *stream = WEIR_CONTAINER(sender, struct weir_stream, sender);
	const struct weir_stream_spec *spec = &stream->job->stream;

	if (unlikely(now_ps >= stream->end_ps))
		return WEIR_NEVER;
	weir_schedule_keep(&stream->schedule, stream->host, now_ps);
	*frame = weir_pool_get(stream->host->node.pool);
	if (unlikely(*frame == NULL))
		return weir_starved_until(now_ps);

	uint8_t *payload = weir_path_begin(&stream->path, *frame);

	weir_put16(payload - WEIR_UDP_BYTES, next_source_port(stream));
	if (spec->protocol == WEIR_STREAM_ROCE)
		write_roce(stream, *frame, payload, now_ps);
	else
		write_udp(stream, *frame, payload, now_ps);
	weir_pacer_charge(&stream->schedule.pacer, wire_bytes(stream));
	return account(stream, 1, now_ps);
}

static uint64_t send_more(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps)
{
	struct weir_stream *stream = WEIR_CONTAINER(sender, struct weir_stream, sender);
	const struct weir_stream_spec *spec = &stream->job->stream;
	/* With no limit, spec->frames is 0 and the subtraction wraps to a huge number. */
	const uint64_t most = RTE_MIN((uint64_t)repeat->max, spec->frames - stream->sent_frames);
	struct weir_pacer pacer = stream->schedule.pacer;
	const unsigned int count =
		weir_pacer_take(&pacer, wire_bytes(stream), (unsigned int)most, now_ps);
	uint16_t ports[WEIR_BURST];

	if (!weir_pool_get_burst(stream->host->node.pool, repeat->frames, count))
		return now_ps;
	for (unsigned int i = 0; i < count; i++)
		ports[i] = next_source_port(stream);
	repeat->count = count;
	weir_repeat_fill(repeat, stream->host, &stream->path, ports);
	stream->schedule.pacer = pacer;
	return account(stream, count, now_ps);
}

/* A timer ends the stream, because its sender is not polled while its class is paused. */
static void end(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_stream *stream = WEIR_CONTAINER(timer, struct weir_stream, timer);
	uint64_t end_ps = stream->end_ps;

	weir_schedule_end(&stream->schedule, stream->host, end_ps, now_ps);
	stream->paused_ps = weir_sender_paused_ps(stream->host, &stream->sender, now_ps);
	stream->end_ps = 0;
	stream->finished(stream->context, end_ps);
}

void weir_stream_start(struct weir_stream *stream, uint64_t start_ps, uint64_t now_ps)
{
	struct weir_host *host = stream->host;

	weir_schedule_start(&stream->schedule, host, wire_bytes(stream), start_ps);
	if (stream->job->duration_ps != WEIR_NEVER) {
		stream->end_ps = start_ps + stream->job->duration_ps;
		weir_host_timer_set(host, &stream->timer, stream->end_ps);
	}
	weir_sender_wake(host, &stream->sender, start_ps, now_ps);
}

static void move(struct weir_part *part, unsigned int priority, unsigned int dscp, uint64_t now_ps)
{
	struct weir_stream *stream = WEIR_CONTAINER(part, struct weir_stream, part);

	weir_path_set_class(&stream->path, priority, dscp);
	weir_sender_set_class(stream->host, &stream->sender, priority, now_ps);
}

static struct weir_path_spec path_from(const struct weir_stream_options *options, unsigned int side)
{
	const struct weir_job_spec *job = options->job;
	struct weir_path_spec path = {
		.from = {options->hosts[side]->index, options->endpoints[side]},
		.to = {options->hosts[!side]->index, options->endpoints[!side]},
		.priority = job->priority,
		.traffic_class =
			(uint8_t)(job->dscp << 2 |
				  (job->stream.ecn_capable ? WEIR_ECN_ECT0 : WEIR_ECN_NOT_ECT)),
		.dst_port = job->stream.protocol == WEIR_STREAM_ROCE ? WEIR_ROCE_UDP_PORT
								     : WEIR_STREAM_UDP_PORT,
	};

	path.addresses[!side] = job->stream.address;
	return path;
}

static struct sink *create_sink(const struct weir_stream_options *options)
{
	const struct weir_path_spec back = path_from(options, 1);
	struct sink *sink = weir_host_add_part(options->hosts[1], sizeof(*sink));

	if (sink == NULL)
		return NULL;
	sink->part.receive = receive;
	sink->host = options->hosts[1];
	sink->traffic = options->traffic[1];
	sink->trace = options->trace;
	weir_path_init(&sink->back, options->hosts[1]->lab, &back);
	return sink;
}

struct weir_stream *weir_stream_create(const struct weir_stream_options *options)
{
	struct weir_host *host = options->hosts[0];
	const struct weir_stream_spec *spec = &options->job->stream;
	const struct weir_path_spec path = path_from(options, 0);
	const uint32_t qpn = weir_host_next_qpn(host),
		       sink_qpn = weir_host_next_qpn(options->hosts[1]);
	struct sink *sink = create_sink(options);
	struct weir_stream *stream = weir_host_add_part(host, sizeof(*stream));

	if (sink == NULL || stream == NULL)
		return NULL;
	*stream = (struct weir_stream){
		.sender = {.poll = send,
			   .repeat = spec->protocol == WEIR_STREAM_ROCE ? send_more : NULL,
			   .class = path.priority,
			   .subqueue = WEIR_SUBQUEUE_DATA},
		.host = host,
		.traffic = options->traffic[0],
		.job = options->job,
		.trace = options->trace,
		.end_ps = WEIR_NEVER,
		.sink_qpn = sink_qpn,
		.first_port = weir_roce_source_port(qpn, sink_qpn),
		.timer.expire = end,
		.sink = sink,
		.finished = options->finished,
		.context = options->context,
	};
	if (spec->protocol == WEIR_STREAM_ROCE && weir_host_may_move(host, path.priority))
		stream->part.move = move;
	weir_schedule_init(&stream->schedule, host, spec);
	if (weir_host_route(host, &stream->part, &stream->path, &path) != 0)
		return NULL;
	stream->udp_payload_bytes = spec->frame_bytes - stream->path.l4_at - WEIR_UDP_BYTES;
	/* A RoCE packet is whole words, so Ethernet padding makes up a frame that is not. */
	if (spec->protocol == WEIR_STREAM_ROCE)
		stream->path.trailer_bytes = stream->udp_payload_bytes % 4;
	stream->udp_payload_bytes -= stream->path.trailer_bytes;
	return stream;
}

struct weir_stream_report weir_stream_report(const struct weir_stream *stream, uint64_t now_ps)
{
	return (struct weir_stream_report){
		.rate_bps = stream->schedule.rate_bps,
		.sent_wire_bytes = stream->sent_frames * wire_bytes(stream),
		.delivered_bytes = stream->sink->delivered_bytes,
		.paused_ps = stream->end_ps == 0
				     ? stream->paused_ps
				     : weir_sender_paused_ps(stream->host, &stream->sender, now_ps),
		.shortfall_ps = stream->schedule.shortfall_ps,
	};
}
