/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/stream.h"

#include <math.h>

#include "host/raw.h"
#include "host/repeat.h"
#include "host/schedule.h"
#include "host/stream_sink.h"
#include "host/varying_fields.h"
#include "wire/pfc.h"

#define SOURCE_PORTS 0x4000

/* What a stream was asked to send until some time, and where in its bursts that leaves it. */
struct offer {
	double bits;
	double burst_bits; /* those of them that belong to its latest burst */
	double rested_s; /* since that burst ended */
};

struct weir_stream {
	struct weir_flow_end end;
	struct weir_sender sender;
	struct weir_traffic *traffic;
	const struct weir_job_spec *job;
	struct weir_stream_trace *trace;
	struct weir_schedule schedule;
	uint64_t end_ps;
	bool has_finished;
	uint64_t sent_frames;
	uint64_t sent_bytes;
	uint64_t burst_left; /* frames until its next gap; WEIR_NEVER if it has none */
	uint32_t frame_bytes; /* of its next frame */
	uint32_t mean_bytes;
	const struct weir_frame_sizes *sizes; /* or NULL */
	uint32_t size_index;
	struct weir_rng rng;
	struct weir_raw_model *raw; /* behind `fields`, or NULL */
	uint64_t frame_limit; /* it ends when it has sent this many in all; 0 for no limit */
	uint64_t paused_ps; /* once it has finished */
	uint64_t pause_end_ps; /* when the last pause that it sent runs out; 0 if it sent none */
	uint32_t sink_qpn;
	uint32_t udp_payload_bytes;
	uint16_t first_port;
	uint16_t flow; /* the next, of its own */
	uint32_t flows; /* its own; those of the earlier parts come before them */
	uint32_t earlier_flows;
	uint32_t part;
	struct weir_path path;
	struct weir_host_timer timer;
	struct weir_stream_arrivals *arrivals; /* its receiver's, or NULL */
	/* For the mean of a rate that has changed. */
	uint64_t start_ps; /* WEIR_NEVER until it has one */
	uint64_t rate_changed_ps; /* 0 if it has not */
	struct offer earlier; /* until then */
	void (*finished)(void *context, uint64_t now_ps);
	void *context;
	struct weir_field_state fields[];
};

/* The bytes that a frame takes on the wire, with preamble, gap and MACsec. */
static inline uint32_t on_wire(const struct weir_stream *stream, uint32_t frame_bytes)
{
	return weir_wire_bytes(frame_bytes) + weir_port_macsec_bytes(stream->end.host->port.spec);
}

/* The same for its mean frame. */
static inline uint32_t wire_bytes(const struct weir_stream *stream)
{
	return on_wire(stream, stream->mean_bytes);
}

static void set_size(struct weir_stream *stream, uint32_t frame_bytes)
{
	const uint32_t payload_bytes = frame_bytes - stream->path.l4_at - WEIR_UDP_BYTES;

	stream->frame_bytes = frame_bytes;
	if (stream->raw != NULL) {
		weir_raw_set_size(stream->raw, frame_bytes);
		return;
	}
	/* A RoCE packet is a multiple of 4 bytes, so Ethernet padding makes up any other size. */
	if (stream->job->stream.protocol == WEIR_STREAM_ROCE)
		stream->path.trailer_bytes = payload_bytes % 4;
	stream->udp_payload_bytes = payload_bytes - stream->path.trailer_bytes;
}

static void take_next_size(struct weir_stream *stream)
{
	const struct weir_frame_sizes *sizes = stream->sizes;
	const uint32_t choices = sizes->max_bytes - sizes->min_bytes + 1;

	if (sizes->count == 0) {
		set_size(stream,
			 sizes->min_bytes + (uint32_t)weir_rng_below(&stream->rng, choices));
		return;
	}
	set_size(stream, sizes->bytes[stream->size_index]);
	stream->size_index = (stream->size_index + 1) % sizes->count;
}

