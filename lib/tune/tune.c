/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune/tune.h"

#include <glib.h>

#include "base/wall_clock.h"
#include "result/collect.h"
#include "result/put.h"
#include "result/value.h"
#include "text/escape.h"
#include "tune/state.h"

/* One error may be a device's refusal of those settings. So many are a fault of the set-up. */
#define MAX_ERRORS_IN_A_ROW 3

void weir_tuning_submit(struct weir_tuning *tuning, const struct weir_trial *trials,
			unsigned int count)
{
	const struct weir_tune_keys *keys = tuning->plan->keys;
	json_t *tasks = json_array();

	for (const struct weir_trial *trial = trials; trial < trials + count; trial++) {
		const bool varies = trial->number > 0;
		json_auto_t *set = varies ? weir_tune_point_overrides(keys, &trial->point) : NULL;
		json_auto_t *values = varies ? weir_tune_point_values(keys, &trial->point) : NULL;
		const bool is_first = json_object_get(tuning->result, "lab") == NULL;

		for (unsigned int i = 0; i < tuning->plan->profile_count; i++)
			json_array_append_new(
				tasks, json_pack("{s:i, s:I, s:O*, s:O*, s:b}", "profile", i,
						 "seed", (json_int_t)trial->seed, "set", set,
						 "values", values, "is_first", is_first && i == 0));
	}
	weir_batch_submit(tuning->batch, tasks);
}

/* NULL if a signal or a lost process has kept a run from ending as it should. */
static json_t *take_replies(struct weir_tuning *tuning)
{
	json_auto_t *replies = json_array();

	while (json_array_size(replies) < tuning->plan->profile_count) {
		json_t *reply = weir_batch_next(tuning->batch);
		const json_t *summary = json_object_get(reply, "summary");

		if (json_array_append_new(replies, reply) != 0 ||
		    (weir_batch_is_stopping(tuning->batch) &&
		     (summary == NULL || json_is_true(json_object_get(summary, "interrupted")))))
			return NULL;
		if (json_object_get(tuning->result, "lab") == NULL)
			json_object_update(tuning->result, json_object_get(summary, "shared"));
	}
	return json_incref(replies);
}

int weir_tuning_collect(struct weir_tuning *tuning, struct weir_trial *trial,
			struct weir_error *err)
{
	json_auto_t *replies = take_replies(tuning);

	tuning->last_applied = 0;
	tuning->was_cut_short = replies == NULL;
	if (replies == NULL)
		return 0;

	const int status = weir_trial_judge(trial, tuning->plan, tuning->profiles, replies, err);

	if (trial->verdict != WEIR_VERDICT_ERROR)
		tuning->last_applied = trial->number;
	return status;
}

void weir_tuning_announce(const struct weir_tuning *tuning, const struct weir_trial *trial,
			  const char *title, const char *remark)
{
	g_autoptr(GString) line = g_string_new(title);
	char objective[WEIR_QUANTITY_BYTES];
	const json_t *value;
	size_t index;

	if (tuning->progress == NULL)
		return;
	g_string_append_c(line, ':');
	json_array_foreach(json_object_get(trial->json, "values"), index, value) {
		const char *path = tuning->plan->keys->at[index].path, *dot = strrchr(path, '.');

		g_string_append_printf(line, " %s=%s", dot != NULL ? dot + 1 : path,
				       json_string_value(value));
	}
	g_string_append_printf(line, "  %s  %s%s",
			       weir_result_format(tuning->plan->goal.path,
						  json_object_get(trial->json, "objective"),
						  objective),
			       weir_verdict_names[trial->verdict], remark);
	if (isnan(trial->outcome.excess))
		g_string_append_printf(line, ": %s", weir_trial_reason(trial));
	weir_put_text(line->str, tuning->progress);
	fputc('\n', tuning->progress);
}

/* The files need not load by themselves: a key that is varied may be a required one. */
static int run_baseline(struct weir_tuning *tuning, struct weir_error *err)
{
	struct weir_error unused;
	struct weir_spec spec;

	for (unsigned int i = 0; i < tuning->plan->profile_count; i++) {
		if (weir_tune_load(tuning->plan, i, NULL, &spec, &unused) != 0)
			return 0;
		weir_spec_free(&spec);
	}
	tuning->baseline.seed = tuning->plan->seed;
	weir_tuning_submit(tuning, &tuning->baseline, 1);

	const int status = weir_tuning_collect(tuning, &tuning->baseline, err);

	if (status == 0 && !tuning->was_cut_short)
		weir_tuning_announce(tuning, &tuning->baseline, "as given", "");
	return status;
}

static int refuse_errors(const struct weir_tuning *tuning, struct weir_error *err)
{
	return WEIR_FAIL(err, EIO, "%s",
			 weir_trial_reason(&tuning->trials[tuning->trial_count - 1]));
}

static int keep_trial(struct weir_tuning *tuning, const struct weir_trial *trial,
		      struct weir_error *err)
{
	g_autofree char *title =
		g_strdup_printf("trial %u of %u", trial->number, tuning->plan->trials);
	const bool is_best = !isnan(trial->outcome.excess) &&
			     (tuning->best == NULL ||
			      weir_outcome_compare(&trial->outcome, &tuning->best->outcome) < 0);

