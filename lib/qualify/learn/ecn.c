/* SPDX-License-Identifier: BSD-3-Clause */
/* learn-ecn: each class's marking curve, by the survey and the fit of ecn-curve. */
#include <glib.h>

#include "base/macros.h"
#include "qualify/learn/figures.h"
#include "qualify/switch/ecn_rounds.h"

#define FIRST_DEPTH_BYTES 65536
#define NEARLY_ALL 0.95

/* The figures are under the class's priority, with the keys that ecn-curve gives them. */
static struct weir_learn_owner curve_owner(const struct weir_case *c)
{
	struct weir_learn_owner owner = {0};

	snprintf(owner.path, sizeof(owner.path), "classes.%s.ecn", weir_learn_class(c)->name);
	return owner;
}

static void record_depth(struct weir_case *c, const struct weir_ecn_case *ecn,
			 struct weir_learn_figure figure, struct weir_estimate found,
			 uint64_t *bytes)
{
	const double frame_bytes = (double)weir_ecn_frame_charge_bytes(ecn, (uint64_t)found.value);

	figure.unit = WEIR_LEARN_BYTES;
	figure.value = found.value;
	figure.error = found.error + (double)ecn->at_dequeue.error_bytes + frame_bytes;
	figure.rounding = fmin(figure.error / 2, fmax(found.value / 100, frame_bytes));
	*bytes = (uint64_t)weir_learn_record(c, curve_owner(c), figure);
}

static void record_curve(struct weir_case *c, const struct weir_ecn_case *ecn,
			 const struct weir_ecn_fit *fit)
{
	struct weir_ecn_spec *spec = &weir_learn_class(c)->ecn;
	const enum weir_learn_basis top =
		fit->saturates ? WEIR_LEARN_MEASURED : WEIR_LEARN_AT_LEAST;
	const char *remark =
		fit->saturates ? NULL : "the queue is full before every frame is marked";
	struct weir_learn_figure pmax = {.key = "pmax",
					 .value = 1,
					 .basis = WEIR_LEARN_UNSEEN,
					 .remark = "marking goes from none to all in one step"};

	record_depth(c, ecn, (struct weir_learn_figure){.key = "kmin"}, fit->kmin_bytes,
		     &spec->kmin_bytes);
	record_depth(c, ecn,
		     (struct weir_learn_figure){.key = "kmax", .basis = top, .remark = remark},
		     fit->kmax_bytes, &spec->kmax_bytes);
	if (spec->kmax_bytes < spec->kmin_bytes)
		weir_learn_set(weir_learner_of(c), curve_owner(c).path, "kmax",
			       json_integer((json_int_t)spec->kmin_bytes));
	if (fit->ramps)
		pmax = (struct weir_learn_figure){
			.key = "pmax",
			.value = fit->pmax.value,
			.error = fit->pmax.error,
			.rounding = fmin(fit->pmax.error / 2, fit->pmax.value / 50),
			.basis = top,
			.remark = remark};
	pmax.unit = WEIR_LEARN_SHARE;
	weir_learn_record(c, curve_owner(c), pmax);
	if (weir_ecn_case_tally(ecn) == &ecn->at_enqueue)
		weir_case_note(c,
			       "%s is marked as frames join the queue, and the twin marks them as "
			       "they leave",
			       weir_learn_class(c)->name);
	json_object_set_new(c->test, "curve",
			    weir_ecn_describe_curve(weir_ecn_case_tally(ecn), fit));
}

/* A ramp that ends near 100% has hardly a step at Kmax, so it may go on rising until it gets there.
 */
static void allow_for_full_ramp(struct weir_ecn_fit *fit)
{
	if (!fit->ramps || fit->pmax.value + fit->pmax.error < NEARLY_ALL)
		return;

	const double least = fmax(fit->pmax.value - fit->pmax.error, fit->pmax.value / 2);
	const double span_bytes = fit->kmax_bytes.value - fit->kmin_bytes.value;

	fit->kmax_bytes.error = fmax(fit->kmax_bytes.error, span_bytes * (1 / least - 1));
	fit->pmax.error = fmax(fit->pmax.error, 1 - fit->pmax.value);
}

static int learn_class(struct weir_case *c, struct weir_ecn_case *ecn)
{
	struct weir_ecn_fill fill;
	struct weir_ecn_fit fit;

	/* Trimmed frames would take the port's time, by which the depth is reckoned. */
	if ((weir_learner_of(c)->trimming >> c->priority & 1) != 0)
		ecn->most_bytes =
			weir_dut_threshold_bytes(c->tester, WEIR_ECN_RECEIVER, c->priority, 1) /
			10 * 9;

	int rc = weir_ecn_survey(ecn, &fill, &fit);

	if (rc != 0)
		return rc;

	const bool marks = ecn->at_dequeue.marked_frames > 0;

	weir_learn_record_flag(c, curve_owner(c), "enabled", marks, marks);
	if (!marks) {
		weir_case_measured(c, "unmarked_bytes",
				   (double)weir_ecn_tally_deepest_bytes(&ecn->at_dequeue), NAN);
		return 0;
	}
	weir_learn_class(c)->ecn.kmin_bytes = (uint64_t)fit.kmin_bytes.value;
	if ((rc = weir_ecn_refine(ecn, &fit)) != 0)
		return rc;
	allow_for_full_ramp(&fit);
	record_curve(c, ecn, &fit);
	return 0;
}

/* Runs a case of its own for one priority, and moves what it found into the step's entry. */
static int learn_priority(struct weir_case *step, unsigned int priority)
{
	static const char *const lists[] = {"reasons", "notes"};
	json_t *priorities = json_object_get(step->test, "priorities");
	const char key[] = {(char)('0' + priority), '\0'};
	struct weir_case c = {.tester = step->tester,
			      .priority = priority,
			      .err = step->err,
			      .test = weir_case_new_entry(),
			      .context = step->context,
			      .names_priority = true};
	struct weir_ecn_case ecn;

	/* The survey starts a little above this Kmax, and doubles the depth. */
	weir_learn_class(&c)->ecn = (struct weir_ecn_spec){.kmin_bytes = FIRST_DEPTH_BYTES,
							   .kmax_bytes = FIRST_DEPTH_BYTES};

	const int rc = weir_ecn_case_init(&ecn, &c) ? learn_class(&c, &ecn) : 0;

	weir_ecn_case_free(&ecn);
	step->failed |= c.failed;
	step->skipped |= c.skipped;
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		json_array_extend(json_object_get(step->test, lists[i]),
				  json_object_get(c.test, lists[i]));
		json_object_del(c.test, lists[i]);
	}
	/* As in any test, the first priority's figures are the step's own. */
	if (json_object_size(priorities) == 0)
		json_object_update(step->test, c.test);
	json_object_set_new(priorities, key, c.test);
	return RTE_MIN(rc, 0);
}

int weir_learn_ecn(struct weir_case *c)
{
	const unsigned int lossless = weir_lab_lossless(c->tester->lab);
	const unsigned int lossy = weir_learn_priorities(weir_learner_of(c)) & ~lossless;
	int rc = 0;

	json_object_set_new(c->test, "priorities", json_object());
	WEIR_FOR_EACH_BIT(turn, lossless | lossy << WEIR_PRIORITIES)
		rc = rc ?: learn_priority(c, turn % WEIR_PRIORITIES);
	return rc;
}
