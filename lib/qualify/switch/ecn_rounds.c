/* SPDX-License-Identifier: BSD-3-Clause */
#include "qualify/switch/ecn_rounds.h"

#include <glib.h>

#include "base/macros.h"
#include "qualify/switch/pfc.h"

#define LEAST_STEP_BYTES 256
/* Frames are short, for a fine curve, but grow so that a round needs about this many at most. */
#define ROUND_FRAMES 4096
#define LEAST_ROUND_FRAMES 64
#define TRIAL_FRAMES 200000
#define SURVEY_ROUNDS 4
#define MOST_DRAIN_DOUBLINGS 3
/* Live, a stall can spoil rounds. If it is all the rounds of this many trials, it is no stall. */
#define ATTEMPTS 6
/* If the lab's curve predicts this many marks, a sound DUT would not make none. */
#define CONVINCING_MARKS 20
/* A round of overload counts if its depths are right to this share of Kmin, or to a few frames. */
#define OVERLOAD_ERROR_SHARE 0.05
#define OVERLOAD_ERROR_FRAMES 2
/* Live, overload uses frames that last this long on the wall clock, so that the tester keeps up. */
#define LIVE_FRAME_PS (500 * WEIR_NS)

struct round {
	const struct weir_trial_storm *storm;
	const struct weir_trial_stream *streams;
	unsigned int senders;
	uint64_t charge_bytes;
};

/* Rounds that did not count. */
struct discards {
	unsigned int vanished;
	unsigned int leaked;
	unsigned int overlapped;
	unsigned int mistimed; /* in overload, frames did not arrive when predicted */
};

bool weir_ecn_case_init(struct weir_ecn_case *ecn, struct weir_case *c)
{
	const uint64_t step_bytes = weir_dut_charge_bytes(c->tester, LEAST_STEP_BYTES);

	*ecn = (struct weir_ecn_case){
		.c = c,
		.by_pause = weir_dut_obeys_pause(c->tester, WEIR_ECN_RECEIVER, c->priority),
		.at_dequeue.step_bytes = step_bytes,
		.at_enqueue.step_bytes = step_bytes,
	};
	if (ecn->by_pause)
		ecn->one_sender_bytes = weir_dut_threshold_bytes(c->tester, 1, c->priority, 1);
	if (ecn->by_pause &&
	    weir_dut_hold_limit_ps(c->tester) <= 3 * weir_tester_settle_ps(c->tester))
		weir_case_skip(c, "the watchdog leaves too little time to hold and fill a queue");
	else if (!ecn->by_pause && !weir_overload_init(&ecn->overload, c->tester))
		weir_case_skip(c, "no pause holds the queue, and the other ports are too few or "
				  "too slow to overload it");
	return !c->skipped;
}

void weir_ecn_case_free(struct weir_ecn_case *ecn)
{
	g_free(ecn->at_dequeue.at);
	g_free(ecn->at_enqueue.at);
}

const struct weir_ecn_tally *weir_ecn_case_tally(const struct weir_ecn_case *ecn)
{
	return ecn->at_enqueue.marked_depth_bytes > ecn->at_dequeue.marked_depth_bytes
		       ? &ecn->at_enqueue
		       : &ecn->at_dequeue;
}

static unsigned int most_senders(const struct weir_tester_setup *tester)
{
	return RTE_MIN(tester->port_count - 1, (unsigned int)WEIR_ECN_MAX_SENDERS);
}

/* A length that takes the same whole cells, whether or not the DUT stores the FCS. */
static uint32_t choose_frame_bytes(const struct weir_ecn_case *ecn, uint64_t depth_bytes)
{
	const struct weir_tester_setup *tester = ecn->c->tester;
	const uint64_t step_bytes = ecn->at_dequeue.step_bytes;
	uint64_t most_bytes = UINT64_MAX;

	for (unsigned int from = 1; from <= most_senders(tester); from++)
		most_bytes = RTE_MIN(most_bytes,
				     weir_tester_max_frame_bytes(tester, from, WEIR_ECN_RECEIVER));

	const uint64_t least_bytes =
		tester->live && !ecn->by_pause
			? weir_ps_to_bytes((uint64_t)((double)LIVE_FRAME_PS / tester->slowdown),
					   weir_tester_speed_bps(tester, WEIR_ECN_RECEIVER))
			: 0;
	const uint64_t wanted_bytes = RTE_MAX(depth_bytes / ROUND_FRAMES, least_bytes);
	const uint64_t steps = RTE_MIN(wanted_bytes, most_bytes) / step_bytes;

	return (uint32_t)RTE_MIN(RTE_MAX(steps, UINT64_C(1)) * step_bytes - WEIR_FCS_BYTES,
				 most_bytes);
}

