/* SPDX-License-Identifier: BSD-3-Clause */
/* RFC 2544, section 26, from the port under test to a partner, with much shorter trials. */
#include <inttypes.h>

#include "qualify/harness/load.h"
#include "qualify/switch/latency.h"

#define PORTS 2
#define LEAST_FRAMES 256
#define MOST_FRAMES 65536
#define WINDOWS 64
#define WINDOW_FRAMES 16
/* How far two rates may differ and be the same. */
#define TOLERANCE 0.002
#define LIVE_TOLERANCE 0.02
#define LOSS_STEPS 10

struct rates {
	double offered_bps;
	double forwarded_bps;
};

static uint64_t line_bps(const struct weir_tester_setup *tester)
{
	return weir_load_line_bps(tester, PORTS);
}

static double tolerance(const struct weir_tester_setup *tester)
{
	return tester->live ? LIVE_TOLERANCE : TOLERANCE;
}

static uint64_t frames_in(const struct weir_tester_setup *tester, uint32_t frame_bytes)
{
	const uint64_t frames = weir_ps_to_bytes(weir_load_span_ps(tester), line_bps(tester)) /
				weir_wire_bytes(frame_bytes);

	return RTE_MIN(RTE_MAX(frames, (uint64_t)LEAST_FRAMES), (uint64_t)MOST_FRAMES);
}

/*
 * Live it is shorter: at line rate the backlog of each stall never drains, and would add up to
 * loss.
 */
static uint64_t loss_frames_in(const struct weir_tester_setup *tester, uint32_t frame_bytes)
{
	return (tester->live ? 1 : 2) * frames_in(tester, frame_bytes);
}

/* Sends one stream to port 1. With a `check`, a trial that a stall made fail is repeated. */
static int send(struct weir_case *c, struct weir_trial *trial, struct weir_trial_stream stream,
		weir_load_check_fn *check)
{
	*trial = (struct weir_trial){0};
	stream.to = 1;
	weir_load_add(trial, c->tester, stream);
	return check != NULL ? weir_load_run(c, trial, check) : weir_case_run(c, trial);
}

/* The median rates over windows of frames, which a few stalls do not move. No frame may be lost. */
static struct rates median_rates(const struct weir_trial_stream *stream)
{
	const struct weir_stream_trace *trace = stream->trace;
	const uint32_t count = RTE_MIN(trace->arrival_count, trace->sent_count);
	const uint32_t step = RTE_MAX(count / WINDOWS, (uint32_t)WINDOW_FRAMES);
	const double bits = 8.0 * step * weir_wire_bytes(stream->frame_bytes);
	double sent_s[WINDOWS + WINDOW_FRAMES], came_s[WINDOWS + WINDOW_FRAMES];
	size_t windows = 0;

	for (uint32_t i = step; i < count; i += step, windows++) {
		sent_s[windows] = weir_seconds(trace->sent_ps[i] - trace->sent_ps[i - step]);
		came_s[windows] =
			weir_seconds(trace->arrivals[i].at_ps - trace->arrivals[i - step].at_ps);
	}
	if (windows == 0)
		return (struct rates){0};
	return (struct rates){
		fmin(bits / weir_quantile(sent_s, windows, 0.5), (double)stream->rate_bps),
		bits / weir_quantile(came_s, windows, 0.5)};
}

static bool rates_agree(const struct weir_tester_setup *tester, struct rates rates)
{
	return rates.forwarded_bps >= (1 - tolerance(tester)) * rates.offered_bps;
}

/* A tester that is always late upsets the medians too. Then the whole trial's averages are used. */
static struct rates rates_of(const struct weir_tester_setup *tester,
			     const struct weir_trial_stream *stream)
{
	const struct weir_stream_trace *trace = stream->trace;
	const struct rates rates = median_rates(stream);

	if (rates_agree(tester, rates) || !stream->fell_short || trace->arrival_count == 0)
		return rates;

	const double bits = 8.0 * trace->arrival_count * weir_wire_bytes(stream->frame_bytes);

	return (struct rates){stream->sent_bps,
			      bits / weir_seconds(trace->arrivals[trace->arrival_count - 1].at_ps -
						  trace->sent_ps[0])};
}

