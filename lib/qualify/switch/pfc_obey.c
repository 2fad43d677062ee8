/* SPDX-License-Identifier: BSD-3-Clause */
/* Whether the device obeys the pauses that it should, for as long as it should, and no others. */
#include "base/macros.h"
#include "qualify/switch/pfc.h"

#define FRAMES 16
#define ALL_PRIORITIES ((1U << WEIR_PRIORITIES) - 1)
#define PROBES_PER_PAUSE 128
#define PAUSE_TOLERANCE 0.05

/* A storm, and a few frames of some priorities sent into it. */
struct scenario {
	enum weir_storm_form form;
	unsigned int paused;
	unsigned int sent;
	bool bystander; /* also send the case's priority to a port that is not paused */
	const char *storm; /* its description, for a reason */
};

/* Live, a longer storm costs little, and outlasts more stalls. */
static uint64_t window_ps(const struct weir_tester_setup *tester)
{
	const uint64_t settle_ps = weir_tester_settle_ps(tester);
	const uint64_t long_ps = RTE_MIN(weir_dut_hold_limit_ps(tester) / 8 * 7, 16 * settle_ps);

	return tester->live ? RTE_MAX(long_ps, 3 * settle_ps) : 3 * settle_ps;
}

static void add_frames(struct weir_trial *trial, const struct weir_tester_setup *tester,
		       unsigned int to, unsigned int priority, uint64_t start_ps)
{
	const uint32_t longest_bytes = weir_tester_max_frame_bytes(tester, WEIR_PFC_SENDER, to);

	weir_trial_add_stream(trial, (struct weir_trial_stream){
					     .from = WEIR_PFC_SENDER,
					     .to = to,
					     .priority = priority,
					     .frame_bytes = RTE_MIN(longest_bytes, 256U),
					     .start_ps = start_ps,
					     .frames = FRAMES,
					     .duration_ps = WEIR_S,
					     .traced = true,
				     });
}

/* Runs the storm, with frames from `start_ps`. *streams leaves out the stall probes. */
static int run_scenario(struct weir_attempt *attempt, uint64_t start_ps, struct weir_trial *trial,
			unsigned int *streams)
{
	const struct weir_tester_setup *tester = attempt->c->tester;
	const struct scenario *scenario = attempt->context;
	uint64_t duration_ps = window_ps(tester);

	WEIR_FOR_EACH_BIT(p, scenario->sent) {
		if (weir_tester_can_send(tester, p))
			add_frames(trial, tester, WEIR_PFC_RECEIVER, p, start_ps);
	}
	if (scenario->bystander && tester->port_count > 2)
		add_frames(trial, tester, 2, attempt->c->priority, start_ps);
	*streams = trial->stream_count;
	for (unsigned int i = 0; i < *streams; i++) {
		const struct weir_trial_stream *stream = &trial->streams[i];

		duration_ps +=
			weir_tester_wire_ps(tester, stream->from, stream->frame_bytes, FRAMES) +
			weir_tester_wire_ps(tester, stream->to, stream->frame_bytes, FRAMES);
	}
	weir_trial_add_storm(trial,
			     (struct weir_trial_storm){.port = WEIR_PFC_RECEIVER,
						       .priorities = (uint8_t)scenario->paused,
						       .form = scenario->form,
						       .duration_ps = duration_ps,
						       .release = true});
	return weir_attempt_run(attempt, trial);
}

static int must_stop(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	const struct scenario *scenario = attempt->context;
	struct weir_trial trial = {0};
	unsigned int streams;
	const uint64_t start_ps = window_ps(c->tester) / 3 * 2;
	int rc = run_scenario(attempt, start_ps, &trial, &streams);

	attempt->relevant_stall_ps = start_ps / 4 * 3;

	if (rc != 0)
		return rc;

	const uint32_t passed = weir_pfc_arrived_before(&trial.streams[0], trial.storms[0].last_ps);

	weir_case_expect_none(c, "passed_frames", passed);
	if (passed > 0)
		weir_case_fail(c, "%u of %d frames reached %s while it was sending %s", passed,
			       FRAMES, weir_tester_name(c->tester, WEIR_PFC_RECEIVER),
			       scenario->storm);
	weir_case_compare(c, "the number of frames that came in the end", "rx_frames",
			  (double)trial.streams[0].received_frames, NAN, FRAMES, 0);
	return 0;
}