	if (is_best)
		tuning->best = trial;
	weir_tuning_announce(tuning, trial, title,
			     !is_best				   ? ""
			     : trial->verdict == WEIR_VERDICT_PASS ? ", the best so far"
								   : ", the closest so far");
	tuning->errors_in_a_row =
		trial->verdict == WEIR_VERDICT_ERROR ? tuning->errors_in_a_row + 1 : 0;
	return tuning->errors_in_a_row < MAX_ERRORS_IN_A_ROW ? 0 : refuse_errors(tuning, err);
}

static int run_round(struct weir_tuning *tuning, struct weir_search *search,
		     const struct weir_tune_point *points, unsigned int count,
		     struct weir_error *err)
{
	struct weir_trial *round = tuning->trials + tuning->trial_count;
	int status = 0;

	for (unsigned int i = 0; i < count; i++)
		round[i] = (struct weir_trial){.number = tuning->trial_count + i + 1,
					       .point = points[i],
					       .seed = tuning->plan->seed};
	weir_tuning_submit(tuning, round, count);
	for (unsigned int i = 0; status == 0 && i < count; i++) {
		status = weir_tuning_collect(tuning, &round[i], err);
		if (tuning->was_cut_short)
			break;
		tuning->trial_count++;
		weir_search_tell(search, round[i].outcome);
		status = status ?: keep_trial(tuning, &round[i], err);
	}
	return status;
}

static bool accepts(void *context, const struct weir_tune_point *point)
{
	struct weir_tuning *tuning = context;
	struct weir_error err;

	weir_batch_keep_alive(tuning->batch);
	/* After a signal nothing will run, and a large lab is slow to load. */
	if (weir_batch_is_stopping(tuning->batch) ||
	    weir_tune_point_check(tuning->plan, point, &err) == 0)
		return true;
	if (tuning->refused++ == 0)
		tuning->first_refusal = err;
	return false;
}

static int run_search(struct weir_tuning *tuning, const struct weir_tune_point *valid,
		      struct weir_error *err)
{
	const struct weir_tune_plan *plan = tuning->plan;
	struct weir_search *search = weir_search_create(&(struct weir_search_options){
		.keys = plan->keys,
		.trials = plan->trials,
		.round = plan->round,
		.seed = plan->seed,
		.accepts = accepts,
		.context = tuning,
		.accepted = *valid,
	});
	struct weir_tune_point *points = g_new(struct weir_tune_point, plan->trials);
	int status = plan->has_baseline ? run_baseline(tuning, err) : 0;
	unsigned int count;

	while (status == 0 && !tuning->was_cut_short &&
	       (count = weir_search_propose(search, points)) > 0)
		status = run_round(tuning, search, points, count, err);
	if (status == 0 && tuning->trial_count > 0 &&
	    tuning->errors_in_a_row == tuning->trial_count)
		status = refuse_errors(tuning, err);
	tuning->importance = weir_search_importance(search);
	weir_search_destroy(search);
	g_free(points);
	return status;
}

static int load_profiles(struct weir_tuning *tuning, const struct weir_tune_point *valid,
			 struct weir_error *err)
{
	json_auto_t *set = weir_tune_point_overrides(tuning->plan->keys, valid);
	struct weir_spec spec;

	for (unsigned int i = 0; i < tuning->plan->profile_count; i++) {
		const int status = weir_tune_load(tuning->plan, i, set, &spec, err);

		if (status < 0)
			return status;
		tuning->profiles[i] = spec.profile;
		spec.profile = (struct weir_profile){0};
		weir_spec_free(&spec);
	}
	return 0;
}

static void free_tuning(struct weir_tuning *tuning)
{
	for (unsigned int i = 0; i < tuning->plan->profile_count; i++)
		weir_profile_free(&tuning->profiles[i]);
	for (unsigned int i = 0; i < tuning->trial_count; i++)
		json_decref(tuning->trials[i].json);
	json_decref(tuning->baseline.json);
	json_decref(tuning->confirmations);
	g_free(tuning->profiles);
	g_free(tuning->trials);
}

int weir_tune(const struct weir_tune_plan *plan, const struct weir_tune_point *valid,
	      struct weir_batch *batch, FILE *progress, json_t **result, struct weir_error *err)
{
	const double start_s = weir_wall_s();
	struct weir_tuning tuning = {
		.plan = plan,
		.batch = batch,
		.progress = progress,
		.profiles = g_new0(struct weir_profile, plan->profile_count),
		.result = json_pack("{s:i, s:s, s:I, s:n, s:n, s:n, s:[]}", "format",
				    WEIR_RESULT_FORMAT, "version", WEIR_VERSION, "seed",
				    (json_int_t)plan->seed, "clock", "slowdown", "verdict",
				    "reasons"),
		.trials = g_new0(struct weir_trial, plan->trials),
		.confirmations = json_array(),
		.confirmed = WEIR_VERDICT_SKIP,
	};
	int status = load_profiles(&tuning, valid, err) ?: run_search(&tuning, valid, err);

	status = status ?: weir_tuning_confirm(&tuning, err);
	weir_put_real(tuning.result, "wall_s", weir_wall_s() - start_s);
	weir_tuning_conclude(&tuning, status < 0);
	*result = tuning.result;
	free_tuning(&tuning);
	return status;
}