/* In a short trial a slow DUT may buffer all and lose nothing, so its rate is checked too. */
static bool kept_up(const struct weir_tester_setup *tester, const struct weir_trial *trial)
{
	const struct weir_trial_stream *stream = &trial->streams[0];

	return weir_load_lost_nothing(tester, trial) && stream->paused_ps == 0 &&
	       rates_agree(tester, rates_of(tester, stream));
}

/* Skips the case, and returns true, if the tester could not offer the full rate. */
static bool skip_if_limited(struct weir_case *c, const struct weir_trial_stream *stream)
{
	const double offered_bps = rates_of(c->tester, stream).offered_bps;

	if (offered_bps >= (1 - tolerance(c->tester)) * (double)stream->rate_bps)
		return false;
	weir_case_skip(c, "frames of %u bytes pass at a rate of at least %s, limited by the tester",
		       stream->frame_bytes + WEIR_FCS_BYTES, WEIR_SHOW_RATE(offered_bps));
	return true;
}

static int throughput_of(struct weir_case *c, uint32_t frame_bytes)
{
	const uint64_t most_bps = line_bps(c->tester);
	struct weir_search search = {.most = most_bps, .resolution = most_bps / 200};
	struct weir_trial_stream stream = {.frame_bytes = frame_bytes,
					   .rate_bps = most_bps,
					   .frames = frames_in(c->tester, frame_bytes)};
	char key[WEIR_LOAD_KEY_BYTES];
	struct weir_trial trial;

	do {
		int rc = send(c, &trial, stream, search.bad == 0 ? kept_up : NULL);

		if (rc != 0)
			return rc;
		stream.rate_bps =
			weir_search_next(&search, stream.rate_bps, kept_up(c->tester, &trial));
	} while (stream.rate_bps != 0);

	const bool limited = search.bad == 0 && skip_if_limited(c, &trial.streams[0]);
	const double bps =
		limited ? rates_of(c->tester, &trial.streams[0]).offered_bps : (double)search.good;

	weir_load_key("throughput", frame_bytes, "bps", key);
	weir_case_measured(c, key, bps,
			   limited ? NAN
				   : tolerance(c->tester) * bps +
					     (double)weir_time_before(search.bad, search.good));
	weir_case_expected(c, key, (double)most_bps);
	if (search.bad != 0)
		weir_case_fail(c, "frames of %u bytes pass at up to %s, and should pass at %s",
			       frame_bytes + WEIR_FCS_BYTES, WEIR_SHOW_RATE(bps),
			       WEIR_SHOW_RATE(most_bps));
	return 0;
}

static void fail_latency(struct weir_case *c, uint32_t frame_bytes, const char *when,
			 uint64_t latency_ps, uint64_t most_ps)
{

	if (latency_ps == WEIR_NEVER)
		weir_case_fail(c, "no frame of %u bytes arrived", frame_bytes + WEIR_FCS_BYTES);
	else
		weir_case_fail(
			c,
			"frames of %u bytes take %s to cross to %s %s, and should take at most %s",
			frame_bytes + WEIR_FCS_BYTES, WEIR_SHOW_TIME(weir_seconds(latency_ps)),
			weir_tester_name(c->tester, 1), when,
			WEIR_SHOW_TIME(weir_seconds(most_ps)));
}

/* Returns false if the idle latency is surely more than the lab allows. */
static bool judge_idle(struct weir_case *c, uint32_t frame_bytes,
		       const struct weir_idle_latency *idle)
{
	const bool arrived = idle->measured_ps != WEIR_NEVER;
	char key[WEIR_LOAD_KEY_BYTES];

	weir_case_measured(c, weir_load_key("idle_latency", frame_bytes, "s", key),
			   arrived ? weir_seconds(idle->measured_ps) : NAN,
			   weir_seconds(idle->error_ps));
	if (weir_latency_is_stated(c->tester))
		weir_case_expected(
			c, key,
			weir_seconds(weir_latency_expected_ps(c->tester, 0, 1, frame_bytes)));
	if (arrived && idle->measured_ps <= idle->most_ps + idle->doubt_ps)
		return true;
	fail_latency(c, frame_bytes, "when the switch is idle", idle->measured_ps, idle->most_ps);
	return false;
}

