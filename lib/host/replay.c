/* SPDX-License-Identifier: BSD-3-Clause */
#include "host/replay.h"

#include "host/schedule.h"
#include "spec/replay_buffer.h"

/* Beyond any duration, and far from overflowing. */
#define FAR_PS 0x1p62

/* A replay has a sender for each priority. */
struct class_sender {
	struct weir_sender sender;
	struct weir_replay *replay;
};

struct weir_replay {
	struct weir_flow_end end;
	struct class_sender senders[WEIR_PRIORITIES]; /* only the next frame's is awake */
	struct weir_traffic *traffic;
	const struct weir_job_spec *job;
	const struct weir_replay_buffer *buffer;
	bool timed;
	uint64_t next; /* the index of the next frame in the buffer */
	uint64_t loops;
	uint64_t start_ps;
	uint64_t due_ps; /* of the next frame */
	uint64_t end_ps; /* 0 once it has finished */
	uint64_t sent_wire_bytes;
	uint64_t paused_ps; /* once it has finished */
	struct weir_schedule schedule; /* unless it is timed */
	struct weir_path path; /* only for its next hop */
	struct weir_host_timer timer;
	const struct weir_flow_end *sink; /* or NULL */
	void (*finished)(void *context, uint64_t now_ps);
	void *context;
	struct weir_histogram *lateness_ps;
};

static uint64_t next_due_ps(const struct weir_replay *replay)
{
	if (!replay->timed)
		return replay->schedule.pacer.free_ps;

	const struct weir_replay_spec *spec = &replay->job->replay;
	const double after_ps =
		(double)replay->loops * weir_replay_span_ps(spec, replay->buffer->period_ns) +
		weir_replay_span_ps(spec, replay->buffer->frames[replay->next].time_ns);

	return replay->start_ps + (uint64_t)RTE_MIN(after_ps + 0.5, FAR_PS);
}

static struct weir_sender *next_sender(struct weir_replay *replay)
{
	return &replay->senders[replay->buffer->frames[replay->next].priority].sender;
}

/* A long frame takes an mbuf from the other pool, since a host's must stay zero after the head. */
static struct rte_mbuf *make_frame(const struct weir_replay *replay,
				   const struct weir_replay_buffer_frame *entry)
{
	struct weir_host *host = replay->end.host;
	struct rte_mbuf *frame = entry->bytes <= WEIR_FRAME_HEAD_BYTES
					 ? weir_pool_get(host->node.pool)
					 : weir_pool_get_whole(host->port.attachment.whole_pool);

	if (unlikely(frame == NULL))
		return NULL;
	memcpy(weir_frame_data(frame), replay->buffer->bytes + entry->at, entry->bytes);
	if (replay->job->replay.readdress)
		WEIR_PUT(weir_frame_data(frame), ether, dst,
			 WEIR_GET(replay->path.headers, ether, dst));
	weir_frame_set_held(frame, entry->bytes);
	return frame;
}

static struct weir_replay *replay_of(struct weir_flow_end *end)
{
	return WEIR_CONTAINER(end, struct weir_replay, end);
}

static void end_by(struct weir_flow_end *end, uint64_t end_ps)
{
	struct weir_replay *replay = replay_of(end);

	replay->end_ps = RTE_MIN(replay->end_ps, end_ps);
	weir_host_timer_set(end->host, &replay->timer, replay->end_ps);
}

/* After its last frame: it ends when that has left, or at a set rate when the next would be due. */
static void end_after(struct weir_replay *replay, uint32_t wire_bytes, uint64_t now_ps)
{
	const uint64_t left_ps =
		now_ps + weir_bytes_to_ps(wire_bytes, replay->end.host->port.speed_bps);

	end_by(&replay->end,
	       replay->timed ? left_ps : RTE_MAX(replay->schedule.pacer.free_ps, now_ps));
}

static uint64_t send(struct weir_sender *sender, struct rte_mbuf **frame, uint64_t now_ps)
{
	struct weir_replay *replay = WEIR_CONTAINER(sender, struct class_sender, sender)->replay;
	const struct weir_replay_buffer_frame *entry = &replay->buffer->frames[replay->next];
	const uint32_t wire_bytes =
		weir_wire_bytes(entry->bytes) + weir_port_macsec_bytes(replay->end.host->port.spec);

	if (unlikely(now_ps >= replay->end_ps))
		return WEIR_NEVER;
	*frame = make_frame(replay, entry);
	if (unlikely(*frame == NULL))
		return weir_no_mbuf_retry_ps(now_ps);
	weir_histogram_add(replay->lateness_ps, weir_time_before(now_ps, replay->due_ps));
	replay->traffic->counters.tx_frames++;
	replay->traffic->counters.data_tx_frames++;
	replay->sent_wire_bytes += wire_bytes;
	if (!replay->timed) {
		weir_schedule_limit_credit(&replay->schedule, replay->end.host, now_ps);
		weir_pacer_charge(&replay->schedule.pacer, wire_bytes);
	}
	if (unlikely(++replay->next == replay->buffer->count)) {
		replay->next = 0;
		if (++replay->loops == replay->job->replay.loops) {
			end_after(replay, wire_bytes, now_ps);
			return WEIR_NEVER;
		}
	}
	replay->due_ps = next_due_ps(replay);
	if (likely(next_sender(replay) == sender))
		return replay->due_ps;
	weir_sender_wake(replay->end.host, next_sender(replay), replay->due_ps, now_ps);
	return WEIR_NEVER;
}

