/* SPDX-License-Identifier: BSD-3-Clause */
/* learn-watchdog: ever longer storms find whether there is one, and more storms then time it. */
#include <glib.h>

#include "base/macros.h"
#include "qualify/harness/samples.h"
#include "qualify/learn/figures.h"
#include "qualify/switch/watchdog_probe.h"

#define GROWTH 4
/* The first storm is this many times the time that the switch takes to settle. */
#define FIRST_SETTLINGS 8
/* The longest detection time to look for: on the lab's clock, and live on the wall clock too. */
#define FARTHEST_PS (3 * WEIR_S)
#define FARTHEST_WALL_PS (8 * WEIR_S)
#define ROUNDS 12
/* The storms' starts are spread over this share of the detection time. No usual poll divides it. */
#define SPREAD 0.7549
/* While it is not known, the poll is taken for this part of the detection time. */
#define POLLS 8
/* With 99.9% confidence, the least of ROUNDS times is within this share of a poll of the timer. */
#define POLL_SHARE 0.44
#define LEAST_TIMER_S 1e-6

static uint64_t picoseconds(double seconds)
{
	return (uint64_t)llround(seconds * WEIR_S);
}

static void expect(struct weir_case *c, uint64_t detect_ps, uint64_t restore_ps,
		   enum weir_watchdog_action action)
{
	weir_learner_of(c)->sw->watchdog = (struct weir_watchdog_spec){
		.enabled = true,
		.detect_ps = detect_ps,
		.restore_ps = restore_ps,
		.poll_ps = detect_ps / POLLS,
		.action = action,
	};
}

static int time_storms(struct weir_case *c, unsigned int rounds, struct weir_watchdog_times *times)
{
	const uint64_t spread_ps = (uint64_t)(SPREAD * (double)weir_watchdog_of(c)->detect_ps);
	const int rc = weir_watchdog_time(&(struct weir_attempt){.c = c}, rounds, spread_ps, times);

	if (rc != 0 || times->fate != WEIR_FATE_UNPAUSED)
		return rc;
	weir_pfc_fail_unheld(c);
	return WEIR_LEARN_ENDED;
}

/* Lengthens a storm until the switch acts on it. An alert is expected, so that nothing else does.
 */
static int find_roughly(struct weir_case *c, struct weir_watchdog_times *times)
{
	const uint64_t farthest_ps =
		RTE_MIN(FARTHEST_PS, (uint64_t)((double)FARTHEST_WALL_PS / c->tester->slowdown));

	for (uint64_t detect_ps = FIRST_SETTLINGS * weir_tester_settle_ps(c->tester);;
	     detect_ps = RTE_MIN(GROWTH * detect_ps, farthest_ps)) {
		expect(c, detect_ps, detect_ps, WEIR_WATCHDOG_ALERT);

		const int rc = time_storms(c, 1, times);

		if (rc != 0 || times->fate != WEIR_FATE_HELD || detect_ps >= farthest_ps)
			return rc;
	}
}

static int time_closely(struct weir_case *c, struct weir_watchdog_times *times)
{
	const uint64_t least_ps = times->storm_ps / (2 * GROWTH);
	const uint64_t detect_ps =
		times->detect.count > 0 ? picoseconds(times->detect.values_s[0]) : 0;
	const uint64_t restore_ps = times->restore.count > 0
					    ? picoseconds(times->restore.values_s[0])
					    : GROWTH * times->storm_ps;

	expect(c, RTE_MAX(detect_ps, least_ps), RTE_MAX(restore_ps, least_ps),
	       (enum weir_watchdog_action)times->fate);
	/* The last storm may have outlasted the wait that followed it. */
	weir_testbed_idle(c->tester->testbed, weir_watchdog_calm_ps(c));
	return time_storms(c, ROUNDS, times);
}

/* Each time is the timer's, and the wait for the next poll. So their range shows the poll. */
static struct weir_estimate estimate_poll(struct weir_watchdog_samples *detect)
{
	const unsigned int count = detect->count;

	if (count < ROUNDS)
		return (struct weir_estimate){NAN, NAN};

	const double range_s = weir_quantile(detect->values_s, count, 1) -
			       weir_quantile(detect->values_s, count, 0);

	return (struct weir_estimate){range_s * (count + 1) / (count - 1),
				      range_s * POLL_SHARE +
					      2 * weir_quantile(detect->errors_s, count, 0.5)};
}

static uint64_t record_timer(struct weir_case *c, const char *key,
			     struct weir_watchdog_samples *samples, double poll_s,
			     uint64_t assumed_ps)
{
	struct weir_learn_figure figure = {.key = key, .unit = WEIR_LEARN_SECONDS};

	if (samples->count == 0) {
		figure.basis = WEIR_LEARN_UNSEEN;
		figure.value = weir_seconds(assumed_ps);
		figure.rounding = figure.value / 10;
		figure.remark = "no trial showed this timer run out";
	} else {
		const double error_s = weir_quantile(samples->errors_s, samples->count, 0.5);

		figure.value = fmax(weir_quantile(samples->values_s, samples->count, 0) -
					    poll_s / (samples->count + 1),
				    LEAST_TIMER_S);
		figure.error = error_s + poll_s * (samples->count < ROUNDS ? 1 : POLL_SHARE);
		figure.rounding = fmin(figure.error / 2, figure.value / 4);
	}
	return picoseconds(weir_learn_record(c, weir_learn_switch_owner(c), figure));
}

