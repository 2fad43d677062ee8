/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The buffer of a lossy class, whose queue no pause can hold. Ports overload it until it drops, and
 * its depth is then the number of frames that have reached the switch and will leave it later.
 */
#include "base/macros.h"
#include "qualify/harness/load.h"
#include "qualify/learn/buffer.h"
#include "qualify/switch/latency.h"

#define GROWTH 4
#define FIRST_FRAMES 256
/* Frames are short, for a fine measure, but a queue needs no more than about this many. */
#define QUEUE_FRAMES 16384
/* Live, frames last at least this long on the wall clock, so that the tester keeps up. */
#define LIVE_FRAME_PS (500 * WEIR_NS)
#define LEAST_FRAME_BYTES 256
/* The depth is the greatest at this many moments, in the last sixteenth of a trial. */
#define MOMENTS 16
#define ERROR_FRAMES 2
#define LEAST_OVERLOAD 1.1
#define ATTEMPTS 6

/* The first `queues` ports receive, and each of the first `ports` sends to all of them but itself.
 */
struct overload {
	unsigned int queues;
	unsigned int ports;
	uint32_t frame_bytes;
	struct weir_trimmed_record *trimmed; /* gets a frame that came trimmed; or NULL */
};

static uint64_t rate_bps(const struct weir_tester_setup *tester, const struct overload *o,
			 unsigned int from, unsigned int to)
{
	return from == to ? 0
			  : weir_tester_speed_bps(tester, from) / (o->queues - (from < o->queues));
}

/* The load of the least loaded queue, as a multiple of its port's speed. */
static double least_load(const struct weir_tester_setup *tester, const struct overload *o)
{
	double least = INFINITY;

	for (unsigned int to = 0; to < o->queues; to++) {
		uint64_t sum_bps = 0;

		for (unsigned int from = 0; from < o->ports; from++)
			sum_bps += rate_bps(tester, o, from, to);
		least = fmin(least, (double)sum_bps / (double)weir_tester_speed_bps(tester, to));
	}
	return least;
}

static void plan(const struct weir_case *c, const struct overload *o, uint64_t length_ps,
		 struct weir_trial *trial)
{
	*trial = (struct weir_trial){.ports[0].trimmed_below_bytes =
					     o->trimmed != NULL ? o->frame_bytes - WEIR_VLAN_BYTES
								: 0};
	for (unsigned int to = 0; to < o->queues; to++) {
		for (unsigned int from = 0; from < o->ports; from++) {
			if (from != to)
				weir_trial_add_stream(
					trial, (struct weir_trial_stream){
						       .from = from,
						       .to = to,
						       .priority = c->priority,
						       .frame_bytes = o->frame_bytes,
						       .rate_bps = rate_bps(c->tester, o, from, to),
						       .duration_ps = length_ps,
						       .udp = true,
						       .traced = to == 0});
		}
	}
}

/* How many frames had been due at port 0 by then, had its queue been empty, and came later. */
static uint64_t waiting_frames(const struct weir_tester_setup *tester,
			       const struct weir_trial *trial, uint64_t at_ps)
{
	uint64_t frames = 0;

	for (const struct weir_trial_stream *stream = trial->streams;
	     stream < trial->streams + trial->stream_count && stream->to == 0; stream++) {
		const struct weir_stream_trace *trace = stream->trace;
		const uint64_t latency_ps =
			weir_latency_expected_ps(tester, stream->from, 0, stream->frame_bytes);

		for (uint32_t n = trace->arrival_count;
		     n-- > 0 && trace->arrivals[n].at_ps > at_ps;) {
			const uint32_t seq = trace->arrivals[n].seq;

			frames += seq < trace->sent_count &&
				  trace->sent_ps[seq] + latency_ps <= at_ps;
		}
	}
	return frames;
}

/* Whether every queue lost enough frames to have been full for the end of the trial. */
static bool was_full(const struct overload *o, const struct weir_trial *trial, double load)
{
	for (unsigned int to = 0; to < o->queues; to++) {
		double sent = 0, lost = 0;

		for (unsigned int i = 0; i < trial->stream_count; i++) {
			sent += trial->streams[i].to == to ? (double)trial->streams[i].sent_frames
							   : 0;
			lost += trial->streams[i].to == to
					? (double)weir_trial_lost_frames(&trial->streams[i])
					: 0;
		}
		if (lost <= sent * (1 - 1 / load) / 8)
			return false;
	}
	return true;
}