static void set_sizes(struct weir_stream *stream, const struct weir_stream_spec *spec)
{
	stream->size_index = spec->sizes == stream->sizes ? stream->size_index : 0;
	stream->sizes = spec->sizes;
	stream->mean_bytes = spec->frame_bytes;
	set_size(stream, spec->frame_bytes);
}

/* A part's share of an amount that is the whole stream's. The shares add up exactly. */
static uint64_t share_of(const struct weir_stream *stream, uint64_t whole)
{
	const uint32_t all = stream->job->stream.flows;

	return weir_muldiv(whole, stream->earlier_flows + stream->flows, all) -
	       weir_muldiv(whole, stream->earlier_flows, all);
}

static void set_rate(struct weir_stream *stream, const struct weir_stream_spec *spec)
{
	weir_schedule_set_rate(
		&stream->schedule,
		share_of(stream, weir_stream_rate_bps(spec, stream->end.host->port.spec)));
}

/* The time between two frames of the whole stream. Its parts start that far apart. */
static uint64_t whole_gap_ps(const struct weir_stream *stream)
{
	return share_of(stream,
			weir_pacer_serialization_ps(&stream->schedule.pacer, wire_bytes(stream)));
}

/* Writes a UC SEND, or a WRITE if only its longer header keeps the payload within the top PMTU. */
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
		weir_put64(bth + head_bytes, weir_host_stamp(stream->end.host, now_ps));
		head_bytes += WEIR_STAMP_BYTES;
	}
	weir_path_finish_roce(&stream->path, frame, stream->end.host->node.pool, head_bytes, bytes);
}

static inline void write_udp(struct weir_stream *stream, struct rte_mbuf *frame, uint8_t *payload,
			     uint64_t now_ps)
{
	weir_put64(payload, weir_host_stamp(stream->end.host, now_ps));
	weir_put32(payload + WEIR_STAMP_BYTES, stream->sink_qpn);
	weir_put32(payload + WEIR_STREAM_UDP_SEQ_AT, (uint32_t)stream->sent_frames);
	weir_path_finish(&stream->path, frame, stream->end.host->node.pool,
			 stream->udp_payload_bytes);
	weir_path_checksum_udp(&stream->path, frame, WEIR_STREAM_UDP_BYTES);
}

static inline void write_fields(struct weir_stream *stream, struct rte_mbuf **frames,
				unsigned int count)
{
	for (uint32_t i = 0; i < stream->job->stream.field_count; i++)
		weir_field_write(&stream->fields[i], &stream->rng, frames, count);
}

static inline uint16_t next_source_port(struct weir_stream *stream)
{
	const uint16_t port = 0xc000 | (stream->first_port + stream->flow) % SOURCE_PORTS;

	stream->flow = stream->flow + 1U < stream->flows ? stream->flow + 1 : 0;
	return port;
}

static struct weir_stream *stream_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct weir_stream, end);
}

static void end_by(struct weir_flow_end *end, uint64_t end_ps)
{
	struct weir_stream *stream = stream_of(end);

	stream->end_ps = RTE_MIN(stream->end_ps, end_ps);
	weir_host_timer_set(end->host, &stream->timer, stream->end_ps);
}

