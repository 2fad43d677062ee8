/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/trial.h"

#include <glib.h>

#include "result/judge.h"
#include "result/put.h"
#include "result/sweep.h"
#include "result/value.h"
#include "text/json_text.h"

#define EVERY_JOB "jobs.*."
/* For a failure that has no size, such as a job that did not finish. It outweighs any near miss. */
#define UNGRADED_EXCESS 10.0

/* Combines several figures of the objective. One that is unknown makes the whole unknown. */
struct combination {
	const struct weir_tune_goal *goal;
	unsigned int count;
	double sum;
	double worst;
};

static void combine(struct combination *all, const json_t *value)
{
	const double number = json_is_null(value) ? NAN : weir_result_number(value);

	if (all->count++ == 0 ||
	    (all->goal->is_maximum ? number < all->worst : number > all->worst))
		all->worst = number;
	all->sum += number;
}

static double combined(const struct combination *all)
{
	if (all->count == 0 || isnan(all->sum))
		return NAN;
	return all->goal->takes_mean ? all->sum / all->count : all->worst;
}

static void combine_jobs(struct combination *all, json_t *result, struct weir_error *err)
{
	const char *name, *key = all->goal->path + strlen(EVERY_JOB);
	const json_t *value;
	json_t *job;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		g_autofree char *path = g_strconcat("jobs.", name, ".", key, NULL);

		if (weir_result_find(result, path, &value, err) == 0)
			combine(all, value);
	}
}

/* Sets `objective`, or else `lacks`, which says why the result has no such path. */
static void put_objective(json_t *summary, json_t *result, const struct weir_tune_goal *goal)
{
	const json_t *value = json_object_get(json_object_get(summary, "metrics"), goal->path);
	struct combination all = {.goal = goal};
	struct weir_error err = {"the result has no jobs"};

	if (g_str_has_prefix(goal->path, EVERY_JOB))
		combine_jobs(&all, result, &err);
	else if (json_is_number(value) || json_is_null(value) ||
		 weir_result_find(result, goal->path, &value, &err) == 0)
		combine(&all, value);
	if (all.count > 0)
		weir_put_real(summary, "objective", combined(&all));
	else
		weir_put(summary, "lacks", weir_json_text("%s", err.text));
}

json_t *weir_tune_summarize(json_t *result, const struct weir_tune_goal *goal, bool is_first)
{
	static const char *const kept[] = {"peak_queue_bytes", "totals.drops",
					   "totals.pfc_rx_frames", "totals.ecn_marked_frames"};

	if (result == NULL)
		return NULL;

	json_t *summary = weir_sweep_summarize(result, is_first), *metrics = json_object();

	put_objective(summary, result, goal);
	for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
		weir_put(
			metrics, kept[i],
			json_incref(json_object_get(json_object_get(summary, "metrics"), kept[i])));
	weir_put(summary, "metrics", metrics);
	json_object_set(summary, "expectations", json_object_get(result, "expectations"));
	json_object_set(summary, "unplanned_drops",
			json_object_get(json_object_get(result, "totals"), "unplanned_drops"));
	return summary;
}

struct tally {
	const struct weir_tune_plan *plan;
	struct combination objective;
	unsigned int verdicts[WEIR_VERDICTS];
	unsigned int lacking; /* runs whose result has no such path as the goal's */
	double violation; /* the sum, over the constraints that are missed */
	double closest; /* the excess of the constraint that is nearest to being missed */
	json_t *reasons;
	json_t *constraints;
	json_t *runs;
};

/* The logarithm keeps a count of thousands from drowning a bound that is missed by a tenth. */
static void grade(struct tally *tally, const struct weir_profile *profile, const json_t *summary)
{
	const json_t *entries = json_object_get(summary, "expectations");
	double violation = 0;

	for (uint32_t i = 0; i < profile->expectation_count; i++) {
		const json_t *entry = json_array_get(entries, i);
		const double excess = weir_expectation_excess(&profile->expectations[i], entry);

		json_array_append(tally->constraints,
				  json_object_get(entry, "value") ?: json_null());
		if (weir_verdict_of(entry) == WEIR_VERDICT_PASS)
			tally->closest = fmax(tally->closest, excess);
		else
			violation += isnan(excess) ? UNGRADED_EXCESS : log1p(fmax(excess, 1e-9));
	}
	if (violation == 0 && weir_verdict_of(summary) != WEIR_VERDICT_PASS)
		violation = log1p(weir_result_real(summary, "unplanned_drops")) ?: UNGRADED_EXCESS;
	tally->violation += violation;
}

static void add_reason(struct tally *tally, unsigned int profile, const char *reason)
{
	g_autofree char *name = g_path_get_basename(tally->plan->profiles[profile]);

	json_array_append_new(tally->reasons, tally->plan->profile_count > 1
						      ? weir_json_text("%s: %s", name, reason)
						      : weir_json_text("%s", reason));
}

