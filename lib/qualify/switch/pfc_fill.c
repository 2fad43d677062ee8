/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/switch/pfc_fill.h"

#include <inttypes.h>

#include "qualify/harness/search.h"

#define ATTEMPTS 24
/* The search for a threshold ends at this many times the lab's whole buffer. */
#define FARTHEST 8

static bool has_same_threshold(const struct weir_class_spec *a, const struct weir_class_spec *b)
{
	return a->alpha == b->alpha && a->limit_bytes == b->limit_bytes &&
	       a->reserve_bytes == b->reserve_bytes;
}

static void add_port(struct weir_fill *fill, unsigned int port)
{
	const struct weir_tester_setup *tester = fill->c->tester;

	fill->frame_bytes = RTE_MIN(fill->frame_bytes,
				    weir_tester_max_frame_bytes(tester, port, WEIR_PFC_RECEIVER));
	fill->trim_frame_bytes =
		RTE_MAX(fill->trim_frame_bytes, weir_tester_min_frame_bytes(tester, port));
	if (weir_tester_speed_bps(tester, port) < weir_tester_speed_bps(tester, fill->slowest))
		fill->slowest = port;
}

struct weir_fill weir_fill_plan(struct weir_case *c, unsigned int most_senders)
{
	const struct weir_tester_setup *tester = c->tester;
	struct weir_fill fill = {
		.c = c,
		.frame_bytes = WEIR_MAX_FRAME_BYTES,
		.settle_ps = weir_tester_settle_ps(tester),
		.hold_ps = RTE_MIN(weir_dut_hold_limit_ps(tester) / 16 * 15, 10 * WEIR_S),
	};

	const struct weir_class_spec *class = weir_dut_class(tester, WEIR_PFC_SENDER, c->priority);

	for (unsigned int i = 0; i < tester->port_count; i++) {
		const bool sends =
			i != WEIR_PFC_RECEIVER && fill.senders < most_senders &&
			has_same_threshold(class, weir_dut_class(tester, i, c->priority));

		if (sends)
			fill.sender_ports[fill.senders++] = i;
		if (sends || i <= WEIR_FILL_SECOND_RECEIVER)
			add_port(&fill, i);
	}
	fill.charge_bytes = weir_dut_charge_bytes(tester, fill.frame_bytes);
	fill.step_bytes = weir_dut_charge_bytes(tester, fill.trim_frame_bytes);
	fill.limit_frames =
		RTE_MIN(weir_time_before(fill.hold_ps, 2 * fill.settle_ps) /
				weir_tester_wire_ps(tester, fill.slowest, fill.frame_bytes, 1),
			FARTHEST * tester->dut->sw.buffer.size_bytes / fill.charge_bytes);
	return fill;
}

uint64_t weir_fill_storm_ps(const struct weir_fill *fill, uint64_t frames, unsigned int waits)
{
	const struct weir_tester_setup *tester = fill->c->tester;
	/* The short frames of a level take less time than a few long ones. */
	const uint64_t wire_ps =
		weir_tester_wire_ps(tester, fill->slowest, fill->frame_bytes, frames + 4);

	/* Live, a longer storm costs little, and outlasts more stalls. */
	return RTE_MIN(fill->hold_ps, (tester->live ? 4 : 1) * (wire_ps + waits * fill->settle_ps) +
					      fill->settle_ps);
}

void weir_fill_add_level(const struct weir_fill *fill, struct weir_trial *trial, unsigned int from,
			 unsigned int to, uint64_t level_bytes)
{
	struct weir_trial_stream stream = {
		.from = from,
		.to = to,
		.priority = fill->c->priority,
		.frame_bytes = fill->trim_frame_bytes,
		.start_ps = fill->settle_ps,
		.frames = level_bytes % fill->charge_bytes / fill->step_bytes,
		.duration_ps = 2 * fill->hold_ps,
		.udp = true,
		.traced = true,
	};

	if (stream.frames > 0)
		weir_trial_add_stream(trial, stream);
	stream.start_ps +=
		weir_tester_wire_ps(fill->c->tester, from, stream.frame_bytes, stream.frames);
	stream.frame_bytes = fill->frame_bytes;
	stream.frames = level_bytes / fill->charge_bytes;
	stream.udp = false;
	if (stream.frames > 0)
		weir_trial_add_stream(trial, stream);
}

static void look_for_leak(const struct weir_tester_setup *tester, const struct weir_trial *trial,
			  const struct weir_trial_stream *stream,
			  const struct weir_trial_storm *storm, struct weir_fill_outcome *outcome)
{
	const struct weir_stream_trace *trace = stream->trace;
	const uint32_t passed = weir_pfc_arrived_before(stream, storm->last_ps);

	if (storm->port != stream->to || passed == 0)
		return;

	const uint32_t seq = trace->arrivals[passed - 1].seq;

	outcome->leaked = true;
	outcome->unheld |=
		seq < trace->sent_count &&
		trace->sent_ps[seq] > weir_trial_handled_ps(tester, trial, storm->first_ps);
}

int weir_fill_run(const struct weir_fill *fill, struct weir_trial *trial,
		  struct weir_fill_outcome *outcome)
{
	const unsigned int streams = trial->stream_count;

