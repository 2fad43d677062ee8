/* SPDX-License-Identifier: BSD-3-Clause */
/* learn-ecn: each class's marking curve, by the survey and the fit of ecn-curve. */
#include <glib.h>

#include "base/macros.h"
#include "qualify/learn/figures.h"
#include "qualify/switch/ecn_rounds.h"

#define FIRST_DEPTH_BYTES 65536

static void record_depth(struct weir_case *c, const struct weir_ecn_case *ecn,
			 struct weir_learn_figure figure, struct weir_estimate found,
			 uint64_t *bytes)
{
	const double frame_bytes = (double)weir_ecn_frame_charge_bytes(ecn, (uint64_t)found.value);

	figure.unit = WEIR_LEARN_BYTES;
	figure.value = found.value;
	figure.error = found.error + (double)ecn->at_dequeue.error_bytes + frame_bytes;
	figure.rounding = figure.error / 2;
	*bytes = (uint64_t)weir_learn_record(c, weir_learn_class_owner(c), figure);
}

static void record_curve(struct weir_case *c, const struct weir_ecn_case *ecn,
			 const struct weir_ecn_fit *fit)
{
	struct weir_ecn_spec *spec = &weir_learn_class(c)->ecn;
	const enum weir_learn_basis top =
		fit->saturates ? WEIR_LEARN_MEASURED : WEIR_LEARN_AT_LEAST;
	const char *remark =
		fit->saturates ? NULL : "the queue is full before every frame is marked";
	struct weir_learn_figure pmax = {.key = "ecn.pmax",
					 .value = 1,
					 .basis = WEIR_LEARN_UNSEEN,
					 .remark = "marking goes from none to all in one step"};

	record_depth(c, ecn, (struct weir_learn_figure){.key = "ecn.kmin"}, fit->kmin_bytes,
		     &spec->kmin_bytes);
	record_depth(c, ecn,
		     (struct weir_learn_figure){.key = "ecn.kmax", .basis = top, .remark = remark},
		     fit->kmax_bytes, &spec->kmax_bytes);
	if (spec->kmax_bytes < spec->kmin_bytes)
		weir_learn_set(weir_learner_of(c), weir_learn_class_owner(c).path, "ecn.kmax",
			       json_integer((json_int_t)spec->kmin_bytes));
	if (fit->ramps)
		pmax = (struct weir_learn_figure){
			.key = "ecn.pmax",
			.value = fit->pmax.value,
			.error = fit->pmax.error,
			.rounding = fmin(fit->pmax.error / 2, fit->pmax.value / 50),
			.basis = top,
			.remark = remark};
	weir_learn_record(c, weir_learn_class_owner(c), pmax);
	if (weir_ecn_case_tally(ecn) == &ecn->at_enqueue)
		weir_case_note(c,
			       "%s is marked as frames join the queue, and the twin marks them as "
			       "they leave",
			       weir_learn_class(c)->name);
	json_object_set_new(json_object_get(c->test, "curves"), weir_learn_class(c)->name,
			    weir_ecn_describe_curve(weir_ecn_case_tally(ecn), fit));
}

static int learn_class(struct weir_case *c, struct weir_ecn_case *ecn)
{
	struct weir_ecn_fill fill;
	struct weir_ecn_fit fit;
	int rc = weir_ecn_survey(ecn, &fill, &fit);

	if (rc != 0)
		return rc;

	const bool marks = ecn->at_dequeue.marked_frames > 0;

	weir_learn_record_flag(c, weir_learn_class_owner(c), "ecn", marks, marks);
	if (!marks) {
		weir_learn_report(c, "unmarked_bytes",
				  (double)weir_ecn_tally_deepest_bytes(&ecn->at_dequeue), NAN);
		return 0;
	}
	weir_learn_class(c)->ecn.kmin_bytes = (uint64_t)fit.kmin_bytes.value;
	if ((rc = weir_ecn_refine(ecn, &fit)) == 0)
		record_curve(c, ecn, &fit);
	return rc;
}

int weir_learn_ecn(struct weir_case *c)
{
	json_object_set_new(c->test, "curves", json_object());
	WEIR_FOR_EACH_BIT(p, weir_learn_priorities(weir_learner_of(c))) {
		struct weir_ecn_case ecn;
		const bool skipped = c->skipped;

		c->priority = p;
		c->skipped = false;
		/* The survey starts a little above this Kmax, and doubles the depth. */
		weir_learn_class(c)->ecn = (struct weir_ecn_spec){.kmin_bytes = FIRST_DEPTH_BYTES,
								  .kmax_bytes = FIRST_DEPTH_BYTES};

		const int rc = weir_ecn_case_init(&ecn, c) ? learn_class(c, &ecn) : 0;

		weir_ecn_case_free(&ecn);
		c->skipped |= skipped;
		if (rc < 0)
			return rc;
	}
	return 0;
}