uint64_t weir_ecn_frame_charge_bytes(const struct weir_ecn_case *ecn, uint64_t depth_bytes)
{
	return weir_dut_charge_bytes(ecn->c->tester, choose_frame_bytes(ecn, depth_bytes));
}

static uint64_t depth_frames(const struct weir_ecn_case *ecn, const struct weir_ecn_fill *fill)
{
	return RTE_MAX(fill->depth_bytes / weir_ecn_frame_charge_bytes(ecn, fill->depth_bytes),
		       (uint64_t)LEAST_ROUND_FRAMES);
}

/* Returns the trial's length. */
static uint64_t plan_pauses(const struct weir_ecn_case *ecn, const struct weir_ecn_fill *fill,
			    unsigned int senders, struct weir_trial *trial)
{
	const struct weir_tester_setup *tester = ecn->c->tester;
	const uint32_t frame_bytes = choose_frame_bytes(ecn, fill->depth_bytes);
	const uint64_t total = depth_frames(ecn, fill);
	const uint64_t frames = RTE_MIN(WEIR_DIV_CEIL(total, senders), WEIR_TRIAL_TRACE_FRAMES);
	const uint64_t settle_ps = weir_tester_settle_ps(tester);
	uint64_t fill_ps = 0, rounds = fill->rounds != 0 ? fill->rounds : TRIAL_FRAMES / total + 1;

	for (unsigned int from = 1; from <= senders; from++)
		fill_ps = RTE_MAX(fill_ps, weir_tester_wire_ps(tester, from, frame_bytes, frames));
	fill_ps = RTE_MIN(fill_ps + settle_ps, weir_dut_hold_limit_ps(tester) - 2 * settle_ps);
	rounds = RTE_MIN(rounds, RTE_MIN(WEIR_TRIAL_STREAMS / senders, WEIR_TRIAL_STORMS + 0U));

	const uint64_t drain_ps =
		weir_tester_wire_ps(tester, WEIR_ECN_RECEIVER, frame_bytes, frames * senders);
	const uint64_t period_ps = fill_ps + 2 * settle_ps +
				   ((settle_ps + drain_ps + drain_ps / 4) << ecn->drain_doublings);

	for (uint64_t start_ps = 0; start_ps < rounds * period_ps; start_ps += period_ps) {
		weir_case_add_storm(ecn->c, trial, WEIR_ECN_RECEIVER, start_ps,
				    fill_ps + 2 * settle_ps);
		/*
		 * Its duration keeps a paused or late sender from adding frames after the release.
		 */
		for (unsigned int from = 1; from <= senders; from++)
			weir_trial_add_stream(trial, (struct weir_trial_stream){
							     .from = from,
							     .to = WEIR_ECN_RECEIVER,
							     .priority = ecn->c->priority,
							     .frame_bytes = frame_bytes,
							     .start_ps = start_ps + settle_ps,
							     .frames = frames,
							     .duration_ps = fill_ps,
							     .not_ect = fill->not_ect,
							     .traced = true,
						     });
	}
	return rounds * period_ps;
}

/* When the round's first and last frames arrived. */
static void find_span(const struct round *round, uint64_t *first_ps, uint64_t *last_ps)
{
	*first_ps = WEIR_NEVER;
	*last_ps = 0;
	for (unsigned int i = 0; i < round->senders; i++) {
		const struct weir_stream_trace *trace = round->streams[i].trace;

		if (trace->arrival_count == 0)
			continue;
		*first_ps = RTE_MIN(*first_ps, trace->arrivals[0].at_ps);
		*last_ps = RTE_MAX(*last_ps, trace->arrivals[trace->arrival_count - 1].at_ps);
	}
}

/* Merges the senders' arrivals: returns the next in order of arrival, or of sending. */
static const struct weir_arrival_record *take(const struct round *round, uint32_t *taken,
					      bool by_arrival)
{
	uint64_t first_ps = WEIR_NEVER;
	unsigned int first = 0;

	for (unsigned int i = 0; i < round->senders; i++) {
		const struct weir_stream_trace *trace = round->streams[i].trace;

		if (taken[i] == trace->arrival_count)
			continue;

		const struct weir_arrival_record *next = &trace->arrivals[taken[i]];
		const uint64_t at_ps = by_arrival || next->seq >= trace->sent_count
					       ? next->at_ps
					       : trace->sent_ps[next->seq];

		if (at_ps < first_ps) {
			first_ps = at_ps;
			first = i;
		}
	}
	return &round->streams[first].trace->arrivals[taken[first]++];
}

