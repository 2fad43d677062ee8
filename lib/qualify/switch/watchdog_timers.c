/* SPDX-License-Identifier: BSD-3-Clause */
/* How long the watchdog takes to act on a storm, and to stop once it is over. */
#include "qualify/harness/samples.h"
#include "qualify/harness/search.h"
#include "qualify/switch/watchdog_probe.h"

/* Each round begins at another phase of the watchdog's poll. */
#define ROUNDS 5
#define GROWTH 4
/* How many times the lab's times a device may take before it counts as never acting. */
#define FARTHEST 16
#define STEPS_PER_POLL 8

struct timing {
	struct weir_attempt *attempt;
	uint64_t calm_ps;
	uint64_t step_ps; /* of a search */
	uint64_t stall_ps; /* the longest in a search */
	struct weir_watchdog_times *found;
};

static void add_sample(struct weir_watchdog_samples *samples, uint64_t value_ps, uint64_t error_ps)
{
	samples->values_s[samples->count] = weir_seconds(value_ps);
	samples->errors_s[samples->count++] = weir_seconds(error_ps);
}

/*
 * Times one storm. A watchdog that forwards has acted when the first probe arrives. One that drops
 * flushes its queue unseen, but also drops what the stormed port sends, so probes go both ways.
 */
static int run_round(struct timing *t, uint64_t start_ps)
{
	struct weir_case *c = t->attempt->c;
	const uint64_t end_ps = start_ps + t->found->storm_ps + t->calm_ps;
	struct weir_trial trial = {0};
	const struct weir_trial_storm *storm =
		weir_case_add_storm(c, &trial, WEIR_PFC_RECEIVER, start_ps, t->found->storm_ps);
	const struct weir_trial_stream *toward =
		weir_watchdog_add_probes(c, &trial, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER, end_ps);
	const struct weir_trial_stream *back =
		weir_watchdog_add_probes(c, &trial, WEIR_PFC_RECEIVER, WEIR_PFC_SENDER, end_ps);
	uint64_t stall_ps, acted_ps = WEIR_NEVER;
	int rc = weir_watchdog_run(t->attempt, &trial, &stall_ps);

	if (rc != 0)
		return rc;

	/* One stall may delay the start of the watchdog's timer, and another its end. */
	const uint64_t error_ps =
		weir_watchdog_interval_ps(c, end_ps) +
		(c->tester->live ? 2 * stall_ps : weir_tester_settle_ps(c->tester));
	const uint64_t recovery_ps = weir_watchdog_recovery_ps(toward);

	t->found->fate = weir_watchdog_fate(c, toward, storm, stall_ps, &acted_ps);
	t->found->restored = recovery_ps != WEIR_NEVER;
	if (!t->found->restored || t->found->fate == WEIR_FATE_HELD ||
	    t->found->fate == WEIR_FATE_UNPAUSED)
		return 0;
	if (t->found->fate == WEIR_FATE_DROPPED) {
		acted_ps = weir_watchdog_first_loss_ps(back);
		add_sample(&t->found->restore, weir_time_before(recovery_ps, storm->last_ps),
			   error_ps);
	}
	if (acted_ps != WEIR_NEVER)
		add_sample(&t->found->detect, weir_time_before(acted_ps, storm->first_ps),
			   error_ps);
	return 0;
}

/* Lengthens the storm and the calm for a device that is slower than the lab says. */
static int run_rounds(struct timing *t, unsigned int rounds, uint64_t spread_ps)
{
	const struct weir_case *c = t->attempt->c;
	const struct weir_watchdog_spec *spec = weir_watchdog_of(c);

	for (unsigned int round = 0; round < rounds;) {
		int rc = run_round(t, round * spread_ps / rounds);

		if (rc != 0 || t->found->fate == WEIR_FATE_UNPAUSED)
			return rc;
		if (t->found->fate != WEIR_FATE_HELD && t->found->restored)
			round++;
		else if (t->found->fate != WEIR_FATE_HELD &&
			 t->calm_ps < FARTHEST * spec->restore_ps)
			t->calm_ps *= GROWTH;
		else if (t->found->fate == WEIR_FATE_HELD && spec->action != WEIR_WATCHDOG_ALERT &&
			 t->found->storm_ps < FARTHEST * spec->detect_ps)
			t->found->storm_ps *= GROWTH;
		else
			break;
	}
	return 0;
}

/* Runs the trial's storms with probes, and gives the fate of those in the last. */
static int probe_storms(struct timing *t, struct weir_trial *trial, enum weir_fate *fate)
{
	struct weir_case *c = t->attempt->c;
	const struct weir_trial_storm *storm = &trial->storms[trial->storm_count - 1];
	const struct weir_trial_stream *probes =
		weir_watchdog_add_probes(c, trial, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER,
					 storm->start_ps + storm->duration_ps + t->calm_ps);
	uint64_t stall_ps;
	int rc = weir_watchdog_run(t->attempt, trial, &stall_ps);

	if (rc != 0)
		return rc;
	t->stall_ps = RTE_MAX(t->stall_ps, stall_ps);
	*fate = weir_watchdog_fate(c, probes, storm, stall_ps, NULL);
	return 0;
}

static int trips(void *context, uint64_t steps, bool *past)
{
	struct timing *t = context;
	struct weir_trial trial = {0};
	enum weir_fate fate = WEIR_FATE_HELD;

	weir_case_add_storm(t->attempt->c, &trial, WEIR_PFC_RECEIVER, 0, (steps + 1) * t->step_ps);

	int rc = probe_storms(t, &trial, &fate);

	*past = fate == WEIR_FATE_DROPPED;
	return rc;
}

