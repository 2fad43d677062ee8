/* SPDX-License-Identifier: BSD-3-Clause */
/* What the watchdog does, and when it must do nothing. */
#include <inttypes.h>

#include "base/macros.h"
#include "qualify/switch/watchdog_probe.h"

#define SHORT_STORMS 8
/* A trial has room for probes of all eight priorities to this many ports. */
#define MAX_STORMED_PORTS 8U

static int try_short_storms(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	const uint64_t storm_ps = weir_watchdog_of(c)->detect_ps / 2;
	/* An odd period, so that the storms begin at every phase of the watchdog's poll. */
	const uint64_t period_ps = storm_ps / 10 * 17;
	struct weir_trial trial = {0};
	const struct weir_trial_stream *probes = weir_watchdog_add_probes(
		c, &trial, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER, SHORT_STORMS * period_ps);
	unsigned int broken = 0;
	uint64_t stall_ps;

	for (unsigned int i = 0; i < SHORT_STORMS; i++)
		weir_case_add_storm(c, &trial, WEIR_PFC_RECEIVER, i * period_ps, storm_ps);

	int rc = weir_watchdog_run(attempt, &trial, &stall_ps);

	if (rc != 0)
		return rc;
	for (unsigned int i = 0; i < SHORT_STORMS; i++) {
		const enum weir_fate fate =
			weir_watchdog_fate(c, probes, &trial.storms[i], stall_ps, NULL);

		if (fate != WEIR_FATE_HELD && broken++ == 0)
			weir_case_fail(c, "in a storm of half the detection time, frames were %s",
				       weir_fate_text(fate));
	}
	weir_case_expect_none(c, "broken_storms", broken);
	weir_case_compare(c, "the number of lost frames", "lost_frames",
			  (double)weir_trial_lost_frames(probes), NAN, 0, 0);
	return 0;
}

/* Returns whether a stormed queue did what the lab says, and came back. */
static bool judge_queue(struct weir_case *c, const struct weir_trial_stream *probes,
			const struct weir_trial_storm *storm, uint64_t stall_ps)
{
	const enum weir_fate expected =
		weir_dut_class(c->tester, probes->to, probes->priority)->watchdog
			? (enum weir_fate)weir_watchdog_of(c)->action
			: WEIR_FATE_HELD;
	const enum weir_fate fate = weir_watchdog_fate(c, probes, storm, stall_ps, NULL);
	const char *port = weir_tester_name(c->tester, probes->to);
	const uint64_t met_ps = storm->first_ps + 2 * (weir_tester_settle_ps(c->tester) + stall_ps);

	if (fate != expected)
		weir_case_fail(c, "frames of priority %u for %s were %s, and should be %s",
			       probes->priority, port, weir_fate_text(fate),
			       weir_fate_text(expected));
	else if (fate != WEIR_FATE_DROPPED && weir_trial_lost_frames(probes) > 0)
		weir_case_fail(c, "%" PRIu64 " frames of priority %u for %s were lost",
			       weir_trial_lost_frames(probes), probes->priority, port);
	else if (fate == WEIR_FATE_DROPPED && weir_pfc_arrived_before(probes, storm->last_ps) >
						      weir_pfc_arrived_before(probes, met_ps))
		weir_case_fail(c, "some frames of priority %u reached %s during its storm",
			       probes->priority, port);
	else if (weir_watchdog_recovery_ps(probes) == WEIR_NEVER)
		weir_case_fail(c,
			       "frames of priority %u for %s were still dropped after the "
			       "restoration time",
			       probes->priority, port);
	else
		return true;
	return false;
}

static bool judge_bystander(struct weir_case *c, const struct weir_trial_stream *probes)
{
	if (weir_trial_lost_frames(probes) > 0)
		weir_case_fail(c,
			       "%" PRIu64
			       " frames of priority %u for %s, which was in no storm, were lost",
			       weir_trial_lost_frames(probes), probes->priority,
			       weir_tester_name(c->tester, probes->to));
	return weir_trial_lost_frames(probes) == 0;
}