static bool is_marked(uint8_t traffic_class)
{
	return (traffic_class & WEIR_ECN_MASK) == WEIR_ECN_CE;
}

static void tally_round(struct weir_ecn_tally *tally, const struct round *round, uint64_t frames,
			bool at_dequeue)
{
	uint32_t taken[WEIR_ECN_MAX_SENDERS] = {0};

	weir_ecn_tally_reach(tally, (frames - 1) * round->charge_bytes);
	for (uint64_t n = 0; n < frames; n++)
		weir_ecn_tally_add(tally, (at_dequeue ? frames - 1 - n : n) * round->charge_bytes,
				   is_marked(take(round, taken, at_dequeue)->traffic_class));
}

/* How many frames had been sent when the device first paused a sender; 0 if it did not. */
static uint64_t frames_before_pause(const struct weir_trial *trial, const struct round *round)
{
	const unsigned int priority = round->streams[0].priority;
	uint64_t pause_ps = round->storm->last_ps, frames = 0;

	for (unsigned int from = 1; from <= round->senders; from++)
		pause_ps = RTE_MIN(pause_ps, weir_pfc_heard_ps(&trial->ports[from], priority, true,
							       round->streams[0].start_ps));
	for (unsigned int i = 0; i < round->senders && pause_ps < round->storm->last_ps; i++) {
		const struct weir_stream_trace *trace = round->streams[i].trace;

		for (uint32_t n = 0; n < trace->sent_count; n++)
			frames += trace->sent_ps[n] < pause_ps;
	}
	return frames;
}

static void count_frames(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill,
			 const struct weir_trial_stream *streams, unsigned int senders)
{
	const unsigned int sent_bits = fill->not_ect ? WEIR_ECN_NOT_ECT : WEIR_ECN_ECT0;

	for (unsigned int i = 0; i < senders; i++) {
		const struct weir_stream_trace *trace = streams[i].trace;

		ecn->frames += trace->arrival_count;
		fill->sent_frames += trace->sent_count;
		fill->lost_frames += weir_trial_lost_frames(&streams[i]);
		for (uint32_t n = 0; n < trace->arrival_count; n++)
			fill->altered_frames +=
				(trace->arrivals[n].traffic_class & WEIR_ECN_MASK) != sent_bits;
	}
	ecn->rounds++;
}

static void read_round(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill,
		       const struct weir_trial *trial, const struct round *round)
{
	const uint64_t paused_bytes = frames_before_pause(trial, round) * round->charge_bytes;
	const uint64_t frames_before = ecn->frames;

	count_frames(ecn, fill, round->streams, round->senders);

	const uint64_t frames = ecn->frames - frames_before;

	fill->reached_bytes = RTE_MAX(fill->reached_bytes, frames * round->charge_bytes);
	fill->limited_by_device |= paused_bytes != 0;
	if (paused_bytes != 0 &&
	    (fill->paused_at_bytes == 0 || paused_bytes < fill->paused_at_bytes))
		fill->paused_at_bytes = paused_bytes;
	if (!fill->not_ect) {
		tally_round(&ecn->at_dequeue, round, frames, true);
		tally_round(&ecn->at_enqueue, round, frames, false);
	}
}

/* A round counts if it had the queue to itself, and none of it got out before the release. */
static void read_rounds(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill,
			const struct weir_trial *trial, struct discards *discards)
{
	const unsigned int senders = trial->stream_count / trial->storm_count;
	uint64_t busy_ps = 0;

	for (unsigned int i = 0; i < trial->storm_count; i++) {
		const struct weir_trial_stream *streams = &trial->streams[(size_t)i * senders];
		const struct round round = {
			&trial->storms[i], streams, senders,
			weir_dut_charge_bytes(ecn->c->tester, streams->frame_bytes)};
		const uint64_t next_ps =
			i + 1 < trial->storm_count ? streams[senders].start_ps : WEIR_NEVER;
		uint64_t first_ps, last_ps;

		find_span(&round, &first_ps, &last_ps);
		if (first_ps == WEIR_NEVER)
			discards->vanished += streams->sent_frames > 0;
		else if (first_ps < round.storm->last_ps)
			discards->leaked++;
		else if (busy_ps >= streams->start_ps || last_ps >= next_ps)
			discards->overlapped++;
		else
			read_round(ecn, fill, trial, &round);
		busy_ps = RTE_MAX(busy_ps, last_ps);
	}
}