/* Counts `count` frames as sent, once the pacer is charged. Returns when the next is due. */
static inline uint64_t account(struct weir_stream *stream, unsigned int count, uint64_t now_ps)
{
	struct weir_stream_trace *trace = stream->trace;

	for (unsigned int i = 0;
	     unlikely(trace != NULL) && i < count && trace->sent_count < trace->capacity; i++)
		trace->sent_ps[trace->sent_count++] = now_ps;
	stream->traffic->counters.tx_frames += count;
	stream->traffic->counters.data_tx_frames += count;
	stream->sent_frames += count;
	stream->sent_bytes += (uint64_t)count * stream->frame_bytes;
	stream->burst_left -= count;
	if (unlikely(stream->burst_left == 0)) {
		stream->burst_left = stream->job->stream.burst_frames;
		stream->schedule.pacer.free_ps += stream->job->stream.gap_ps;
	}
	if (likely(stream->sent_frames != stream->frame_limit))
		return stream->schedule.pacer.free_ps;

	/* The whole stream lasts until its next frame would have been due. */
	const uint64_t others_ps =
		weir_pacer_serialization_ps(&stream->schedule.pacer, wire_bytes(stream)) -
		whole_gap_ps(stream);

	end_by(&stream->end, RTE_MAX(stream->schedule.pacer.free_ps - others_ps, now_ps));
	return WEIR_NEVER;
}

static inline void write_usual(struct weir_stream *stream, struct rte_mbuf *frame, uint64_t now_ps)
{
	const struct weir_stream_spec *spec = &stream->job->stream;
	uint8_t *payload = weir_path_begin(&stream->path, frame);

	WEIR_PUT(payload - WEIR_UDP_BYTES, udp, src_port, next_source_port(stream));
	write_fields(stream, &frame, 1);
	if (spec->protocol == WEIR_STREAM_ROCE)
		write_roce(stream, frame, payload, now_ps);
	else
		write_udp(stream, frame, payload, now_ps);
	if (unlikely(spec->field_count > 0) && weir_path_is_ipv4(&stream->path))
		weir_ipv4_set_checksum(weir_frame_data(frame) + stream->path.l3_at);
}

static void write_raw(struct weir_stream *stream, struct rte_mbuf **frames, unsigned int count,
		      uint64_t stamp_ps, uint64_t step_ps)
{
	struct weir_host *host = stream->end.host;

	weir_raw_begin(stream->raw, host, frames, count, stamp_ps, step_ps);
	write_fields(stream, frames, count);
	weir_raw_finish(stream->raw, frames, count);
}

/* Counts a lapse if the stream's next frame was due in time to renew its pause, and came late. */
static void check_pause(struct weir_stream *stream, uint64_t now_ps)
{
	struct weir_port *port = &stream->end.host->port;

	port->counters.pause_lapses += port->attachment.may_be_late &&
				       stream->schedule.pacer.free_ps < stream->pause_end_ps &&
				       now_ps > stream->pause_end_ps;
	stream->pause_end_ps = 0;
}

static void note_pause(struct weir_stream *stream, const struct rte_mbuf *frame, uint64_t now_ps)
{
	struct weir_port *port = &stream->end.host->port;
	struct weir_pfc pfc;
	const enum weir_pause_kind kind =
		weir_pfc_read(weir_frame_data(frame), frame->data_len, &pfc);

	weir_port_count_sent_pause(port, frame);
	if (kind == WEIR_PAUSE_INVALID)
		return;
	WEIR_FOR_EACH_BIT(p, kind == WEIR_PAUSE_LINK ? 1 : pfc.enabled) {
		if (pfc.quanta[p] != 0)
			stream->pause_end_ps =
				RTE_MIN(stream->pause_end_ps ?: WEIR_NEVER,
					now_ps + weir_port_quanta_to_ps(port, pfc.quanta[p]));
	}
}

static uint64_t send(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_stream *stream = WEIR_CONTAINER(sender, struct weir_stream, sender);
	struct weir_host *host = stream->end.host;

	if (unlikely(now_ps >= stream->end_ps))
		return WEIR_NEVER;
	if (unlikely(stream->pause_end_ps != 0))
		check_pause(stream, now_ps);
	weir_schedule_limit_credit(&stream->schedule, host, now_ps);
	*frame = stream->raw != NULL && stream->raw->is_whole
			 ? weir_pool_get_whole(host->port.attachment.whole_pool)
			 : weir_pool_get(host->node.pool);
	if (unlikely(*frame == NULL))
		return weir_no_mbuf_retry_ps(now_ps);
	if (stream->sizes != NULL)
		take_next_size(stream);
	if (stream->raw != NULL)
		write_raw(stream, frame, 1, weir_host_stamp(host, now_ps), 0);
	else
		write_usual(stream, *frame, now_ps);
	if (unlikely(sender->class == WEIR_CONTROL_CLASS))
		note_pause(stream, *frame, now_ps);
	weir_pacer_charge(&stream->schedule.pacer, on_wire(stream, stream->frame_bytes));
	return account(stream, 1, now_ps);
}

