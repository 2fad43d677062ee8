/* SPDX-License-Identifier: BSD-3-Clause */
/* A tuning's result and its verdict. docs/reference/tune.md lists the keys. */
#include <glib.h>

#include "result/put.h"
#include "result/value.h"
#include "text/json_text.h"
#include "tune/device.h"
#include "tune/note.h"
#include "tune/state.h"

/* A key that matters less than this has no better value beyond its range either. */
#define NOTABLE_IMPORTANCE 0.05

static json_t *describe_keys(const struct weir_tuning *tuning)
{
	json_t *keys = json_array();

	for (unsigned int k = 0; k < tuning->plan->keys->count; k++) {
		const struct weir_tune_key *key = &tuning->plan->keys->at[k];
		const char *scale = key->is_logarithmic ? "log" : "linear";
		json_t *json = json_pack(
			"{s:s, s:s, s:s, s:O?}", "path", key->path, "given", key->given, "scale",
			key->choices != NULL ? "choice" : scale, "choices", key->choices);

		weir_put_real(json, "importance", tuning->importance.of_gain[k]);
		weir_put_real(json, "constraint_importance", tuning->importance.of_excess[k]);
		json_array_append_new(keys, json);
	}
	return keys;
}

static void put_profiles(json_t *body, const struct weir_tuning *tuning)
{
	json_t *paths = weir_put(body, "profiles", json_array());
	json_t *constraints = weir_put(body, "constraints", json_array());

	for (unsigned int i = 0; i < tuning->plan->profile_count; i++) {
		const struct weir_profile *profile = &tuning->profiles[i];

		json_array_append_new(paths, weir_json_text("%s", tuning->plan->profiles[i]));
		for (uint32_t e = 0; e < profile->expectation_count; e++)
			json_array_append_new(constraints,
					      json_pack("{s:i, s:s, s:s}", "profile", i, "expect",
							profile->expectations[e].text, "path",
							profile->expectations[e].path));
	}
}

/* The NICs' settings are those of the first profile that has any. */
static void put_device_settings(json_t *best, const struct weir_tune_plan *plan, json_t *notes)
{
	json_auto_t *mlx5 = NULL, *sonic = NULL;
	struct weir_error unused;
	struct weir_spec spec;

	for (unsigned int i = 0; i < plan->profile_count; i++) {
		if (weir_tune_load(plan, i, json_object_get(best, "set"), &spec, &unused) != 0)
			continue;

		json_auto_t *own = weir_tune_mlx5(&spec, plan->keys, mlx5 == NULL ? notes : NULL);

		if (i == 0)
			sonic = weir_tune_sonic(&spec.lab, plan->keys, notes);
		if (mlx5 == NULL)
			mlx5 = json_incref(own);
		else if (own != NULL && !json_equal(own, mlx5))
			weir_tune_note(notes,
				       "the mlx5 settings do not apply to %s, whose DCQCN differs",
				       plan->profiles[i]);
		weir_spec_free(&spec);
	}
	weir_put(best, "sonic", json_incref(sonic));
	weir_put(best, "mlx5", json_incref(mlx5));
	for (unsigned int k = 0; (sonic != NULL || mlx5 != NULL) && k < plan->keys->count; k++) {
		const char *path = plan->keys->at[k].path;

		if (!weir_sonic_has_key(path) && !weir_mlx5_has_key(path))
			weir_tune_note(notes, "%s is in neither the SONiC nor the mlx5 settings",
				       path);
	}
}

static const json_t *last_confirmation(const struct weir_tuning *tuning)
{
	return json_array_get(tuning->confirmations, json_array_size(tuning->confirmations) - 1);
}