/* Whether the DUT obeys a pause again, this long after a storm. Each try restarts its timer. */
static int obeys_again(void *context, uint64_t steps, bool *past)
{
	struct timing *t = context;
	const struct weir_case *c = t->attempt->c;
	struct weir_trial trial = {0};
	enum weir_fate fate = WEIR_FATE_HELD;

	weir_case_add_storm(c, &trial, WEIR_PFC_RECEIVER, 0, t->found->storm_ps);
	weir_case_add_storm(c, &trial, WEIR_PFC_RECEIVER,
			    t->found->storm_ps + (steps + 1) * t->step_ps,
			    weir_watchdog_of(c)->detect_ps / 2 + weir_tester_settle_ps(c->tester));

	int rc = probe_storms(t, &trial, &fate);

	*past = fate != WEIR_FATE_UNPAUSED;
	return rc;
}

/* Finds a timer's length by a search over trials. It adds no sample if the search finds none. */
static int search_time(struct timing *t, weir_search_probe *probe, uint64_t lab_ps,
		       struct weir_watchdog_samples *samples)
{
	const uint64_t poll_ps = weir_watchdog_of(t->attempt->c)->poll_ps;
	uint64_t steps;

	t->step_ps =
		RTE_MAX(poll_ps / STEPS_PER_POLL, weir_tester_settle_ps(t->attempt->c->tester) / 8);

	const uint64_t limit = FARTHEST * (lab_ps + poll_ps) / t->step_ps;
	int rc = weir_search_outward(probe, t, lab_ps / t->step_ps, limit, &steps);

	if (rc == 0 && steps <= limit)
		add_sample(samples, steps * t->step_ps, t->step_ps + t->stall_ps);
	return rc;
}

int weir_watchdog_time(struct weir_attempt *attempt, unsigned int rounds, uint64_t spread_ps,
		       struct weir_watchdog_times *times)
{
	const struct weir_watchdog_spec *spec = weir_watchdog_of(attempt->c);
	struct timing t = {
		.attempt = attempt, .calm_ps = weir_watchdog_calm_ps(attempt->c), .found = times};

	*times = (struct weir_watchdog_times){.storm_ps = weir_watchdog_storm_ps(attempt->c)};

	int rc = run_rounds(&t, rounds, spread_ps);

	if (rc == 0 && times->fate == WEIR_FATE_DROPPED && times->restored &&
	    times->detect.count == 0)
		rc = search_time(&t, trips, spec->detect_ps, &times->detect);
	if (rc == 0 && times->fate == WEIR_FATE_FORWARDED)
		rc = search_time(&t, obeys_again, spec->restore_ps, &times->restore);
	return rc;
}

/* A timer runs out at the lab's time, and is noticed at the next poll. */
static void judge(struct weir_case *c, const char *what, const char *key,
		  struct weir_watchdog_samples *samples, uint64_t lab_ps)
{
	const double least_s = weir_seconds(lab_ps);
	const double most_s = weir_seconds(lab_ps + weir_watchdog_of(c)->poll_ps);

	if (samples->count == 0) {
		weir_case_fail(c, "the watchdog does not %s, even in %d times the lab's time", what,
			       FARTHEST);
		return;
	}
	for (unsigned int i = 0; i < samples->count; i++) {
		const double value_s = samples->values_s[i], error_s = samples->errors_s[i];

		if (value_s + error_s >= least_s && value_s - error_s <= most_s)
			continue;
		weir_case_fail(c,
			       "the watchdog took %.4g ms to %s, and should take %.4g to %.4g ms",
			       1e3 * value_s, what, 1e3 * least_s, 1e3 * most_s);
		break;
	}
	weir_case_measured(c, key, weir_quantile(samples->values_s, samples->count, 0.5),
			   weir_quantile(samples->errors_s, samples->count, 0.5));
}

static int measure(struct weir_attempt *attempt)
{
	struct weir_case *c = attempt->c;
	const struct weir_watchdog_spec *spec = weir_watchdog_of(c);
	struct weir_watchdog_times t;

	weir_case_measured(c, "detect_s", NAN, NAN);
	weir_case_measured(c, "restore_s", NAN, NAN);
	weir_case_expected(c, "detect_s", weir_seconds(spec->detect_ps));
	weir_case_expected(c, "restore_s", weir_seconds(spec->restore_ps));

	const int rc = weir_watchdog_time(attempt, ROUNDS, spec->poll_ps, &t);

	if (rc != 0)
		return rc;
	if (t.fate == WEIR_FATE_UNPAUSED) {
		weir_pfc_fail_unheld(c);
	} else if (t.fate == WEIR_FATE_HELD && spec->action == WEIR_WATCHDOG_ALERT) {
		weir_case_note(c, "a watchdog that only alerts changes nothing on the wire, so its "
				  "times cannot be seen");
	} else if (t.fate == WEIR_FATE_HELD) {
		weir_case_fail(c, "the watchdog did not act on a storm of %.4g ms",
			       1e3 * weir_seconds(t.storm_ps));
	} else {
		if (t.restored)
			judge(c, "detect a storm", "detect_s", &t.detect, spec->detect_ps);
		judge(c, "restore", "restore_s", &t.restore, spec->restore_ps);
	}
	return 0;
}

int weir_watchdog_timers(struct weir_case *c)
{
	return weir_case_retry_on_stall(c, measure, NULL);
}