static void repeat_raw(struct weir_stream *stream, const struct weir_repeat *repeat)
{
	struct weir_host *host = stream->end.host;

	write_raw(stream, repeat->frames, repeat->count, host->stamp_ps + repeat->stamp_step_ps,
		  repeat->stamp_step_ps);
	host->stamp_ps += (uint64_t)repeat->count * repeat->stamp_step_ps;
	for (unsigned int i = 0; i < repeat->count; i++)
		weir_frame_meta(repeat->frames[i])->priority = stream->sender.class;
}

static void repeat_roce(struct weir_stream *stream, const struct weir_repeat *repeat)
{
	uint16_t ports[WEIR_BURST];

	for (unsigned int i = 0; i < repeat->count; i++)
		ports[i] = next_source_port(stream);
	weir_repeat_fill(repeat, stream->end.host, &stream->path, ports);
}

static uint64_t send_more(struct weir_sender *sender, struct weir_repeat *repeat, uint64_t now_ps)
{
	struct weir_stream *stream = WEIR_CONTAINER(sender, struct weir_stream, sender);
	/* With no limit, frame_limit is 0 and the subtraction wraps to a huge number. */
	const uint64_t left =
		RTE_MIN(stream->burst_left, stream->frame_limit - stream->sent_frames);
	struct weir_pacer pacer = stream->schedule.pacer;
	const unsigned int count =
		weir_pacer_take(&pacer, wire_bytes(stream),
				(unsigned int)RTE_MIN((uint64_t)repeat->max, left), now_ps);

	if (stream->sizes != NULL ||
	    !weir_pool_get_burst(stream->end.host->node.pool, repeat->frames, count))
		return now_ps;
	repeat->count = count;
	if (stream->raw != NULL)
		repeat_raw(stream, repeat);
	else
		repeat_roce(stream, repeat);
	stream->schedule.pacer = pacer;
	return account(stream, count, now_ps);
}

/* A timer ends the stream, because its sender is not polled while its class is paused. */
static void finish(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_stream *stream = WEIR_CONTAINER(timer, struct weir_stream, timer);

	check_pause(stream, stream->end_ps);
	weir_schedule_end(&stream->schedule, stream->end.host, stream->end_ps, now_ps);
	stream->paused_ps = weir_sender_paused_ps(stream->end.host, &stream->sender, now_ps);
	stream->has_finished = true;
	stream->finished(stream->context, stream->end_ps);
}

static struct offer offer_until(const struct weir_stream *stream, uint64_t until_ps)
{
	const struct weir_stream_spec *spec = &stream->job->stream;
	const struct offer *earlier = &stream->earlier;
	const double rate_bps = (double)stream->schedule.rate_bps;
	const double seconds = weir_seconds(
		weir_time_before(until_ps, stream->rate_changed_ps ?: stream->start_ps));

	if (spec->burst_frames == 0)
		return (struct offer){.bits = earlier->bits + rate_bps * seconds};

	/* A cycle is a burst and its gap. Time counts from the start of the one that it was in. */
	const double burst_bits = 8.0 * (double)spec->burst_frames * wire_bytes(stream);
	const double burst_s = burst_bits / rate_bps;
	const double cycle_s = burst_s + weir_seconds(spec->gap_ps);
	const double time_s = earlier->burst_bits / rate_bps + earlier->rested_s + seconds;
	const double cycles = floor(time_s / cycle_s), rest_s = time_s - cycles * cycle_s;
	const double last_bits = fmin(rest_s, burst_s) * rate_bps;

