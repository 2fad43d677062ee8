/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The best of many trials on one seed has had luck as well as merit, and often lies just within a
 * constraint. So it must pass again on seeds that played no part in choosing it.
 */
#include <glib.h>

#include "result/put.h"
#include "tune/state.h"

#define MAX_FINALISTS 5

struct confirmation {
	enum weir_verdict verdict;
	double sum; /* of the objective */
	double worst_excess;
	json_t *repeats;
};

static void add_repeat(struct confirmation *confirmation, const struct weir_trial *repeat)
{
	if (repeat->verdict == WEIR_VERDICT_FAIL)
		confirmation->verdict = WEIR_VERDICT_FAIL;
	else if (repeat->verdict != WEIR_VERDICT_PASS && confirmation->verdict == WEIR_VERDICT_PASS)
		confirmation->verdict = WEIR_VERDICT_INVALID;
	confirmation->sum += repeat->objective;
	confirmation->worst_excess = fmax(confirmation->worst_excess, repeat->outcome.excess);
	json_array_append_new(confirmation->repeats, repeat->json);
}

static void record(struct weir_tuning *tuning, const struct weir_trial *finalist,
		   const struct confirmation *confirmation)
{
	json_t *json = json_object();

	weir_put_count(json, "trial", finalist->number);
	weir_put(json, "verdict", json_string(weir_verdict_names[confirmation->verdict]));
	weir_put_real(json, "objective", confirmation->sum / tuning->plan->fresh_seeds);
	json_object_set(json, "repeats", confirmation->repeats);
	json_array_append_new(tuning->confirmations, json);
	tuning->confirmed = confirmation->verdict;
	if (confirmation->verdict == WEIR_VERDICT_PASS)
		tuning->best = finalist;
}

/* Each finalist has seeds of its own. Sets *loss to how much worse its excess was on them. */
static int confirm(struct weir_tuning *tuning, const struct weir_trial *finalist, double *loss,
		   struct weir_error *err)
{
	const unsigned int count = tuning->plan->fresh_seeds;
	const uint64_t first_seed =
		tuning->plan->seed + 1 + count * json_array_size(tuning->confirmations);
	struct confirmation confirmation = {WEIR_VERDICT_PASS, 0, -INFINITY, json_array()};
	struct weir_trial *repeats = g_new(struct weir_trial, count);
	int status = 0;

	for (unsigned int i = 0; i < count; i++)
		repeats[i] = (struct weir_trial){.number = finalist->number,
						 .point = finalist->point,
						 .seed = (first_seed + i) & INT64_MAX};
	weir_tuning_submit(tuning, repeats, count);
	for (unsigned int i = 0; status == 0 && i < count; i++) {
		status = weir_tuning_collect(tuning, &repeats[i], err);
		if (tuning->was_cut_short)
			break;

		g_autofree char *title = g_strdup_printf("trial %u on seed %" PRIu64,
							 finalist->number, repeats[i].seed);

		weir_tuning_announce(tuning, &repeats[i], title, "");
		add_repeat(&confirmation, &repeats[i]);
	}
	if (json_array_size(confirmation.repeats) == count)
		record(tuning, finalist, &confirmation);
	*loss = confirmation.worst_excess - finalist->outcome.excess;
	json_decref(confirmation.repeats);
	g_free(repeats);
	return status;
}

/*
 * The best feasible trial that has not been tried, and has the slack to bear the same loss. If none
 * has, the best of those with more slack than the last finalist, and else just the best.
 */
static const struct weir_trial *next_finalist(const struct weir_tuning *tuning,
					      const bool *was_tried, double last_excess,
					      double loss)
{
	const struct weir_trial *chosen = NULL;
	int chosen_safety = -1;

	for (unsigned int i = 0; i < tuning->trial_count; i++) {
		const struct weir_trial *trial = &tuning->trials[i];
		const double excess = trial->outcome.excess;
		const int safety = (excess < last_excess) + (excess + loss <= 0);

		if (was_tried[i] || trial->verdict != WEIR_VERDICT_PASS || safety < chosen_safety)
			continue;
		if (safety > chosen_safety || trial->outcome.gain > chosen->outcome.gain) {
			chosen = trial;
			chosen_safety = safety;
		}
	}
	return chosen;
}

int weir_tuning_confirm(struct weir_tuning *tuning, struct weir_error *err)
{
	const struct weir_trial *finalist = tuning->best;
	bool was_tried[WEIR_TUNE_MAX_TRIALS] = {0};
	int status = 0;
	double loss;

	if (tuning->plan->fresh_seeds == 0 || finalist == NULL ||
	    finalist->verdict != WEIR_VERDICT_PASS || tuning->was_cut_short)
		return 0;
	do {
		status = confirm(tuning, finalist, &loss, err);
		was_tried[finalist->number - 1] = true;
		finalist = next_finalist(tuning, was_tried, finalist->outcome.excess, loss);
	} while (status == 0 && !tuning->was_cut_short && tuning->confirmed == WEIR_VERDICT_FAIL &&
		 finalist != NULL && json_array_size(tuning->confirmations) < MAX_FINALISTS);
	return status;
}
