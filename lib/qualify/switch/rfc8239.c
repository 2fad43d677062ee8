/* SPDX-License-Identifier: BSD-3-Clause */
/* RFC 8239, sections 3 to 6: what a device does when several ports send to one, here port 0. */
#include <inttypes.h>

#include "qualify/harness/rc_load.h"
#include "qualify/switch/full_depth.h"
#include "qualify/switch/latency.h"

#define BURST_SENDERS 4
/* Enough for slower partners to overload a port. */
#define MOST_PORTS 16
#define LEAST_FRAME_BYTES 256
#define LEAST_FRAMES 64
#define TOLERANCE 0.05
#define LIVE_TOLERANCE 0.15
/* Senders build no queue worth measuring unless they offer this much of the egress port's speed. */
#define LEAST_OVERLOAD 1.25
/* Bursts grow to this many times what the lab says that the queue holds. */
#define REACH 16
/* What a weighted class may send in one turn of the scheduler, for each unit of its weight. */
#define TURN_BYTES UINT64_C(1024)

/* Bursts from the ports after the first, all of one length in time. */
struct bursts {
	struct weir_trial trial;
	uint32_t frame_bytes;
	unsigned int senders;
	double overload; /* their speeds in all, over that of port 0 */
	uint64_t queue_frames; /* that the lab lets one lossy queue hold */
};

static double tolerance(const struct weir_tester_setup *tester)
{
	return tester->live ? LIVE_TOLERANCE : TOLERANCE;
}

static uint64_t queue_frames(const struct weir_tester_setup *tester, uint32_t frame_bytes)
{
	return weir_dut_threshold_bytes(tester, 0, weir_dut_lossy_priority(tester), 1) /
	       weir_dut_charge_bytes(tester, frame_bytes);
}

/*
 * Takes this many senders, or more if they are too slow. Returns false, having skipped the case, if
 * even all of them cannot overload the port.
 */
static bool choose_senders(struct weir_case *c, struct bursts *b, unsigned int senders)
{
	*b = (struct bursts){0};
	while (b->senders + 1 < c->tester->port_count &&
	       (b->senders < senders || b->overload < LEAST_OVERLOAD))
		b->overload += (double)weir_tester_speed_bps(c->tester, ++b->senders) /
			       (double)weir_tester_speed_bps(c->tester, 0);
	if (b->overload < LEAST_OVERLOAD)
		weir_case_skip(c, "the other ports are too slow to overload %s",
			       weir_tester_name(c->tester, 0));
	return b->overload >= LEAST_OVERLOAD;
}

static void set_frame_bytes(const struct weir_tester_setup *tester, struct bursts *b,
			    uint32_t frame_bytes)
{
	b->frame_bytes = frame_bytes;
	b->queue_frames = queue_frames(tester, frame_bytes);
}

/* How many frames the senders must send in all, to leave `frames` in the queue. */
static uint64_t frames_to_queue(const struct bursts *b, double frames)
{
	return (uint64_t)(frames * b->overload / (b->overload - 1)) + b->senders;
}

static int send_bursts(struct weir_case *c, struct bursts *b, uint64_t frames,
		       weir_load_check_fn *check)
{
	const double egress_bps = (double)weir_tester_speed_bps(c->tester, 0);

	b->trial = (struct weir_trial){0};
	for (unsigned int i = 1; i <= b->senders; i++) {
		const double share =
			(double)weir_tester_speed_bps(c->tester, i) / egress_bps / b->overload;

		weir_load_add(&b->trial, c->tester,
			      (struct weir_trial_stream){
				      .from = i,
				      .frame_bytes = b->frame_bytes,
				      .frames = (uint64_t)fmax(round(share * (double)frames), 1),
			      });
	}
	return check != NULL ? weir_load_run(c, &b->trial, check) : weir_case_run(c, &b->trial);
}

static bool held_as_told(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const double expected = (double)queue_frames(tester, trial->streams[0].frame_bytes);
	const struct weir_full_depth depth = weir_find_full_depth(trial);

	/* If the queue never filled, the caller tries again with longer bursts. */
	return isnan(depth.frames) ||
	       fabs(depth.frames - expected) <= tolerance(tester) * expected + trial->stream_count;
}