	return (struct offer){
		.bits = earlier->bits - earlier->burst_bits + cycles * burst_bits + last_bits,
		.burst_bits = last_bits,
		.rested_s = fmax(rest_s - burst_s, 0),
	};
}

/* A stream that starts again goes on with its burst, but not with a gap. */
static void skip_gap(struct weir_stream *stream)
{
	const uint64_t sent_frames = stream->job->stream.burst_frames - stream->burst_left;

	stream->earlier = (struct offer){
		.bits = offer_until(stream, stream->end_ps).bits,
		.burst_bits = 8.0 * (double)sent_frames * wire_bytes(stream),
	};
	stream->rate_changed_ps = stream->end_ps;
}

/* For a stream that starts again: its mean rate and its paused time leave out the time between. */
static void skip_break(struct weir_stream *stream, uint64_t start_ps, uint64_t now_ps)
{
	const uint64_t break_ps = weir_time_before(start_ps, stream->end_ps);

	if (stream->job->stream.burst_frames != 0)
		skip_gap(stream);
	stream->start_ps += break_ps;
	if (stream->rate_changed_ps != 0)
		stream->rate_changed_ps += break_ps;
	stream->sender.paused_ps -=
		weir_sender_paused_ps(stream->end.host, &stream->sender, now_ps) -
		stream->paused_ps;
	stream->end_ps = WEIR_NEVER;
	stream->has_finished = false;
}

static void start(struct weir_flow_end *end, uint64_t start_ps, uint64_t now_ps)
{
	struct weir_stream *stream = stream_of(end);

	if (stream->has_finished)
		skip_break(stream, start_ps, now_ps);
	else
		stream->start_ps = start_ps;
	if (stream->job->stream.frames != 0)
		stream->frame_limit =
			stream->sent_frames + share_of(stream, stream->job->stream.frames);
	weir_schedule_start(&stream->schedule, end->host, wire_bytes(stream),
			    start_ps + stream->part * whole_gap_ps(stream));
	if (stream->job->duration_ps != WEIR_NEVER)
		end_by(end, start_ps + stream->job->duration_ps);
	weir_sender_wake(end->host, &stream->sender, stream->schedule.pacer.free_ps, now_ps);
}

static void stop(struct weir_flow_end *end)
{
	weir_sender_stop(end->host, &stream_of(end)->sender);
	weir_host_timer_stop(end->host, &stream_of(end)->timer);
}

static void set_class(struct weir_flow_end *end, unsigned int priority, unsigned int dscp,
		      uint64_t now_ps)
{
	weir_path_set_class(&stream_of(end)->path, priority, dscp);
	weir_sender_set_class(end->host, &stream_of(end)->sender, priority, now_ps);
}

static void move(struct weir_flow_end *end, struct weir_host *to, uint64_t now_ps)
{
	weir_sender_move(end->host, to, &stream_of(end)->sender, now_ps);
	stream_of(end)->schedule.port_late_ps = to->port.late_ps;
}

static const struct weir_flow_end_ops sender_ops = {
	.move = move, .start = start, .cut_short = end_by, .stop = stop, .set_class = set_class};