static json_t *describe_best(const struct weir_tuning *tuning, json_t *notes)
{
	const struct weir_trial *trial = tuning->best;
	const size_t finalists = json_array_size(tuning->confirmations);
	const bool is_confirmed = tuning->confirmed == WEIR_VERDICT_PASS;
	const bool was_refuted =
		!is_confirmed && finalists > 0 &&
		weir_verdict_of(json_array_get(tuning->confirmations, 0)) == WEIR_VERDICT_FAIL;
	json_t *best = json_pack(
		"{s:i, s:o, s:O, s:O, s:b, s:O?, s:n, s:n}", "trial", trial->number, "set",
		weir_tune_point_overrides(tuning->plan->keys, &trial->point), "objective",
		json_object_get(trial->json, "objective"), "feasible",
		json_object_get(trial->json, "feasible"), "confirmed", is_confirmed,
		"confirmed_objective",
		is_confirmed ? json_object_get(last_confirmation(tuning), "objective") : NULL,
		"sonic", "mlx5");

	/* Settings that have failed are not offered to a device. */
	if (trial->verdict == WEIR_VERDICT_PASS && !was_refuted)
		put_device_settings(best, tuning->plan, notes);
	return best;
}

/* Whether the best trial would load with a value beyond one end of a key's range. */
static bool can_widen(const struct weir_tuning *tuning, unsigned int k, bool is_low)
{
	struct weir_tune_plan plan = *tuning->plan;
	struct weir_tune_keys keys = *plan.keys;
	struct weir_tune_point point = tuning->best->point;
	struct weir_tune_key *key = &keys.at[k];
	struct weir_error unused;

	if (is_low && key->low <= 0)
		return false;
	if (is_low)
		key->low = key->is_whole ? floor(key->low / 2) : key->low / 2;
	else
		key->high += key->high - key->low;
	point.at[k] = is_low ? 0 : 1;
	plan.keys = &keys;
	return weir_tune_point_check(&plan, &point, &unused) == 0;
}

static void note_range_ends(const struct weir_tuning *tuning, json_t *notes)
{
	for (unsigned int k = 0; k < tuning->plan->keys->count; k++) {
		const struct weir_tune_key *key = &tuning->plan->keys->at[k];
		const double position = tuning->best->point.at[k];
		const double importance =
			fmax(tuning->importance.of_gain[k], tuning->importance.of_excess[k]);

		if (key->choices == NULL && fabs(position - 0.5) > 0.4999 &&
		    importance >= NOTABLE_IMPORTANCE && can_widen(tuning, k, position < 0.5))
			weir_tune_note(
				notes,
				"%s is at the %s end of its range; a wider range may do better",
				key->path, position < 0.5 ? "low" : "high");
	}
}

/* As when ECN is tuned for senders that ignore marks, or a port's own key overrides the one varied.
 */
static bool changed_nothing(const struct weir_tuning *tuning)
{
	const struct weir_outcome *first = &tuning->trials[0].outcome;

	for (unsigned int i = 1; i < tuning->trial_count; i++) {
		const struct weir_outcome *other = &tuning->trials[i].outcome;

		if (other->gain != first->gain || other->excess != first->excess)
			return false;
	}
	return tuning->trial_count > 1;
}

/* The winner's own figure has had luck, so its mean on fresh seeds counts if there is one. */
static bool beats_baseline(const struct weir_tuning *tuning)
{
	struct weir_outcome outcome = tuning->best->outcome;

	if (tuning->confirmed == WEIR_VERDICT_PASS) {
		const double mean = weir_result_real(last_confirmation(tuning), "objective");

		outcome.gain = tuning->plan->goal.is_maximum ? mean : -mean;
	}
	return weir_outcome_compare(&outcome, &tuning->baseline.outcome) < 0;
}

static void add_notes(const struct weir_tuning *tuning, json_t *notes)
{
	const struct weir_trial *best = tuning->best, *baseline = &tuning->baseline;

	if (tuning->refused > 0)
		weir_tune_note(
			notes,
			"%u combination%s did not load, and did not count as trials; the first: %s",
			tuning->refused, tuning->refused == 1 ? "" : "s",
			tuning->first_refusal.text);
	if (best == NULL)
		return;
	if (changed_nothing(tuning))
		weir_tune_note(notes, "every trial had the same outcome, so these keys have no "
				      "effect on the goal here");
	note_range_ends(tuning, notes);
	if (baseline->json != NULL && baseline->verdict == WEIR_VERDICT_PASS &&
	    !beats_baseline(tuning))
		weir_tune_note(
			notes,
			"the original settings meet the goal, and the best trial does no better");
	if (tuning->plan->changes_device && tuning->last_applied != best->number)
		weir_tune_note(notes, "the last settings that the hooks applied are not these");
}