static int run_paused(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill,
		      struct discards *discards)
{
	const unsigned int overlapped_before = discards->overlapped;
	const unsigned int senders = fill->senders
					     ?: fill->depth_bytes <= ecn->one_sender_bytes
						? 1
						: most_senders(ecn->c->tester);
	struct weir_trial trial = {0};

	ecn->spent_ps += plan_pauses(ecn, fill, senders, &trial);

	const int rc = weir_case_run(ecn->c, &trial);

	if (rc == 0)
		read_rounds(ecn, fill, &trial, discards);
	if (2 * (discards->overlapped - overlapped_before) > trial.storm_count)
		ecn->drain_doublings += ecn->drain_doublings < MOST_DRAIN_DOUBLINGS;
	return rc;
}

static void tally_overload(struct weir_ecn_case *ecn, const struct weir_overload_round *round,
			   uint64_t charge_bytes)
{
	/* A frame that joins just as another leaves may be counted on either side of it. */
	const uint64_t error_bytes = (round->error_frames + 1) * charge_bytes;

	ecn->at_dequeue.error_bytes = RTE_MAX(ecn->at_dequeue.error_bytes, error_bytes);
	ecn->at_enqueue.error_bytes = ecn->at_dequeue.error_bytes;
	weir_ecn_tally_reach(&ecn->at_dequeue, (round->peak_frames - 1) * charge_bytes);
	weir_ecn_tally_reach(&ecn->at_enqueue, (round->peak_frames - 1) * charge_bytes);
	for (uint32_t n = 0; n < round->frame_count; n++) {
		const struct weir_queued_frame *frame = &round->frames[n];
		const bool marked = is_marked(frame->traffic_class);

		weir_ecn_tally_add(&ecn->at_dequeue, frame->frames_behind * charge_bytes, marked);
		weir_ecn_tally_add(&ecn->at_enqueue, frame->frames_ahead * charge_bytes, marked);
	}
}

static void read_overload(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill,
			  const struct weir_trial *trial, unsigned int first,
			  struct discards *discards)
{
	const struct weir_overload_round round =
		weir_overload_read(&ecn->overload, ecn->c->tester, trial, first);
	const uint64_t charge_bytes = weir_ecn_frame_charge_bytes(ecn, fill->depth_bytes);

	if (round.frame_count == 0) {
		discards->vanished++;
	} else if (round.error_frames > OVERLOAD_ERROR_FRAMES &&
		   (double)(round.error_frames * charge_bytes) >
			   OVERLOAD_ERROR_SHARE * (double)weir_ecn_lab(ecn->c)->kmin_bytes) {
		discards->mistimed++;
	} else {
		count_frames(ecn, fill, &trial->streams[first], ecn->overload.senders);
		fill->reached_bytes =
			RTE_MAX(fill->reached_bytes, round.peak_frames * charge_bytes);
		fill->limited_by_device |=
			fill->lost_frames > 0 || trial->streams[first].paused_ps > 0;
		if (!fill->not_ect)
			tally_overload(ecn, &round, charge_bytes);
	}
	g_free(round.frames);
}

/* Trimmed frames would take some of the port's time, so a queue that trims is not let overflow. */
static uint64_t overload_frames(const struct weir_ecn_case *ecn, struct weir_ecn_fill *fill)
{
	const struct weir_case *c = ecn->c;
	const uint64_t frames = depth_frames(ecn, fill);
	const uint64_t most_frames =
		weir_dut_threshold_bytes(c->tester, WEIR_ECN_RECEIVER, c->priority, 1) * 15 / 16 /
		weir_ecn_frame_charge_bytes(ecn, fill->depth_bytes);

	if (!weir_dut_class(c->tester, WEIR_ECN_RECEIVER, c->priority)->trim.enabled ||
	    frames <= most_frames)
		return frames;
	fill->limited_by_device = true;
	return RTE_MAX(most_frames, UINT64_C(1));
}

static int run_overloaded(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill,
			  struct discards *discards)
{
	const unsigned int senders = ecn->overload.senders;
	const uint64_t frames = overload_frames(ecn, fill);
	const struct weir_trial_stream stream = {
		.to = WEIR_ECN_RECEIVER,
		.priority = ecn->c->priority,
		.frame_bytes = choose_frame_bytes(ecn, fill->depth_bytes),
		.not_ect = fill->not_ect,
		.traced = true,
	};
	struct weir_trial trial = {0};

	ecn->spent_ps += weir_overload_plan(&ecn->overload, ecn->c->tester, stream, frames,
					    fill->rounds ?: TRIAL_FRAMES / frames + 1, &trial);