/* The ports from 1 to `ports` storm these priorities. */
struct storms {
	unsigned int ports;
	unsigned int priorities;
};

static void add_storms(const struct weir_case *c, const struct storms *storms,
		       struct weir_trial *trial)
{
	const uint64_t storm_ps = weir_watchdog_storm_ps(c);
	const uint64_t end_ps = storm_ps + weir_watchdog_calm_ps(c);
	const int lossy = weir_dut_lossy_priority(c->tester);
	const unsigned int probed =
		weir_dut_lossless(c->tester, WEIR_PFC_SENDER) | (lossy >= 0 ? 1U << lossy : 0);

	for (unsigned int port = 1; port <= storms->ports; port++) {
		struct weir_trial_storm *storm = weir_case_add_storm(c, trial, port, 0, storm_ps);

		storm->priorities = (uint8_t)storms->priorities;
		WEIR_FOR_EACH_BIT(p, probed) {
			if (weir_tester_can_send(c->tester, p))
				weir_watchdog_add_probes(c, trial, WEIR_PFC_SENDER, port, end_ps)
					->priority = p;
		}
	}
	if (storms->ports + 1 < c->tester->port_count)
		weir_watchdog_add_probes(c, trial, WEIR_PFC_SENDER, storms->ports + 1, end_ps);
}

static int try_storms(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	const struct storms *storms = attempt->context;
	struct weir_trial trial = {0};
	uint64_t stall_ps, lost = 0, stormed_queues = 0;
	bool sound = true;

	add_storms(c, storms, &trial);

	const unsigned int streams = trial.stream_count;
	int rc = weir_watchdog_run(attempt, &trial, &stall_ps);

	if (rc != 0)
		return rc;
	for (unsigned int i = 0; i < streams; i++) {
		const struct weir_trial_stream *probes = &trial.streams[i];
		const unsigned int stormed =
			probes->to <= storms->ports
				? storms->priorities & weir_dut_lossless(c->tester, probes->to)
				: 0;

		lost += weir_trial_lost_frames(probes);
		stormed_queues += stormed >> probes->priority & 1;
		if ((stormed >> probes->priority & 1) != 0)
			sound = sound &&
				judge_queue(c, probes, &trial.storms[probes->to - 1], stall_ps);
		else
			sound = sound && judge_bystander(c, probes);
	}
	weir_case_measured(c, "stormed_queues", (double)stormed_queues, NAN);
	weir_case_measured(c, "lost_frames", (double)lost, NAN);
	return 0;
}

static struct weir_trial_stream flood(const struct weir_case *c, uint64_t start_ps, uint64_t end_ps)
{
	const struct weir_tester_setup *tester = c->tester;
	const uint32_t frame_bytes =
		weir_tester_max_frame_bytes(tester, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER);
	const uint64_t xoff_bytes =
		weir_dut_threshold_bytes(tester, WEIR_PFC_SENDER, c->priority, 1);

	return (struct weir_trial_stream){
		.from = WEIR_PFC_SENDER,
		.to = WEIR_PFC_RECEIVER,
		.priority = c->priority,
		.frame_bytes = frame_bytes,
		/* Slowly enough for a watchdog that forwards to keep up. */
		.rate_bps = RTE_MIN(weir_tester_speed_bps(tester, WEIR_PFC_SENDER),
				    weir_tester_speed_bps(tester, WEIR_PFC_RECEIVER)) /
			    2,
		.start_ps = start_ps,
		.frames = 2 * xoff_bytes / weir_dut_charge_bytes(tester, frame_bytes) + 2,
		.duration_ps = end_ps - start_ps,
	};
}