static int must_flow(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	const struct scenario *scenario = attempt->context;
	struct weir_trial trial = {0};
	unsigned int streams, all_passed = 0;
	const uint64_t start_ps = weir_tester_settle_ps(c->tester);
	int rc = run_scenario(attempt, start_ps, &trial, &streams);

	attempt->relevant_stall_ps = (window_ps(c->tester) - start_ps) / 2;

	if (rc != 0)
		return rc;
	if (streams == 0) {
		weir_case_skip(c, "no DSCP maps to a class that should flow");
		return 0;
	}
	for (unsigned int i = 0; i < streams; i++) {
		const struct weir_trial_stream *stream = &trial.streams[i];
		const uint32_t passed = weir_pfc_arrived_before(stream, trial.storms[0].last_ps);

		all_passed += passed;
		if (passed < FRAMES)
			weir_case_fail(
				c,
				"only %u of %d frames of priority %u reached %s while %s was "
				"sending %s",
				passed, FRAMES, stream->priority,
				weir_tester_name(c->tester, stream->to),
				weir_tester_name(c->tester, WEIR_PFC_RECEIVER), scenario->storm);
	}
	weir_case_measured(c, "passed_frames", all_passed, NAN);
	weir_case_expected(c, "passed_frames", streams * FRAMES);
	return 0;
}

int weir_pfc_lossless_stops(struct weir_case *c)
{
	const unsigned int own = 1U << c->priority;

	return weir_case_retry_on_stall(
		c, must_stop, &(struct scenario){.paused = own, .sent = own, .storm = "pauses"});
}

int weir_pfc_zero_source(struct weir_case *c)
{
	const unsigned int own = 1U << c->priority;

	return weir_case_retry_on_stall(c, must_stop,
					&(struct scenario){.form = WEIR_STORM_ZERO_SOURCE,
							   .paused = own,
							   .sent = own,
							   .storm = "pauses from a zero MAC"});
}

int weir_pfc_lossy_flows(struct weir_case *c)
{
	const unsigned int lossy =
		ALL_PRIORITIES & ~weir_dut_lossless(c->tester, WEIR_PFC_RECEIVER);

	return weir_case_retry_on_stall(
		c, must_flow,
		&(struct scenario){.paused = lossy,
				   .sent = ALL_PRIORITIES,
				   .storm = "pauses for the lossy priorities"});
}

int weir_pfc_others_flow(struct weir_case *c)
{
	const unsigned int own = 1U << c->priority;

	return weir_case_retry_on_stall(c, must_flow,
					&(struct scenario){.paused = own,
							   .sent = ALL_PRIORITIES & ~own,
							   .bystander = true,
							   .storm = "pauses for another queue"});
}

int weir_pfc_link_pause(struct weir_case *c)
{
	return weir_case_retry_on_stall(c, must_flow,
					&(struct scenario){.form = WEIR_STORM_LINK_PAUSE,
							   .paused = ALL_PRIORITIES,
							   .sent = ALL_PRIORITIES,
							   .storm = "802.3x pauses"});
}

int weir_pfc_empty_vector(struct weir_case *c)
{
	return weir_case_retry_on_stall(
		c, must_flow,
		&(struct scenario){.form = WEIR_STORM_EMPTY_VECTOR,
				   .paused = 1U << c->priority,
				   .sent = ALL_PRIORITIES,
				   .storm = "pauses that enable no priority"});
}