static int check_unpaused(struct weir_case *c, const struct overload *o,
			  const struct weir_trial *trial)
{
	for (unsigned int port = 0; port < o->ports; port++) {
		if (trial->ports[port].pause_count == 0)
			continue;
		weir_case_fail(c,
			       "the switch paused %s for DSCP %u, and yet obeys no PFC frame for "
			       "it, so its buffer cannot be measured",
			       weir_tester_name(c->tester, port), weir_learn_class(c)->dscp);
		return WEIR_LEARN_ENDED;
	}
	return 0;
}

static int measure_once(struct weir_case *c, const struct overload *o, uint64_t guess_frames,
			uint64_t *frames)
{
	const double load = least_load(c->tester, o);
	const uint64_t frame_ps = weir_tester_wire_ps(c->tester, 0, o->frame_bytes, 1);
	const uint64_t most_ps = frame_ps * WEIR_TRIAL_TRACE_FRAMES;
	uint64_t length_ps = (uint64_t)(1.25 * (double)((guess_frames + FIRST_FRAMES) * frame_ps) /
					(fmax(load, LEAST_OVERLOAD) - 1));
	struct weir_trial trial;

	if (load < LEAST_OVERLOAD) {
		weir_case_skip(c, "the other ports are too slow to overload a queue");
		return WEIR_LEARN_ENDED;
	}
	for (length_ps += 2 * weir_tester_settle_ps(c->tester);; length_ps *= GROWTH) {
		length_ps = RTE_MIN(length_ps, most_ps);
		plan(c, o, length_ps, &trial);

		const int rc = weir_case_run(c, &trial) ?: check_unpaused(c, o, &trial);

		if (rc != 0)
			return rc;
		if (was_full(o, &trial, load))
			break;
		if (length_ps == most_ps)
			return WEIR_FAIL(
				c->err, EAGAIN,
				"the tester could not overload a queue until it lost frames");
	}
	if (o->trimmed != NULL && trial.ports[0].trace->trimmed_count > 0)
		*o->trimmed = trial.ports[0].trace->trimmed[0];
	*frames = 0;
	for (unsigned int i = 0; i < MOMENTS; i++)
		*frames =
			RTE_MAX(*frames, waiting_frames(c->tester, &trial,
							length_ps - i * (length_ps / 16 / MOMENTS +
									 frame_ps / MOMENTS)));
	return 0;
}

/* Live, a stall of either side can change the count, so two trials in a row must nearly agree. */
static int measure(struct weir_case *c, const struct overload *o, uint64_t guess_frames,
		   uint64_t *frames)
{
	int rc = measure_once(c, o, guess_frames, frames);

	for (int i = 0; rc == 0 && c->tester->live; i++) {
		const uint64_t before = *frames;

		if (i == ATTEMPTS)
			return WEIR_FAIL(c->err, EAGAIN,
					 "the traffic was too uneven to show a queue's depth");
		rc = measure_once(c, o, before, frames);
		if ((uint64_t)llabs((int64_t)(*frames - before)) <= ERROR_FRAMES + before / 256)
			break;
	}
	return rc;
}

/* One queue, and as few senders as double its load. */
static struct overload one_queue(const struct weir_tester_setup *tester, uint32_t frame_bytes)
{
	struct overload o = {.queues = 1, .ports = 3, .frame_bytes = frame_bytes};

	while (o.ports < tester->port_count && least_load(tester, &o) < 2)
		o.ports++;
	return o;
}

int weir_learn_lossy_frames(struct weir_case *c, uint32_t frame_bytes, uint64_t guess_frames,
			    uint64_t *frames)
{
	const struct overload o = one_queue(c->tester, frame_bytes);

	return measure(c, &o, guess_frames, frames);
}