static double sent_bps(const struct weir_trial *trial)
{
	double sum_bps = 0;

	for (unsigned int i = 0; i < trial->stream_count; i++)
		sum_bps += trial->streams[i].sent_bps;
	return sum_bps;
}

static bool was_paused(const struct weir_trial *trial)
{
	for (unsigned int i = 0; i < trial->stream_count; i++) {
		if (trial->streams[i].paused_ps > 0)
			return true;
	}
	return false;
}

/* For bursts that lost nothing: fails with -EAGAIN if the tester sent them too slowly. */
static int check_overload(struct weir_case *c, const struct weir_trial *trial)
{

	if (!c->tester->live || was_paused(trial) ||
	    sent_bps(trial) >= LEAST_OVERLOAD * (double)weir_tester_speed_bps(c->tester, 0))
		return 0;
	return WEIR_FAIL(c->err, EAGAIN, "the tester sent only %s in all, which fills no queue",
			 WEIR_SHOW_RATE(sent_bps(trial)));
}

/* For bursts that lost nothing, however long. */
static int explain_no_loss(struct weir_case *c, const struct weir_trial *trial)
{
	const int rc = check_overload(c, trial);

	if (was_paused(trial))
		weir_case_fail(c, "the device paused a lossy class instead of dropping its frames");
	else if (rc == 0)
		weir_case_fail(c,
			       "%s sent to %s never filled its queue: the port is faster, or its "
			       "buffer far larger, than the lab says",
			       WEIR_SHOW_RATE(sent_bps(trial)), weir_tester_name(c->tester, 0));
	return rc;
}

static int buffer_of(struct weir_case *c, struct bursts *b)
{
	struct weir_full_depth depth = {NAN, NAN};
	char key[WEIR_LOAD_KEY_BYTES], what[64];

	for (uint64_t times = 2; isnan(depth.frames) && times <= REACH; times *= REACH / 2) {
		const uint64_t frames = frames_to_queue(b, (double)(times * (b->queue_frames + 8)));
		int rc = send_bursts(c, b, RTE_MIN(frames, (uint64_t)WEIR_TRIAL_TRACE_FRAMES),
				     held_as_told);

		if (rc != 0)
			return rc;
		depth = weir_find_full_depth(&b->trial);
	}

	const double bytes = b->frame_bytes + WEIR_FCS_BYTES;
	const double expected_bytes = (double)b->queue_frames * bytes;

	weir_load_key("buffer", b->frame_bytes, "bytes", key);
	if (isnan(depth.frames)) {
		weir_case_measured(c, key, NAN, NAN);
		weir_case_expected(c, key, expected_bytes);
		return c->failed ? 0 : explain_no_loss(c, &b->trial);
	}
	snprintf(what, sizeof(what), "what a lossy queue holds in frames of %.0f bytes", bytes);
	weir_case_compare(c, what, key, depth.frames * bytes, depth.error_frames * bytes,
			  expected_bytes, tolerance(c->tester) * expected_bytes);
	return 0;
}

static int buffer(struct weir_case *c)
{
	struct bursts b;
	int rc = 0;

	if (!choose_senders(c, &b, 2))
		return 0;

	const struct weir_load_sizes sizes =
		weir_load_sizes(c->tester, b.senders + 1, LEAST_FRAME_BYTES);

	for (unsigned int i = 0; rc == 0 && i < sizes.count; i++) {
		set_frame_bytes(c->tester, &b, sizes.bytes[i]);
		rc = buffer_of(c, &b);
	}
	return rc;
}