static int latency_of(struct weir_case *c, uint32_t frame_bytes)
{
	static const struct {
		const char *name;
		uint32_t ppm;
	} figures[] = {{"latency", 500000}, {"latency_p99", 990000}, {"latency_max", 1000000}};
	char key[WEIR_LOAD_KEY_BYTES];
	struct weir_idle_latency idle;
	struct weir_trial trial;
	int rc = weir_latency_measure_idle(c, 0, 1, frame_bytes, &idle);

	if (rc != 0)
		return rc;

	struct weir_trial_stream loaded = {
		.to = 1,
		.frame_bytes = frame_bytes,
		.rate_bps = line_bps(c->tester) / 10 * 9,
		.frames = frames_in(c->tester, frame_bytes),
		.most_latency_ps = WEIR_NEVER,
	};

	/* At 90% load, a frame need wait for no more than the end of the one before it. */
	if (judge_idle(c, frame_bytes, &idle))
		weir_latency_limit_loaded(c->tester, &idle, weir_wire_bytes(frame_bytes), &loaded);
	if (idle.measured_ps == WEIR_NEVER)
		return 0;
	rc = send(c, &trial, loaded, weir_load_first_was_prompt);
	if (rc != 0)
		return rc;

	const struct weir_histogram *latency_ps = trial.streams[0].latency_ps;

	for (size_t i = 0; latency_ps->count > 0 && i < RTE_DIM(figures); i++) {
		const double s = weir_seconds(weir_histogram_quantile(latency_ps, figures[i].ppm));

		weir_case_measured(c, weir_load_key(figures[i].name, frame_bytes, "s", key), s,
				   s / (1 << WEIR_HISTOGRAM_SUB_BITS));
	}
	if (weir_latency_is_stated(c->tester))
		weir_case_expected(
			c, weir_load_key("latency", frame_bytes, "s", key),
			weir_seconds(weir_latency_expected_ps(c->tester, 0, 1, frame_bytes)));

	const uint64_t loaded_ps = weir_load_latency_ps(c->tester, &trial.streams[0]);

	if (!weir_load_first_was_prompt(c->tester, &trial))
		fail_latency(c, frame_bytes, "at 90% load", loaded_ps, loaded.most_latency_ps);
	if (weir_latency_is_stated(c->tester)) {
		weir_latency_skip_if_over(c, "sparse frames", idle.measured_ps, idle.most_ps);
		weir_latency_skip_if_over(c, "frames at 90% load", loaded_ps,
					  loaded.most_latency_ps);
	}
	return 0;
}

/*
 * The share of frames that is lost. A short trial can end before a slow port's buffer is full, so
 * if frames arrived more slowly than they were sent, it is the share by which they did.
 */
static double loss_share(const struct weir_tester_setup *tester,
			 const struct weir_trial_stream *stream)
{
	const struct weir_stream_trace *trace = stream->trace;
	const double lost = (double)weir_trial_lost_frames(stream) / (double)stream->sent_frames;

	if (trace->arrival_count < 2 || rates_agree(tester, rates_of(tester, stream)))
		return lost;

	const double sending_s =
		weir_seconds(trace->sent_ps[trace->sent_count - 1] - trace->sent_ps[0]);
	const double arriving_s = weir_seconds(trace->arrivals[trace->arrival_count - 1].at_ps -
					       trace->arrivals[0].at_ps);

	return fmax(lost, 1 - (1 - lost) * sending_s / arriving_s);
}

static bool would_lose_nothing(const struct weir_tester_setup *tester,
			       const struct weir_trial *trial)
{
	return weir_load_lost_nothing(tester, trial) && loss_share(tester, &trial->streams[0]) == 0;
}

/* From line rate down in steps of 10%, until two loads in a row lose nothing. */
static int loss_of(struct weir_case *c, uint32_t frame_bytes)
{
	struct weir_trial_stream stream = {.frame_bytes = frame_bytes,
					   .frames = loss_frames_in(c->tester, frame_bytes)};
	char name[WEIR_LOAD_KEY_BYTES], key[WEIR_LOAD_KEY_BYTES];
	struct weir_trial trial;

	for (unsigned int step = LOSS_STEPS, clean = 0; step > 0 && clean < 2; step--) {
		stream.rate_bps = line_bps(c->tester) * step / LOSS_STEPS;

		int rc = send(c, &trial, stream, would_lose_nothing);

		if (rc != 0)
			return rc;

		const double share = loss_share(c->tester, &trial.streams[0]);
		const unsigned int percent = 100 * step / LOSS_STEPS;

		snprintf(name, sizeof(name), "at_%u", percent);
		weir_case_measured(c, weir_load_key("loss", frame_bytes, name, key), share, NAN);
		weir_case_expected(c, key, 0);
		clean = share == 0 ? clean + 1 : 0;
		if (share > 0 && (step == LOSS_STEPS || !c->failed))
			weir_case_fail(
				c,
				"%.3g%% of frames of %u bytes are lost at a lasting load of %u%%",
				100 * share, frame_bytes + WEIR_FCS_BYTES, percent);
		else if (step == LOSS_STEPS)
			skip_if_limited(c, &trial.streams[0]);
	}
	return 0;
}