	const int rc = weir_case_run(ecn->c, &trial);

	for (unsigned int first = senders; rc == 0 && first < trial.stream_count; first += senders)
		read_overload(ecn, fill, &trial, first, discards);
	return rc;
}

/*
 * Concludes a case in which no round counted. Stalls spoil rounds in many ways, and a fault in one.
 */
static int explain_discards(struct weir_case *c, const struct discards *discards)
{
	if (discards->mistimed > 0)
		weir_case_skip(c, "frames did not leave the queue steadily at the port's speed, so "
				  "its depth is not known");
	else if (discards->overlapped > 0 || discards->vanished + discards->leaked < ATTEMPTS)
		return WEIR_FAIL(c->err, EAGAIN, "no round of filling and draining ended on time");
	else if (discards->leaked == 0)
		weir_case_fail(c, "the frames that were sent to fill the queue never arrived");
	else
		weir_case_fail(
			c, "frames reached %s while it was pausing them, so no queue can be built",
			weir_tester_name(c->tester, WEIR_ECN_RECEIVER));
	return WEIR_ECN_JUDGED;
}

int weir_ecn_run(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill)
{
	const uint64_t rounds_before = ecn->rounds;
	struct discards discards = {0};

	for (int i = 0; i < ATTEMPTS; i++) {
		const int rc = (ecn->by_pause ? run_paused : run_overloaded)(ecn, fill, &discards);

		ecn->trials++;
		if (rc != 0 || ecn->rounds > rounds_before)
			return rc;
	}
	return explain_discards(ecn->c, &discards);
}

int weir_ecn_run_full(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill)
{
	for (int attempts = ecn->c->tester->live ? ATTEMPTS : 1;; attempts--) {
		const int rc = weir_ecn_run(ecn, fill);

		if (rc != 0 || attempts == 1 || weir_ecn_is_full(fill) || fill->limited_by_device)
			return rc;
	}
}

int weir_ecn_survey(struct weir_ecn_case *ecn, struct weir_ecn_fill *fill, struct weir_ecn_fit *fit)
{
	const struct weir_tester_setup *tester = ecn->c->tester;
	const uint64_t kmax_bytes = weir_ecn_lab(ecn->c)->kmax_bytes;
	uint64_t depth_bytes = RTE_MAX(kmax_bytes + kmax_bytes / 4,
				       LEAST_ROUND_FRAMES * ecn->at_dequeue.step_bytes);

	for (;;) {
		depth_bytes = RTE_MIN(depth_bytes, ecn->most_bytes ?: UINT64_MAX);
		*fill = (struct weir_ecn_fill){.depth_bytes = depth_bytes, .rounds = SURVEY_ROUNDS};

		int rc = weir_ecn_run_full(ecn, fill);

		if (rc != 0)
			return rc;
		weir_ecn_fit(weir_ecn_case_tally(ecn), fit);
		if (weir_ecn_is_full(fill)) {
			if (fit->saturates || depth_bytes == ecn->most_bytes ||
			    depth_bytes > 4 * tester->dut->sw.buffer.size_bytes)
				return 0;
			depth_bytes *= 2;
		} else if (fit->saturates || depth_bytes > ecn->one_sender_bytes) {
			return 0;
		} else {
			ecn->one_sender_bytes = fill->reached_bytes;
		}
	}
}

static double expected_marks(const struct weir_ecn_tally *tally, const struct weir_ecn_spec *lab)
{
	double marks = 0;

	for (uint32_t depth = 0; depth < tally->length; depth++)
		marks += tally->at[depth].frames *
			 weir_ecn_lab_probability(lab, depth * tally->step_bytes);
	return marks;
}

int weir_ecn_require_marks(const struct weir_ecn_case *ecn, const struct weir_ecn_fill *fill)
{
	const struct weir_ecn_tally *tally = &ecn->at_dequeue;
	struct weir_case *c = ecn->c;
	const char *depth = WEIR_SHOW_SIZE(weir_ecn_tally_deepest_bytes(tally));

	if (tally->marked_frames > 0)
		return 0;
	if (!fill->limited_by_device && expected_marks(tally, weir_ecn_lab(c)) < CONVINCING_MARKS)
		return WEIR_FAIL(c->err, EAGAIN, "the tester could build a queue of only %s%s",
				 depth, ecn->by_pause ? " in the time that it may hold one" : "");
	weir_case_fail(c, "no ECN-capable frame was marked, in a queue of up to %s", depth);
	return WEIR_ECN_JUDGED;
}