static void add_run(struct tally *tally, unsigned int profile, const json_t *reply)
{
	const json_t *summary = json_object_get(reply, "summary"), *reason;
	json_t *objective = json_object_get(summary, "objective");
	enum weir_verdict verdict = weir_verdict_of(summary);
	size_t index;

	if (json_object_get(reply, "error") != NULL) {
		verdict = WEIR_VERDICT_ERROR;
		add_reason(tally, profile, weir_result_text(reply, "error"));
	} else if (verdict == WEIR_VERDICT_PASS && json_is_null(objective)) {
		g_autofree char *text = g_strconcat(
			tally->plan->goal.path, " is null: this run could not observe it", NULL);

		verdict = WEIR_VERDICT_INVALID;
		add_reason(tally, profile, text);
	} else {
		json_array_foreach(json_object_get(summary, "reasons"), index, reason)
			add_reason(tally, profile, json_string_value(reason) ?: "");
	}
	tally->verdicts[verdict]++;
	if (json_object_get(summary, "lacks") != NULL)
		tally->lacking++;
	else
		combine(&tally->objective, objective ?: json_null());
	json_array_append_new(tally->runs,
			      json_pack("{s:s, s:O?, s:O?}", "verdict", weir_verdict_names[verdict],
					"objective", objective, "metrics",
					json_object_get(summary, "metrics")));
}

/* As in one run, a failure that weir did not cause outranks an invalid run. */
static enum weir_verdict verdict_of(const struct tally *tally)
{
	if (tally->verdicts[WEIR_VERDICT_ERROR] > 0)
		return WEIR_VERDICT_ERROR;
	if (tally->verdicts[WEIR_VERDICT_FAIL] > 0)
		return WEIR_VERDICT_FAIL;
	return tally->verdicts[WEIR_VERDICT_INVALID] > 0 ? WEIR_VERDICT_INVALID : WEIR_VERDICT_PASS;
}

/* The figures of a run in which weir fell short would mislead the search. */
static struct weir_outcome outcome_of(const struct weir_trial *trial, const struct tally *tally)
{
	const double gain = tally->plan->goal.is_maximum ? trial->objective : -trial->objective;

	if (trial->verdict == WEIR_VERDICT_PASS)
		return (struct weir_outcome){
			.gain = gain,
			.excess = isinf(tally->closest) ? 0 : fmin(tally->closest, 0)};
	if (trial->verdict == WEIR_VERDICT_FAIL)
		return (struct weir_outcome){
			.gain = tally->verdicts[WEIR_VERDICT_INVALID] == 0 ? gain : NAN,
			.excess = tally->violation};
	return (struct weir_outcome){NAN, NAN, trial->verdict == WEIR_VERDICT_ERROR};
}

static void put_values(json_t *json, const struct weir_trial *trial,
		       const struct weir_tune_keys *keys)
{
	const json_t *values =
		weir_put(json, "values", weir_tune_point_values(keys, &trial->point));
	json_t *numbers = weir_put(json, "numbers", json_array()), *value;
	size_t index;

	json_array_foreach(values, index, value)
		json_array_append_new(numbers,
				      json_real(weir_tune_value_number(json_string_value(value)))
					      ?: json_null());
}

/* Takes over the tally's arrays. */
static json_t *describe(const struct weir_trial *trial, const struct tally *tally)
{
	json_t *json = json_object();

	if (trial->number > 0) {
		weir_put_count(json, "trial", trial->number);
		put_values(json, trial, tally->plan->keys);
	}
	weir_put_count(json, "seed", trial->seed);
	weir_put_real(json, "objective", trial->objective);
	weir_put(json, "feasible", json_boolean(trial->verdict == WEIR_VERDICT_PASS));
	weir_put_real(json, "violation", isnan(trial->outcome.excess) ? NAN : tally->violation);
	weir_put(json, "verdict", json_string(weir_verdict_names[trial->verdict]));
	weir_put(json, "reasons", tally->reasons);
	weir_put(json, "constraints", tally->constraints);
	weir_put(json, "runs", tally->runs);
	return json;
}

int weir_trial_judge(struct weir_trial *trial, const struct weir_tune_plan *plan,
		     const struct weir_profile *profiles, const json_t *replies,
		     struct weir_error *err)
{
	struct tally tally = {
		.plan = plan,
		.objective.goal = &plan->goal,
		.closest = -INFINITY,
		.reasons = json_array(),
		.constraints = json_array(),
		.runs = json_array(),
	};
	const json_t *summary = NULL;

	for (unsigned int i = 0; i < plan->profile_count; i++) {
		summary = json_object_get(json_array_get(replies, i), "summary");
		add_run(&tally, i, json_array_get(replies, i));
		grade(&tally, &profiles[i], summary);
	}
	trial->verdict = verdict_of(&tally);
	trial->objective = combined(&tally.objective);
	trial->outcome = outcome_of(trial, &tally);
	trial->json = describe(trial, &tally);
	if (tally.lacking < plan->profile_count)
		return 0;
	return WEIR_FAIL(err, ENOENT, "--%s: %s", plan->goal.is_maximum ? "maximize" : "minimize",
			 weir_result_text(summary, "lacks"));
}

const char *weir_trial_reason(const struct weir_trial *trial)
{
	return json_string_value(json_array_get(json_object_get(trial->json, "reasons"), 0)) ?: "";
}