static int back_to_back_of(struct weir_case *c, uint32_t frame_bytes)
{
	const uint64_t most_frames = loss_frames_in(c->tester, frame_bytes);
	struct weir_search search = {.most = most_frames, .resolution = most_frames / 1000};
	struct weir_trial_stream stream = {
		.frame_bytes = frame_bytes, .rate_bps = line_bps(c->tester), .frames = most_frames};
	char key[WEIR_LOAD_KEY_BYTES];
	struct weir_trial trial;

	do {
		int rc = send(c, &trial, stream, search.bad == 0 ? weir_load_lost_nothing : NULL);

		if (rc != 0)
			return rc;
		stream.frames = weir_search_next(&search, stream.frames,
						 weir_load_lost_nothing(c->tester, &trial));
	} while (stream.frames != 0);
	weir_load_key("burst", frame_bytes, "frames", key);
	weir_case_measured(c, key, (double)search.good,
			   search.bad != 0 ? (double)(search.bad - search.good) : NAN);
	weir_case_expected(c, key, (double)most_frames);
	if (search.bad != 0)
		weir_case_fail(c, "a burst of %" PRIu64 " frames of %u bytes does not pass whole",
			       search.bad, frame_bytes + WEIR_FCS_BYTES);
	else
		skip_if_limited(c, &trial.streams[0]);
	return 0;
}

static int for_each_size(struct weir_case *c, int (*measure)(struct weir_case *, uint32_t))
{
	const struct weir_load_sizes sizes = weir_load_sizes(c->tester, PORTS, 0);
	int rc = 0;

	for (unsigned int i = 0; rc == 0 && i < sizes.count; i++)
		rc = measure(c, sizes.bytes[i]);
	return rc;
}

/* For the tests of line rate, which one partner may be too slow to take. */
static int at_line_rate(struct weir_case *c, int (*measure)(struct weir_case *, uint32_t))
{
	const int rc = for_each_size(c, measure);

	if (rc == 0 && !c->failed && line_bps(c->tester) < weir_tester_speed_bps(c->tester, 0))
		weir_case_skip(c, "no other port is as fast, so it carried only %s",
			       WEIR_SHOW_RATE(line_bps(c->tester)));
	return rc;
}

static int throughput(struct weir_case *c)
{
	return at_line_rate(c, throughput_of);
}

static int latency(struct weir_case *c)
{
	const int rc = for_each_size(c, latency_of);

	if (rc == 0 && !c->failed && !weir_latency_is_stated(c->tester))
		weir_case_skip(c, "the lab gives %s no `latency` to compare the figures with",
			       c->tester->dut->name);
	return rc;
}

static int loss(struct weir_case *c)
{
	return at_line_rate(c, loss_of);
}

static int back_to_back(struct weir_case *c)
{
	return at_line_rate(c, back_to_back_of);
}

const struct weir_test weir_rfc2544_tests[] = {
	{"rfc2544-throughput", "the highest rate that passes without loss or a growing queue",
	 PORTS, WEIR_NEEDS_LOSSY, throughput, .most_ports = PORTS, .fabric_ports = PORTS},
	{"rfc2544-latency", "the time to cross, when idle and at 90% load", PORTS, WEIR_NEEDS_LOSSY,
	 latency, .most_ports = PORTS, .fabric_ports = PORTS},
	{"rfc2544-loss", "the share of frames lost, from line rate down", PORTS, WEIR_NEEDS_LOSSY,
	 loss, .most_ports = PORTS},
	{"rfc2544-back-to-back", "the longest burst that passes whole", PORTS, WEIR_NEEDS_LOSSY,
	 back_to_back, .most_ports = PORTS},
	{0},
};