static void record(struct weir_case *c, struct weir_watchdog_times *times)
{
	struct weir_watchdog_spec *spec = &weir_learner_of(c)->sw->watchdog;
	const struct weir_learn_owner owner = weir_learn_switch_owner(c);
	const struct weir_estimate poll = estimate_poll(&times->detect);
	const double poll_s =
		fmax(isnan(poll.value) ? weir_seconds(spec->poll_ps) : poll.value, LEAST_TIMER_S);

	weir_learn_record_flag(c, owner, "watchdog.enabled", true, true);
	weir_learn_record(
		c, owner,
		(struct weir_learn_figure){.key = "watchdog.action",
					   .value = NAN,
					   .setting = json_string(spec->action == WEIR_WATCHDOG_DROP
									  ? "drop"
									  : "forward")});
	weir_learn_record_flag(c, owner, "watchdog.drops", spec->action == WEIR_WATCHDOG_DROP,
			       spec->action == WEIR_WATCHDOG_DROP);
	spec->detect_ps =
		record_timer(c, "watchdog.detect", &times->detect, poll_s, spec->detect_ps);
	spec->restore_ps =
		record_timer(c, "watchdog.restore", &times->restore, poll_s, spec->restore_ps);
	spec->poll_ps = picoseconds(weir_learn_record(
		c, owner,
		(struct weir_learn_figure){
			.key = "watchdog.poll",
			.unit = WEIR_LEARN_SECONDS,
			.value = poll_s,
			.error = poll.error,
			.rounding = poll_s / 5,
			.basis = isnan(poll.value) ? WEIR_LEARN_UNSEEN : WEIR_LEARN_MEASURED,
			.remark = isnan(poll.value) ? "the moment at which the watchdog acts does "
						      "not show on the wire"
						    : NULL}));
}

static void record_none(struct weir_case *c, uint64_t storm_ps)
{
	g_autofree char *remark = g_strdup_printf("a storm of %s changed nothing, so the watchdog "
						  "is off, is slower than that, or only alerts",
						  WEIR_SHOW_TIME(weir_seconds(storm_ps)));

	weir_learner_of(c)->sw->watchdog.enabled = false;
	weir_learn_record_flag(c, weir_learn_switch_owner(c), "watchdog.enabled", false, false);
	weir_learn_record(c, weir_learn_switch_owner(c),
			  (struct weir_learn_figure){.key = "watchdog.enabled",
						     .value = NAN,
						     .setting = json_false(),
						     .basis = WEIR_LEARN_UNSEEN,
						     .remark = remark});
}

/* Whether the watchdog that has been found covers the case's class too. */
static int covers(struct weir_case *c, bool *does)
{
	const uint64_t storm_ps = weir_watchdog_storm_ps(c);
	struct weir_trial trial = {0};
	const struct weir_trial_storm *storm =
		weir_case_add_storm(c, &trial, WEIR_PFC_RECEIVER, 0, storm_ps);
	const struct weir_trial_stream *probes =
		weir_watchdog_add_probes(c, &trial, WEIR_PFC_SENDER, WEIR_PFC_RECEIVER, storm_ps);
	uint64_t stall_ps;
	const int rc = weir_watchdog_run(&(struct weir_attempt){.c = c}, &trial, &stall_ps);

	*does = rc == 0 && weir_watchdog_fate(c, probes, storm, stall_ps, NULL) != WEIR_FATE_HELD;
	return rc;
}

static int learn(struct weir_case *c, unsigned int lossless)
{
	struct weir_watchdog_times times = {.fate = WEIR_FATE_HELD};
	int rc = 0;

	WEIR_FOR_EACH_BIT(p, lossless) {
		if (rc == 0 && times.fate == WEIR_FATE_HELD) {
			c->priority = p;
			rc = find_roughly(c, &times);
		}
	}
	if (rc == 0 && times.fate == WEIR_FATE_HELD) {
		record_none(c, times.storm_ps);
		return 0;
	}
	if ((rc = rc ?: time_closely(c, &times)) != 0)
		return rc;
	record(c, &times);
	WEIR_FOR_EACH_BIT(p, lossless) {
		bool does;

		c->priority = p;
		if ((rc = covers(c, &does)) != 0)
			return rc;
		weir_learn_record_flag(c, weir_learn_class_owner(c), "watchdog", does, true);
	}
	return 0;
}

int weir_learn_watchdog(struct weir_case *c)
{
	const unsigned int lossless = weir_lab_lossless(c->tester->lab);

	if (lossless != 0)
		return learn(c, lossless);
	weir_case_skip(c, "the switch has no lossless class");
	return 0;
}
