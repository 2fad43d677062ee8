/* SPDX-License-Identifier: BSD-3-Clause */
/* ecn-curve: the probability of a mark against the queue's depth, and the curve that fits it. */
#include "qualify/switch/ecn_rounds.h"

/* Relative errors: the goals that sampling continues until, and the tolerances of the verdict. */
#define DEPTH_GOAL 0.035
#define PMAX_GOAL 0.06
#define DEPTH_TOLERANCE 0.05
#define PMAX_TOLERANCE 0.10
#define TOLERATED_FRAMES 2
/* An error of over this many tolerances leaves a figure too vague to pass. */
#define MOST_TOLERANCES 2

/* Sampling also stops at any of these limits, which leaves wider errors. */
#define MOST_FRAMES 24000000
#define MOST_TRIALS 2000
#define MOST_LIVE_PS (20 * WEIR_S)

/* The fewest frames between two fits, and before a curve is believed to have no ramp. */
#define BATCH_FRAMES 20000
#define NO_RAMP_FRAMES 400000
#define POINTS_TO_KMAX 40

static bool can_afford(const struct weir_ecn_case *ecn)
{
	const struct weir_tester_setup *tester = ecn->c->tester;

	return ecn->frames < MOST_FRAMES && ecn->trials < MOST_TRIALS &&
	       (!tester->live || (double)ecn->spent_ps * tester->slowdown < (double)MOST_LIVE_PS);
}

static double frame_at(const struct weir_ecn_case *ecn, double depth_bytes)
{
	return (double)weir_ecn_frame_charge_bytes(ecn, (uint64_t)depth_bytes);
}

static bool is_close(const struct weir_ecn_case *ecn, const struct weir_estimate *depth)
{
	return depth->error <=
	       fmax(DEPTH_GOAL * depth->value, TOLERATED_FRAMES * frame_at(ecn, depth->value));
}

/* Runs rounds of this depth until *spent_frames has grown by half. */
static int sample_more(struct weir_ecn_case *ecn, double depth_bytes, uint64_t *spent_frames)
{
	const uint64_t before = ecn->frames;
	int rc = 0;

	while (rc == 0 && can_afford(ecn) &&
	       ecn->frames - before < RTE_MAX(*spent_frames / 2, (uint64_t)BATCH_FRAMES))
		rc = weir_ecn_run(ecn,
				  &(struct weir_ecn_fill){.depth_bytes = (uint64_t)depth_bytes});
	*spent_frames += ecn->frames - before;
	return rc;
}

/*
 * Samples until the errors are small enough. Kmax and Pmax need rounds that cover the whole ramp.
 * Kmin is best found with rounds of about twice Kmin: frames far above it say little of it, and in
 * shallower rounds most frames are below it.
 */
int weir_ecn_refine(struct weir_ecn_case *ecn, struct weir_ecn_fit *fit)
{
	uint64_t whole_frames = 0, foot_frames = 0;
	int rc = 0;

	while (rc == 0 && can_afford(ecn)) {
		const double top_bytes = 1.05 * (fit->kmax_bytes.value + fit->kmax_bytes.error);
		const double foot_bytes = 2 * fit->kmin_bytes.value + fit->kmin_bytes.error;

		if (fit->ramps ? fit->pmax.error > PMAX_GOAL * fit->pmax.value ||
					 !is_close(ecn, &fit->kmax_bytes)
			       : whole_frames < NO_RAMP_FRAMES)
			rc = sample_more(ecn, top_bytes, &whole_frames);
		else if (fit->ramps && !is_close(ecn, &fit->kmin_bytes))
			rc = sample_more(ecn, fmin(foot_bytes, top_bytes), &foot_frames);
		else
			break;
		weir_ecn_fit(weir_ecn_case_tally(ecn), fit);
	}
	return rc;
}

/* One point ends at Kmax, so that none mixes the ramp with what lies beyond it. */
json_t *weir_ecn_describe_curve(const struct weir_ecn_tally *tally, const struct weir_ecn_fit *fit)
{
	const uint64_t kmax = (uint64_t)fit->kmax_bytes.value / tally->step_bytes;
	const uint64_t width = kmax / POINTS_TO_KMAX + 1;
	const uint64_t end = RTE_MIN((uint64_t)tally->length, kmax + POINTS_TO_KMAX * width);
	json_t *curve = json_array();
	uint64_t frames = 0, marked = 0, depths = 0;

	for (uint64_t depth = 0; depth < end; depth++) {
		frames += tally->at[depth].frames;
		marked += tally->at[depth].marked;
		depths += depth * tally->at[depth].frames;
		if (frames == 0 || (depth % width != kmax % width && depth + 1 < end))
			continue;
		json_array_append_new(
			curve, json_pack("{s:I, s:f, s:I}", "depth_bytes",
					 (json_int_t)weir_muldiv(depths, tally->step_bytes, frames),
					 "probability", (double)marked / (double)frames, "frames",
					 (json_int_t)frames));
		frames = marked = depths = 0;
	}
	return curve;
}