static uint64_t paused_ps(const struct weir_replay *replay, uint64_t now_ps)
{
	uint64_t sum_ps = 0;

	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		sum_ps +=
			weir_sender_paused_ps(replay->end.host, &replay->senders[p].sender, now_ps);
	return sum_ps;
}

/* A timer ends the replay, because its sender is not polled while its class is paused. */
static void finish(struct weir_host_timer *timer, uint64_t now_ps)
{
	struct weir_replay *replay = WEIR_CONTAINER(timer, struct weir_replay, timer);
	const uint64_t end_ps = replay->end_ps;

	if (!replay->timed)
		weir_schedule_end(&replay->schedule, replay->end.host, end_ps, now_ps);
	replay->paused_ps = paused_ps(replay, now_ps);
	replay->end_ps = 0;
	replay->finished(replay->context, end_ps);
}

static void start(struct weir_flow_end *end, uint64_t start_ps, uint64_t now_ps)
{
	struct weir_replay *replay = replay_of(end);

	weir_schedule_start(&replay->schedule, end->host,
			    replay->buffer->wire_bytes / replay->buffer->count, start_ps);
	replay->start_ps = start_ps;
	replay->due_ps = next_due_ps(replay);
	if (replay->job->duration_ps != WEIR_NEVER)
		end_by(end, start_ps + replay->job->duration_ps);
	weir_sender_wake(end->host, next_sender(replay), replay->due_ps, now_ps);
}

static void stop(struct weir_flow_end *end)
{
	for (unsigned int p = 0; p < WEIR_PRIORITIES; p++)
		weir_sender_stop(end->host, &replay_of(end)->senders[p].sender);
	weir_host_timer_stop(end->host, &replay_of(end)->timer);
}

static const struct weir_flow_end_ops ops = {.start = start, .cut_short = end_by, .stop = stop};

int weir_replay_create(const struct weir_stream_options *options,
		       struct weir_histogram *lateness_ps, struct weir_flow_end *ends[2])
{
	struct weir_host *host = options->hosts[0];
	const struct weir_job_spec *job = options->job;
	struct weir_replay *replay = weir_host_add_flow_end(host, &ops, sizeof(*replay));

	if (replay == NULL)
		return -ENOMEM;
	ends[0] = &replay->end;
	*replay = (struct weir_replay){
		.end = replay->end,
		.traffic = options->traffic[0],
		.job = job,
		.buffer = job->replay.buffer,
		.timed = weir_replay_is_timed(job),
		.end_ps = WEIR_NEVER,
		.timer.expire = finish,
		.finished = options->finished,
		.context = options->context,
		.lateness_ps = lateness_ps,
	};
	for (uint8_t p = 0; p < WEIR_PRIORITIES; p++)
		replay->senders[p] = (struct class_sender){
			{.poll = send, .class = p, .subqueue = WEIR_SUBQUEUE_DATA}, replay};
	weir_schedule_set_rate(&replay->schedule,
			       weir_stream_rate_bps(&job->stream, host->port.spec));
	if (job->to.count == 0)
		return 0;
	replay->sink = ends[1] =
		weir_replay_sink_create(options->hosts[1], replay->buffer, options->traffic[1]);

	const struct weir_path_spec path = {.from = job->from.at[0], .to = job->to.at[0]};

	if (job->replay.readdress)
		weir_flow_end_route(&replay->end, &replay->path, &path);
	return replay->sink != NULL ? 0 : -ENOMEM;
}

struct weir_stream_report weir_replay_report(const struct weir_flow_end *sender, uint64_t now_ps)
{
	const struct weir_replay *replay = (const struct weir_replay *)sender;

	return (struct weir_stream_report){
		.rate_bps = replay->timed ? 0 : replay->schedule.rate_bps,
		.sent_wire_bytes = replay->sent_wire_bytes,
		.delivered_bytes = replay->sink != NULL ? weir_replay_sink_bytes(replay->sink) : 0,
		.paused_ps = replay->end_ps == 0 ? replay->paused_ps : paused_ps(replay, now_ps),
		.shortfall_ps = replay->schedule.shortfall_ps,
	};
}