static const struct weir_trial *first_unjudged(const struct weir_tuning *tuning)
{
	for (unsigned int i = 0; i < tuning->trial_count; i++) {
		if (isnan(tuning->trials[i].outcome.excess))
			return &tuning->trials[i];
	}
	return NULL;
}

/* A trial that could not be judged might have met the goal, so then nothing is said against it. */
static enum weir_verdict judge_miss(const struct weir_tuning *tuning, json_t *reasons)
{
	const struct weir_trial *unjudged = first_unjudged(tuning);

	weir_tune_note(reasons, "none of %u trial%s meets the goal", tuning->trial_count,
		       tuning->trial_count == 1 ? "" : "s");
	if (tuning->best != NULL)
		weir_tune_note(reasons, "trial %u came closest: %s", tuning->best->number,
			       weir_trial_reason(tuning->best));
	if (unjudged == NULL)
		return WEIR_VERDICT_FAIL;
	weir_tune_note(reasons, "trial %u could not be judged: %s", unjudged->number,
		       weir_trial_reason(unjudged));
	return WEIR_VERDICT_INVALID;
}

static void explain_confirmation(const json_t *confirmation, json_t *reasons)
{
	const json_t *repeat;
	size_t index;

	json_array_foreach(json_object_get(confirmation, "repeats"), index, repeat) {
		const json_t *reason = json_array_get(json_object_get(repeat, "reasons"), 0);

		if (reason == NULL)
			continue;
		weir_tune_note(reasons, "trial %lld on seed %lld: %s",
			       weir_result_count(repeat, "trial"),
			       weir_result_count(repeat, "seed"), json_string_value(reason));
		return;
	}
}

static enum weir_verdict judge(const struct weir_tuning *tuning, json_t *reasons)
{
	const json_t *confirmation;
	size_t index;

	if (tuning->was_cut_short) {
		weir_tune_note(reasons,
			       "the tuning was interrupted after %u of %u trials, so its best "
			       "trial is not confirmed",
			       tuning->trial_count, tuning->plan->trials);
		return WEIR_VERDICT_INVALID;
	}
	if (tuning->best == NULL || tuning->best->verdict != WEIR_VERDICT_PASS)
		return judge_miss(tuning, reasons);
	if (tuning->confirmed == WEIR_VERDICT_PASS || tuning->confirmed == WEIR_VERDICT_SKIP)
		return WEIR_VERDICT_PASS;
	weir_tune_note(reasons,
		       "trial %u meets the goal on seed %" PRIu64
		       ", but no trial was confirmed on fresh seeds",
		       tuning->best->number, tuning->plan->seed);
	json_array_foreach(tuning->confirmations, index, confirmation)
		explain_confirmation(confirmation, reasons);
	return tuning->confirmed;
}

void weir_tuning_conclude(struct weir_tuning *tuning, bool had_error)
{
	const struct weir_tune_goal *goal = &tuning->plan->goal;
	json_t *body = weir_put_object(tuning->result, "tuning"), *notes = json_array();
	json_t *trials = json_array();
	const enum weir_verdict verdict =
		had_error ? WEIR_VERDICT_INVALID
			  : judge(tuning, json_object_get(tuning->result, "reasons"));

	weir_put(tuning->result, "verdict", json_string(weir_verdict_names[verdict]));
	weir_put(body, "objective",
		 json_pack("{s:o, s:s, s:s}", "path", weir_json_text("%s", goal->path), "goal",
			   goal->is_maximum ? "maximize" : "minimize", "combine",
			   goal->takes_mean ? "mean" : "worst"));
	weir_put(body, "keys", describe_keys(tuning));
	put_profiles(body, tuning);
	weir_put(body, "best", tuning->best != NULL ? describe_best(tuning, notes) : NULL);
	add_notes(tuning, notes);
	weir_put(body, "notes", notes);
	weir_put_count(body, "refused", tuning->refused);
	weir_put(body, "baseline", json_incref(tuning->baseline.json));
	json_object_set(body, "confirmations", tuning->confirmations);
	for (unsigned int i = 0; i < tuning->trial_count; i++)
		json_array_append(trials, tuning->trials[i].json);
	weir_put(body, "trials", trials);
}