	*outcome = (struct weir_fill_outcome){.settled = true};

	int rc = weir_case_run_watched(fill->c, trial, &outcome->stall_ps);

	for (unsigned int i = 0; rc == 0 && i < streams; i++) {
		const struct weir_trial_stream *stream = &trial->streams[i];
		const struct weir_stream_trace *trace = stream->trace;

		for (unsigned int s = 0; s < trial->storm_count; s++)
			look_for_leak(fill->c->tester, trial, stream, &trial->storms[s], outcome);
		outcome->settled &= stream->sent_frames == stream->frames &&
				    weir_trial_handled_ps(fill->c->tester, trial,
							  trace->sent_ps[trace->sent_count - 1]) <
					    trial->storms[0].last_ps;
		outcome->lost_frames += weir_trial_lost_frames(stream);
	}
	return rc;
}

int weir_fill_repeat(const struct weir_fill *fill, weir_fill_try *try, void *context)
{
	const bool live = fill->c->tester->live;
	struct weir_fill_outcome outcome;
	unsigned int unheld = 0;

	for (int i = 0; i < (live ? ATTEMPTS : 1); i++) {
		bool sure = false;
		int rc = try(context, &outcome, &sure);

		if (rc != 0 || sure)
			return rc;
		/* One leak may be due to a watchdog that a long stall had tripped. */
		unheld += outcome.unheld && outcome.stall_ps < fill->hold_ps;
		if (live ? unheld > 1 : outcome.leaked) {
			weir_pfc_fail_unheld(fill->c);
			return WEIR_FILL_ENDED;
		}
	}
	if (live)
		return weir_case_give_up(fill->c, outcome.stall_ps);
	weir_case_fail(fill->c, "the device does not pause its senders at a steady buffer level");
	return WEIR_FILL_ENDED;
}

struct xoff_search {
	const struct weir_fill *fill;
	uint64_t level_bytes;
	bool paused;
	bool lost;
};

static int try_level(void *context, struct weir_fill_outcome *outcome, bool *sure)
{
	struct xoff_search *search = context;
	const struct weir_fill *fill = search->fill;
	const uint64_t sent_bytes = search->level_bytes + fill->charge_bytes;
	struct weir_trial trial = {0};

	weir_case_add_storm(
		fill->c, &trial, WEIR_PFC_RECEIVER, 0,
		weir_fill_storm_ps(
			fill, RTE_MAX(sent_bytes, fill->others_bytes) / fill->charge_bytes, 1));
	for (unsigned int i = 0; i < fill->senders; i++)
		weir_fill_add_level(fill, &trial, fill->sender_ports[i], WEIR_PFC_RECEIVER,
				    i > 0 && fill->others_bytes != 0 ? fill->others_bytes
								     : sent_bytes);

	int rc = weir_fill_run(fill, &trial, outcome);

	if (rc != 0)
		return rc;
	search->paused = false;
	for (unsigned int i = 0; i < fill->senders; i++)
		search->paused |= weir_pfc_heard_ps(&trial.ports[fill->sender_ports[i]],
						    fill->c->priority, true, 0) != WEIR_NEVER;
	search->lost = outcome->lost_frames > 0;
	/* A stall can hide a pause, so only the lack of one is in doubt. */
	*sure = search->paused || (outcome->settled && !outcome->leaked &&
				   (!search->lost || outcome->stall_ps < fill->hold_ps));
	return 0;
}

static int brings_xoff(void *context, uint64_t steps, bool *past)
{
	struct xoff_search *search = context;

	search->level_bytes = steps * search->fill->step_bytes;

	int rc = weir_fill_repeat(search->fill, try_level, search);

	*past = search->paused;
	if (rc != 0 || search->paused || !search->lost)
		return rc;
	weir_case_fail(search->fill->c,
		       "the device lost frames of a queue of %" PRIu64 " bytes, and sent no pause",
		       search->level_bytes * search->fill->senders);
	return WEIR_FILL_ENDED;
}

int weir_fill_find_xoff(const struct weir_fill *fill, uint64_t guess_bytes, uint64_t *level_bytes)
{
	const uint64_t limit_bytes = weir_time_before(fill->limit_frames, 2) * fill->charge_bytes;
	struct xoff_search search = {.fill = fill};
	uint64_t steps;
	int rc = weir_search_outward(brings_xoff, &search, guess_bytes / fill->step_bytes,
				     limit_bytes / fill->step_bytes, &steps);

	if (rc != 0)
		return rc;
	*level_bytes = steps * fill->step_bytes;
	if (*level_bytes <= limit_bytes)
		return 0;
	if (guess_bytes < limit_bytes)
		weir_case_fail(fill->c,
			       "the device sent no pause for %" PRIu64
			       " bytes from one port, and should pause at %" PRIu64,
			       limit_bytes, guess_bytes);
	else
		weir_case_skip(
			fill->c,
			"a port cannot reach XOFF in half of the watchdog's detection time: it "
			"is above %" PRIu64 " bytes",
			limit_bytes);
	return WEIR_FILL_ENDED;
}