int weir_learn_size_lossy_queue(struct weir_case *c, struct weir_trimmed_record *trimmed)
{
	const uint32_t frame_bytes =
		weir_load_longest_frame_bytes(c->tester, c->tester->port_count);
	struct overload o = one_queue(c->tester, frame_bytes);
	uint64_t frames = 0;

	o.trimmed = trimmed;

	const int rc = measure(c, &o, weir_learn_class(c)->limit_bytes / frame_bytes, &frames);

	weir_learn_class(c)->limit_bytes = RTE_MAX(frames, UINT64_C(1)) * frame_bytes;
	return rc;
}

/* A length that takes the same whole cells, whether or not the switch stores the FCS. */
static uint32_t choose_frame_bytes(const struct weir_case *c)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint64_t live_bytes =
		tester->live
			? weir_ps_to_bytes((uint64_t)((double)LIVE_FRAME_PS / tester->slowdown),
					   weir_tester_speed_bps(tester, 0))
			: 0;
	const uint64_t wanted_bytes =
		RTE_MAX(RTE_MAX(weir_learn_class(c)->limit_bytes / QUEUE_FRAMES, live_bytes),
			(uint64_t)LEAST_FRAME_BYTES);
	const uint32_t most_bytes = weir_load_longest_frame_bytes(tester, tester->port_count);

	/* Short frames, once trimmed, would fill a second queue and so lower the threshold. */
	if ((weir_learner_of(c)->trimming >> c->priority & 1) != 0)
		return most_bytes;
	return (uint32_t)RTE_MIN(weir_dut_charge_bytes(tester, (uint32_t)wanted_bytes) -
					 WEIR_FCS_BYTES,
				 (uint64_t)most_bytes);
}

static int measure_bytes(struct weir_case *c, const struct overload *o, struct weir_estimate *bytes)
{
	const uint64_t charge_bytes = weir_dut_charge_bytes(c->tester, o->frame_bytes);
	uint64_t frames = 0;
	const int rc = measure(c, o, weir_learn_class(c)->limit_bytes / o->frame_bytes, &frames);

	*bytes = (struct weir_estimate){(double)(frames * charge_bytes),
					(double)(ERROR_FRAMES * charge_bytes)};
	return rc;
}

/* The shared buffer that two depths imply, if there is no reserve. */
static double solve_shared(double alone_bytes, double each_bytes, unsigned int queues)
{
	return alone_bytes * each_bytes * (queues - 1) / (alone_bytes - each_bytes);
}

int weir_learn_lossy_threshold(struct weir_case *c, struct weir_learn_threshold *t)
{
	int rc = weir_learn_class(c)->limit_bytes == 0 ? weir_learn_size_lossy_queue(c, NULL) : 0;
	const struct overload one = one_queue(c->tester, choose_frame_bytes(c));
	const struct overload all = {.queues = RTE_MAX(c->tester->port_count / 2, 2U),
				     .ports = c->tester->port_count,
				     .frame_bytes = one.frame_bytes};

	rc = rc ?: measure_bytes(c, &one, &t->alone_bytes);
	if (rc != 0)
		return rc;
	t->held_bytes = t->alone_bytes.value;
	weir_learn_report(c, "queue_bytes", t->alone_bytes.value, t->alone_bytes.error);
	if (least_load(c->tester, &all) < LEAST_OVERLOAD) {
		weir_case_note(c,
			       "the ports cannot overload two queues, so %s is taken to have a "
			       "dynamic threshold and no reserve",
			       weir_learn_class(c)->name);
		return 0;
	}
	if ((rc = measure_bytes(c, &all, &t->each_bytes)) != 0)
		return rc;

	const double alone = t->alone_bytes.value, each = t->each_bytes.value,
		     error = t->alone_bytes.error;

	t->accounts = all.queues;
	t->held_bytes = fmax(alone, all.queues * each);
	t->is_static = alone - each <= 2 * error;
	if (!t->is_static) {
		t->shared_bytes.value = solve_shared(alone, each, all.queues);
		t->shared_bytes.error = solve_shared(alone - error, each + error, all.queues) -
					t->shared_bytes.value;
	}
	weir_learn_report(c, "loaded_queue_bytes", each, error);
	return 0;
}