/* Without traffic the DUT has no cause to pause, so any pause that arrives was forwarded. */
int weir_pfc_not_forwarded(struct weir_case *c)
{
	static const enum weir_storm_form forms[] = {WEIR_STORM_PFC, WEIR_STORM_LINK_PAUSE};
	const uint64_t settle_ps = weir_tester_settle_ps(c->tester);
	struct weir_trial trial = {0};
	uint64_t forwarded = 0;

	for (unsigned int i = 0; i < RTE_DIM(forms); i++)
		weir_trial_add_storm(&trial, (struct weir_trial_storm){.port = WEIR_PFC_RECEIVER,
								       .priorities = ALL_PRIORITIES,
								       .form = forms[i],
								       .duration_ps = 2 * settle_ps,
								       .release = true});

	int rc = weir_case_run(c, &trial);

	if (rc != 0)
		return rc;
	for (unsigned int i = 0; i < c->tester->port_count; i++) {
		if (trial.ports[i].pause_count > 0 && forwarded == 0)
			weir_case_fail(c,
				       "%u pause frames reached %s while only %s was sending any",
				       trial.ports[i].pause_count, weir_tester_name(c->tester, i),
				       weir_tester_name(c->tester, WEIR_PFC_RECEIVER));
		forwarded += trial.ports[i].pause_count;
	}
	weir_case_expect_none(c, "forwarded_frames", forwarded);
	return 0;
}

struct pause {
	uint16_t quanta;
	const char *what;
	const char *key;
};

/* One pause frame goes into a train of probes, and the probe that meets it waits for all of it. */
static int time_pause(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	const struct pause *pause = attempt->context;
	const uint64_t settle_ps = weir_tester_settle_ps(c->tester);
	const uint64_t pause_ps = weir_pfc_quanta_to_ps(
		pause->quanta, weir_tester_speed_bps(c->tester, WEIR_PFC_RECEIVER));
	const uint64_t interval_ps = pause_ps / PROBES_PER_PAUSE;
	struct weir_trial_stream probes =
		weir_trial_probes(c->tester, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER, interval_ps);
	struct weir_trial trial = {0};

	probes.priority = c->priority;
	probes.duration_ps = 2 * settle_ps + pause_ps / 4;
	weir_trial_add_stream(&trial, probes);
	weir_trial_add_storm(&trial, (struct weir_trial_storm){.port = WEIR_PFC_RECEIVER,
							       .priorities = 1U << c->priority,
							       .quanta = pause->quanta,
							       .interval_ps = 2 * pause_ps,
							       .start_ps = settle_ps + pause_ps / 8,
							       .duration_ps = pause_ps});

	int rc = weir_attempt_run(attempt, &trial);

	if (rc != 0)
		return rc;

	const struct weir_histogram *latency_ps = trial.streams[0].latency_ps;
	const double held_s =
		weir_seconds(weir_time_before(latency_ps->max, weir_histogram_min(latency_ps)));
	const double pause_s = weir_seconds(pause_ps);

	/* A stall at either end of the pause changes it by as much. */
	attempt->relevant_stall_ps = (uint64_t)(fabs(held_s - pause_s) / 2 * (double)WEIR_S);
	weir_case_compare(c, pause->what, pause->key, held_s, weir_seconds(interval_ps), pause_s,
			  PAUSE_TOLERANCE * pause_s);
	return 0;
}

int weir_pfc_quanta(struct weir_case *c)
{
	const uint64_t longest_ps = weir_tester_pause_ps(c->tester, WEIR_PFC_RECEIVER);
	const uint64_t pause_ps = RTE_MIN(longest_ps, weir_dut_hold_limit_ps(c->tester) / 4 * 3);
	const uint16_t quanta = (uint16_t)RTE_MAX(
		weir_muldiv(WEIR_PFC_MAX_QUANTA, pause_ps, longest_ps), UINT64_C(4));
	int rc = weir_case_retry_on_stall(
		c, time_pause, &(struct pause){quanta, "the long pause", "long_pause_s"});

	return rc != 0 ? rc
		       : weir_case_retry_on_stall(
				 c, time_pause,
				 &(struct pause){quanta / 4, "the short pause", "short_pause_s"});
}