static int microburst(struct weir_case *c)
{
	struct bursts b;

	if (!choose_senders(c, &b, BURST_SENDERS))
		return 0;
	set_frame_bytes(c->tester, &b, weir_load_frame_bytes(c->tester, b.senders + 1));

	const unsigned int senders = b.senders;
	const uint64_t expected = frames_to_queue(&b, (double)b.queue_frames);
	const uint64_t least = (uint64_t)fmax(
		(1 - tolerance(c->tester)) * (double)expected - 2.0 * senders, senders);
	struct weir_search search = {.most = REACH * expected,
				     .resolution = RTE_MAX(expected / 100, (uint64_t)senders)};

	for (uint64_t frames = least; frames != 0;) {
		int rc =
			send_bursts(c, &b, frames, frames == least ? weir_load_lost_nothing : NULL);

		if (rc != 0)
			return rc;
		frames = weir_search_next(&search, frames,
					  weir_load_lost_nothing(c->tester, &b.trial));
	}

	const double error = search.bad != 0 ? (double)(search.bad - search.good + senders) : NAN;
	const double bytes = b.frame_bytes + WEIR_FCS_BYTES;

	weir_case_measured(c, "burst_frames", (double)search.good, error);
	weir_case_expected(c, "burst_frames", (double)expected);
	weir_case_measured(c, "burst_bytes", (double)search.good * bytes, error * bytes);
	weir_case_expected(c, "burst_bytes", (double)expected * bytes);
	if (search.good < least)
		weir_case_fail(c,
			       "bursts from %u ports at once lose frames beyond %" PRIu64
			       " in all, and the buffer should take %" PRIu64,
			       senders, search.good, expected);
	else if (search.bad == 0)
		weir_case_note(c, "no burst lost a frame, so the figures are lower bounds");
	return search.bad == 0 ? check_overload(c, &b.trial) : 0;
}

/* Whether the trial's first stream, which should meet no congestion, had no loss or delay. */
static bool was_spared(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct weir_trial_stream *stream = &trial->streams[0];

	return stream->received_frames >= stream->frames && stream->paused_ps == 0 &&
	       weir_load_was_prompt(tester, stream);
}

/* Sets the latency that a stream may have if up to `waiting_bytes` are ahead of its frames. */
static int limit_latency(struct weir_case *c, struct weir_trial_stream *stream,
			 uint64_t waiting_bytes)
{
	struct weir_idle_latency idle;
	const int rc =
		weir_latency_measure_idle(c, stream->from, stream->to, stream->frame_bytes, &idle);

	if (rc == 0)
		weir_latency_limit_loaded(c->tester, &idle, waiting_bytes, stream);
	return rc;
}

static void judge_bystander(struct weir_case *c, const struct weir_trial *trial, const char *what)
{
	const struct weir_trial_stream *stream = &trial->streams[0];
	const uint64_t lost_frames = weir_trial_lost_frames(stream);
	const double latency_s =
		stream->latency_ps->count > 0
			? weir_seconds(weir_histogram_quantile(stream->latency_ps, 500000))
			: NAN;

	weir_case_expect_none(c, "lost_frames", lost_frames);
	weir_case_measured(c, "latency_s", latency_s, latency_s / (1 << WEIR_HISTOGRAM_SUB_BITS));
	if (lost_frames > 0)
		weir_case_fail(c, "%s lost %" PRIu64 " of %" PRIu64 " frames", what, lost_frames,
			       stream->sent_frames);
	else if (stream->paused_ps > 0 || stream->sent_frames < stream->frames)
		weir_case_fail(c, "%s was paused for %s", what,
			       WEIR_SHOW_TIME(weir_seconds(stream->paused_ps)));
	else if (!was_spared(c->tester, trial))
		weir_case_fail(c, "%s took %s to cross, and should take at most %s", what,
			       WEIR_SHOW_TIME(latency_s),
			       WEIR_SHOW_TIME(weir_seconds(stream->most_latency_ps)));
	weir_latency_skip_if_over(c, what, weir_load_latency_ps(c->tester, stream),
				  stream->most_latency_ps);
}

/*
 * Port 1 sends a quarter of its frames to port 3, and the rest to port 0, which port 2 fills by
 * itself. The RFC's half would be port 1's fair share there, and need never wait.
 */