/* One flood gets its sender paused before the watchdog acts, and another follows when it has. */
static int try_leak(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	const struct weir_trial_stream sample = flood(c, 0, 1);
	const uint64_t flood_ps = weir_bytes_to_ps(
		sample.frames * weir_wire_bytes(sample.frame_bytes), sample.rate_bps);
	const uint64_t acted_ps = weir_watchdog_storm_ps(c) + flood_ps;
	const uint64_t end_ps = acted_ps + flood_ps + weir_watchdog_of(c)->detect_ps / 2;
	struct weir_trial trial = {0};
	const struct weir_trial_storm *storm =
		weir_case_add_storm(c, &trial, WEIR_PFC_RECEIVER, 0, end_ps);
	const struct weir_trial_port *sender = &trial.ports[WEIR_PFC_SENDER];
	uint64_t stall_ps, leaked = 0;

	weir_trial_add_stream(&trial, flood(c, weir_tester_settle_ps(c->tester), acted_ps));
	weir_trial_add_stream(&trial, flood(c, acted_ps, end_ps));

	int rc = weir_watchdog_run(attempt, &trial, &stall_ps);

	if (rc != 0)
		return rc;
	for (uint64_t at_ps = acted_ps;
	     (at_ps = weir_pfc_heard_ps(sender, c->priority, true, at_ps + 1)) < storm->last_ps;)
		leaked++;
	if (trial.streams[1].sent_frames == 0 && leaked == 0) {
		weir_case_skip(c, "the sender sent nothing after the watchdog should have acted");
		return 0;
	}
	weir_case_expect_none(c, "leaked_pfc_frames", leaked);
	if (leaked > 0)
		weir_case_fail(c, "%s got %" PRIu64 " pauses after the watchdog should have acted",
			       weir_tester_name(c->tester, WEIR_PFC_SENDER), leaked);
	else if (weir_watchdog_of(c)->action == WEIR_WATCHDOG_DROP &&
		 trial.streams[1].received_frames > 0)
		weir_case_fail(c,
			       "the device delivered frames that its watchdog should have dropped");
	return 0;
}

static int short_storms(struct weir_case *c)
{
	return weir_case_retry_on_stall(c, try_short_storms, NULL);
}

static int action(struct weir_case *c)
{
	return weir_case_retry_on_stall(c, try_storms, &(struct storms){1, 1U << c->priority});
}

static int all_queues(struct weir_case *c)
{
	const struct storms storms = {c->tester->port_count - 1, (1U << WEIR_PRIORITIES) - 1};

	return weir_case_retry_on_stall(c, try_storms, &storms);
}

static int no_leak(struct weir_case *c)
{
	if (weir_watchdog_of(c)->action != WEIR_WATCHDOG_ALERT)
		return weir_case_retry_on_stall(c, try_leak, NULL);
	weir_case_skip(c, "a watchdog that only alerts lets pauses spread");
	return 0;
}

#define NEEDS \
	(WEIR_NEEDS_LOSSLESS | WEIR_NEEDS_WATCHDOG | WEIR_NEEDS_STORMS | WEIR_NEEDS_PAUSES_SEEN)

const struct weir_test weir_watchdog_tests[] = {
	{"watchdog-timers", "the detection and restoration times", 2, NEEDS, weir_watchdog_timers,
	 WEIR_PFC_OF_RECEIVER(2)},
	{"watchdog-short-storms", "storms of half the detection time never trip the watchdog", 2,
	 NEEDS, short_storms, WEIR_PFC_OF_RECEIVER(2)},
	{"watchdog-action",
	 "the watchdog drops, forwards or only alerts, in the stormed queue alone", 2, NEEDS,
	 action, WEIR_PFC_OF_RECEIVER(3)},
	{"watchdog-all-queues", "the watchdog acts on all priorities and several ports at once", 3,
	 NEEDS, all_queues, .coverage = WEIR_COVERS_GROUPS, .most_ports = MAX_STORMED_PORTS + 1,
	 .role = WEIR_PFC_RECEIVER, .all_priorities = true},
	{"watchdog-no-leak", "once the watchdog has acted, no pause goes upstream", 2, NEEDS,
	 no_leak, .most_ports = 2, .role = WEIR_PFC_RECEIVER},
	{0},
};