/* The verdict allows for a figure's error, so a very uncertain figure must not pass. */
static void judge_figure(const struct weir_ecn_case *ecn, const char *what, const char *key,
			 struct weir_estimate found, double expected, double tolerance)
{
	struct weir_case *c = ecn->c;

	weir_case_compare(c, what, key, found.value, found.error, expected, tolerance);
	if (!c->failed && !can_afford(ecn) && found.error > MOST_TOLERANCES * tolerance)
		weir_case_skip(c, "too few frames were marked to tell %s", what);
}

static void judge_depth(const struct weir_ecn_case *ecn, const char *what, const char *key,
			const struct weir_estimate *found, double expected_bytes)
{
	const double frame_bytes = frame_at(ecn, found->value);
	const double error_bytes = found->error + (double)ecn->at_dequeue.error_bytes;

	judge_figure(ecn, what, key,
		     (struct weir_estimate){.value = found->value,
					    .error = fmax(error_bytes, frame_bytes)},
		     expected_bytes,
		     fmax(DEPTH_TOLERANCE * expected_bytes, TOLERATED_FRAMES * frame_bytes));
}

static void leave_null(struct weir_case *c, const char *key, double expected)
{
	weir_case_measured(c, key, NAN, NAN);
	weir_case_expected(c, key, expected);
}

/* The queue ends below Kmax, so the ramp is judged by the height that it has there. */
static void judge_unsaturated(const struct weir_ecn_case *ecn, const struct weir_ecn_fit *fit,
			      const struct weir_ecn_spec *lab)
{
	struct weir_case *c = ecn->c;
	const double end_bytes = fit->kmax_bytes.value, kmax_bytes = (double)lab->kmax_bytes;
	const double expected =
		weir_ecn_lab_probability(lab, RTE_MIN((uint64_t)end_bytes, lab->kmax_bytes));
	const char *end = WEIR_SHOW_SIZE(end_bytes);

	leave_null(c, "kmax_bytes", kmax_bytes);
	leave_null(c, "pmax", lab->pmax);
	weir_case_note(
		c, "Kmax and Pmax cannot be seen: the queue could be filled only to about %s", end);
	if (end_bytes > (1 + DEPTH_TOLERANCE) * kmax_bytes)
		weir_case_fail(c,
			       "frames were left unmarked at a depth of %s, and Kmax should be %s",
			       end, WEIR_SHOW_SIZE(kmax_bytes));
	else if (fit->ramps)
		judge_figure(ecn, "the probability of a mark in the deepest queue",
			     "deepest_probability", fit->pmax, expected, PMAX_TOLERANCE * expected);
}

static void judge(const struct weir_ecn_case *ecn, const struct weir_ecn_fit *fit)
{
	struct weir_case *c = ecn->c;
	const struct weir_ecn_spec *lab = weir_ecn_lab(c);
	const double kmax_bytes = (double)lab->kmax_bytes;
	const double kmin_bytes = lab->pmax > 0 ? (double)lab->kmin_bytes : kmax_bytes;

	judge_depth(ecn, "Kmin", "kmin_bytes", &fit->kmin_bytes, kmin_bytes);
	if (!fit->saturates) {
		judge_unsaturated(ecn, fit, lab);
		return;
	}
	judge_depth(ecn, "Kmax", "kmax_bytes", &fit->kmax_bytes, kmax_bytes);
	if (fit->ramps && kmax_bytes - kmin_bytes > TOLERATED_FRAMES * frame_at(ecn, kmax_bytes)) {
		judge_figure(ecn, "Pmax", "pmax", fit->pmax, lab->pmax, PMAX_TOLERANCE * lab->pmax);
		return;
	}
	leave_null(c, "pmax", lab->pmax);
	weir_case_note(
		c, fit->ramps ? "Pmax is not judged: the lab's curve is a step"
			      : "Pmax cannot be seen: marking goes from none to all in one step");
}

int weir_ecn_test_curve(struct weir_ecn_case *ecn)
{
	struct weir_case *c = ecn->c;
	struct weir_ecn_fill fill;
	struct weir_ecn_fit fit;
	int rc = weir_ecn_survey(ecn, &fill, &fit);

	rc = rc ?: weir_ecn_require_marks(ecn, &fill);
	rc = rc ?: weir_ecn_refine(ecn, &fit);
	if (rc != 0)
		return rc;

	const struct weir_ecn_tally *tally = weir_ecn_case_tally(ecn);

	judge(ecn, &fit);
	weir_case_measured(c, "frames", (double)ecn->frames, NAN);
	json_object_set_new(c->test, "marks_at",
			    json_string(tally == &ecn->at_dequeue ? "dequeue" : "enqueue"));
	json_object_set_new(c->test, "curve", weir_ecn_describe_curve(tally, &fit));
	if (tally == &ecn->at_enqueue)
		weir_case_note(c,
			       "the device marks frames as they join the queue, not as they leave");
	if (!can_afford(ecn))
		weir_case_note(c, "the test reached its limit of frames or time, so its figures "
				  "may be imprecise");
	return 0;
}