void weir_stream_set_rate(struct weir_flow_end *sender, const struct weir_stream_spec *spec,
			  uint64_t now_ps)
{
	struct weir_stream *stream = stream_of(sender);
	struct weir_schedule *schedule = &stream->schedule;

	const bool has_sent_all =
		stream->frame_limit != 0 && stream->sent_frames == stream->frame_limit;

	set_sizes(stream, spec);
	if (stream->sender.is_stopped)
		return;
	/* The new rate is for when it starts again. */
	if (now_ps >= stream->end_ps || has_sent_all) {
		stream->earlier = offer_until(stream, stream->end_ps);
		stream->rate_changed_ps = stream->end_ps;
		set_rate(stream, spec);
		return;
	}
	if (now_ps <= stream->start_ps) {
		set_rate(stream, spec);
		return;
	}
	weir_schedule_limit_credit(schedule, sender->host, now_ps);
	stream->earlier = offer_until(stream, now_ps);
	stream->rate_changed_ps = now_ps;
	set_rate(stream, spec);

	/* The next frame does not wait out an old, lower rate, but it does a burst's gap. */
	const uint64_t gap_ps = stream->burst_left == spec->burst_frames ? spec->gap_ps : 0;
	const uint64_t next_ps =
		RTE_MIN(RTE_MAX(schedule->pacer.free_ps, now_ps),
			now_ps + weir_bytes_to_ps(wire_bytes(stream), schedule->rate_bps) + gap_ps);

	weir_schedule_start(schedule, sender->host, wire_bytes(stream), next_ps);
	weir_sender_wake(sender->host, &stream->sender, next_ps, now_ps);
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

static struct weir_flow_end *create_sink(const struct weir_stream_options *options,
					 struct weir_stream_arrivals **arrivals)
{
	const struct weir_stream_spec *spec = &options->job->stream;

	if (spec->headers != NULL)
		return weir_raw_sink_create(options->hosts[1], spec, options->traffic[1], arrivals);

	const struct weir_path_spec back = path_from(options, 1);

	return weir_stream_sink_create(options, &back, arrivals);
}

static void init_raw(struct weir_stream *stream, const struct weir_flow_end *sink)
{
	const struct weir_stream_spec *spec = &stream->job->stream;

	stream->raw = (struct weir_raw_model *)(stream->fields + spec->field_count);
	weir_raw_init(stream->raw, spec->headers, sink);
	if (weir_raw_is_mac_control(spec->headers))
		stream->sender.class = WEIR_CONTROL_CLASS;
	else if (!stream->raw->is_whole)
		stream->sender.repeat = send_more;
}

static void init_usual(struct weir_stream *stream, const struct weir_stream_options *options)
{
	const struct weir_stream_spec *spec = &options->job->stream;
	const struct weir_path_spec path = path_from(options, 0);

	weir_flow_end_route(&stream->end, &stream->path, &path);
	if (spec->protocol != WEIR_STREAM_ROCE)
		return;
	stream->end.follows_dcbx = weir_host_follows_dcbx(stream->end.host, path.priority);
	if (spec->field_count == 0)
		stream->sender.repeat = send_more;
}

static void init_fields(struct weir_stream *stream)
{
	const struct weir_stream_spec *spec = &stream->job->stream;

	for (uint32_t i = 0; i < spec->field_count; i++) {
		const struct weir_varying_field *field = &spec->fields[i];
		uint32_t at = field->byte;

		if (field->base != WEIR_HEADER_ETHERNET)
			at += field->base == WEIR_HEADER_UDP ? stream->path.l4_at
							     : stream->path.l3_at;
		stream->fields[i] = (struct weir_field_state){.field = field, .at = at};
	}
}

static void skip_frames(struct weir_stream *stream, uint64_t frames)
{
	const struct weir_stream_spec *spec = &stream->job->stream;

	for (uint32_t i = 0; i < spec->field_count; i++)
		stream->fields[i].index = frames % (spec->fields[i].count ?: UINT64_MAX);
	if (spec->sizes != NULL && spec->sizes->count > 0)
		stream->size_index = (uint32_t)(frames % spec->sizes->count);
	if (spec->burst_frames != 0)
		stream->burst_left -= frames % spec->burst_frames;
	/* Random values must not repeat those of the frames before. */
	stream->rng.state += frames;
}

int weir_stream_create(const struct weir_stream_options *options, struct weir_flow_end *ends[2])
{
	const struct weir_stream_spec *spec = &options->job->stream;
	const bool has_receiver = spec->headers == NULL || options->job->to.count > 0;
	struct weir_stream_arrivals *arrivals = NULL;
	struct weir_flow_end *sink = has_receiver ? create_sink(options, &arrivals) : NULL;
	struct weir_stream *stream = weir_host_add_flow_end(
		options->hosts[0], &sender_ops,
		sizeof(*stream) + spec->field_count * sizeof(*stream->fields) +
			(spec->headers != NULL ? sizeof(*stream->raw) : 0));

	ends[0] = (struct weir_flow_end *)stream;
	ends[1] = sink;
	if (stream == NULL || (has_receiver && sink == NULL))
		return -ENOMEM;

	const uint32_t sink_qpn = sink != NULL ? sink->qpn : 0;
	const uint32_t parts = options->parts ?: 1;
	const uint32_t earlier_flows = spec->flows * options->part / parts;

	*stream = (struct weir_stream){
		.end = stream->end,
		.sender = {.poll = send,
			   .class = options->job->priority,
			   .subqueue = WEIR_SUBQUEUE_DATA},
		.traffic = options->traffic[0],
		.job = options->job,
		.trace = options->trace,
		.start_ps = WEIR_NEVER,
		.end_ps = WEIR_NEVER,
		.burst_left = spec->burst_frames ?: WEIR_NEVER,
		.rng = {options->seed},
		.sink_qpn = sink_qpn,
		.first_port = options->part == 0
				      ? weir_roce_source_port(stream->end.qpn, sink_qpn)
				      : stream_of(options->first_part)->first_port + earlier_flows,
		.flows = spec->flows * (options->part + 1) / parts - earlier_flows,
		.earlier_flows = earlier_flows,
		.part = options->part,
		.timer.expire = finish,
		.arrivals = arrivals,
		.finished = options->finished,
		.context = options->context,
	};
	if (spec->headers != NULL)
		init_raw(stream, sink);
	else
		init_usual(stream, options);
	init_fields(stream);
	set_sizes(stream, spec);
	skip_frames(stream, spec->first_frame);
	set_rate(stream, spec);
	return 0;
}

uint64_t weir_stream_tx_bytes(const struct weir_flow_end *sender)
{
	return ((const struct weir_stream *)sender)->sent_bytes;
}

uint64_t weir_stream_rx_bytes(const struct weir_flow_end *sender)
{
	const struct weir_stream_arrivals *arrivals =
		((const struct weir_stream *)sender)->arrivals;

	return arrivals != NULL ? arrivals->frame_bytes : 0;
}

static uint64_t mean_rate_bps(const struct weir_stream *stream, uint64_t now_ps)
{
	const uint64_t end_ps = RTE_MAX(RTE_MIN(stream->end_ps, now_ps), stream->rate_changed_ps);
	const bool is_steady =
		stream->rate_changed_ps == 0 && stream->job->stream.burst_frames == 0;

	if (is_steady || end_ps <= stream->start_ps)
		return stream->schedule.rate_bps;
	return (uint64_t)llround(offer_until(stream, end_ps).bits /
				 weir_seconds(end_ps - stream->start_ps));
}

struct weir_stream_report weir_stream_report(const struct weir_flow_end *sender, uint64_t now_ps)
{
	const struct weir_stream *stream = (const struct weir_stream *)sender;

	return (struct weir_stream_report){
		.rate_bps = mean_rate_bps(stream, now_ps),
		.sent_wire_bytes = stream->sent_bytes +
				   stream->sent_frames * (wire_bytes(stream) - stream->mean_bytes),
		.delivered_bytes = stream->arrivals != NULL ? stream->arrivals->delivered_bytes : 0,
		.paused_ps = stream->has_finished
				     ? stream->paused_ps
				     : weir_sender_paused_ps(sender->host, &stream->sender, now_ps),
		.shortfall_ps = share_of(stream, stream->schedule.shortfall_ps),
	};
}