static int head_of_line(struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint32_t frame_bytes = weir_load_frame_bytes(tester, 4);
	const uint64_t frames = 3 * queue_frames(tester, frame_bytes) + LEAST_FRAMES;
	const uint64_t quarter_bps = weir_load_line_bps(tester, 4) / 4;
	const struct weir_trial_stream streams[] = {
		{.from = 1, .to = 3, .rate_bps = quarter_bps},
		{.from = 1, .rate_bps = 3 * quarter_bps},
		{.from = 2,
		 .rate_bps = RTE_MIN(weir_tester_speed_bps(tester, 2),
				     weir_tester_speed_bps(tester, 0))},
	};
	struct weir_trial trial = {0};

	for (size_t i = 0; i < RTE_DIM(streams); i++) {
		struct weir_trial_stream stream = streams[i];

		stream.frame_bytes = frame_bytes;
		stream.frames = weir_muldiv(frames, stream.rate_bps, quarter_bps);
		weir_load_add(&trial, tester, stream);
	}

	const int rc =
		limit_latency(c, &trial.streams[0], UINT64_C(2) * weir_wire_bytes(frame_bytes))
			?: weir_load_run(c, &trial, was_spared);

	if (rc != 0)
		return rc;

	const uint64_t overflow_frames = weir_trial_lost_frames(&trial.streams[1]) +
					 weir_trial_lost_frames(&trial.streams[2]);

	judge_bystander(c, &trial, "the stream to an idle port");
	weir_case_measured(c, "overflow_frames", (double)overflow_frames, NAN);
	if (overflow_frames > 0 || c->failed)
		return 0;
	if (trial.streams[1].fell_short || trial.streams[2].fell_short)
		return WEIR_FAIL(c->err, EAGAIN, "the tester was too slow to fill the queue to %s",
				 weir_tester_name(tester, 0));
	weir_case_skip(c, "the queue to %s never overflowed, so nothing could have blocked",
		       weir_tester_name(tester, 0));
	return 0;
}

static bool shared_well(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	return weir_rc_went_well(tester, trial) && was_spared(tester, trial);
}

/* RC writes stand in for the RFC's TCP. Port 1 sends the stateless stream. */
static int incast(struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint32_t frame_bytes = weir_load_frame_bytes(tester, 2);
	const uint64_t rate_bps = weir_load_line_bps(tester, 2) / 200;
	struct weir_rc_load load = {0};

	if (weir_dut_class(tester, 0, c->priority)->strict) {
		weir_case_skip(c, "the lossless class is strict, and may starve the stream");
		return 0;
	}

	const uint64_t length_ps = weir_rc_add_incast(&load, c, 2, tester->port_count - 2);

	weir_load_add(&load.trial, tester,
		      (struct weir_trial_stream){
			      .from = 1,
			      .frame_bytes = frame_bytes,
			      .rate_bps = rate_bps,
			      .frames = 1 + weir_ps_to_bytes(length_ps, rate_bps) /
						    weir_wire_bytes(frame_bytes),
		      });
	load.ceiling_bps -= weir_rc_efficiency(tester) * (double)rate_bps;
	weir_rc_watch(&load, tester, length_ps);

	/* A frame of the stream may wait for one turn of the lossless class. */
	const uint64_t turn_bytes =
		weir_dut_class(tester, 0, c->priority)->weight * TURN_BYTES +
		UINT64_C(2) * weir_wire_bytes(weir_tester_max_frame_bytes(tester, 0, 0));
	const int rc = limit_latency(c, &load.trial.streams[0], turn_bytes)
			       ?: weir_load_run(c, &load.trial, shared_well);

	if (rc != 0)
		return rc;
	weir_rc_judge(c, &load, "the goodput of the writes", "goodput_bps", 1);
	judge_bystander(c, &load.trial, "the stream beside the writes");
	return 0;
}

const struct weir_test weir_rfc8239_tests[] = {
	{"rfc8239-buffer", "how much one lossy queue holds", 3,
	 WEIR_NEEDS_LOSSY | WEIR_NEEDS_ORDER | WEIR_NEEDS_KNOWN_BUFFER, buffer,
	 .most_ports = MOST_PORTS},
	{"rfc8239-microburst", "the largest burst from several ports that loses nothing", 3,
	 WEIR_NEEDS_LOSSY | WEIR_NEEDS_KNOWN_BUFFER, microburst, .most_ports = MOST_PORTS},
	{"rfc8239-head-of-line", "a full port does not hold up frames for an idle one", 4,
	 WEIR_NEEDS_LOSSY, head_of_line, .most_ports = 4},
	{"rfc8239-incast", "the goodput of an incast, and the latency of a stream beside it", 4,
	 WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_LOSSY | WEIR_NEEDS_OBEDIENCE, incast,
	 .coverage = WEIR_COVERS_PORTS_IN_TURN},
	{0},
};
