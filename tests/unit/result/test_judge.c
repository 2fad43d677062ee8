/* SPDX-License-Identifier: BSD-3-Clause */
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "result/judge.h"
#include "result/value.h"

static const char measured[] =
	"{\"clock\": \"wall\", \"verdict\": null,"
	" \"totals\": {\"drops\": 5, \"icrc_errors\": 2, \"pfc_tx_frames\": 9, \"unseen\": null},"
	" \"jobs\": {\"a\": {\"finished\": true, \"goodput_bps\": 9.5e10, \"lost_frames\": 5,"
	"                    \"completion_s\": null, \"latency\": null}},"
	" \"nodes\": {\"s0\": {\"ports\": {\"p0\": {\"drop_reasons\": {\"full\": 5}}}}},"
	" \"tester\": {\"drops\": 3, \"shortfalls\": []},"
	" \"audit\": {\"frames\": true, \"cells\": true}}";

/* What went wrong in a run, beside the numbers above. */
enum {
	INTERRUPTED = 1 << 0,
	DROPS = 1 << 1,
	PAUSE_LAPSE = 1 << 2,
	LOAD = 1 << 3,
	AUDIT = 1 << 4,
	UNFINISHED = 1 << 5,
};

static json_t *make_result(unsigned int troubles)
{
	static const char *const kinds[] = {"interrupted", "drops", "pause_lapse", "load"};
	json_t *result = json_loads(measured, 0, NULL);
	json_t *job = json_object_get(json_object_get(result, "jobs"), "a");

	assert_non_null(result);
	for (size_t i = 0; i < WEIR_DIM(kinds); i++) {
		if (troubles & 1U << i)
			json_array_append_new(
				json_object_get(json_object_get(result, "tester"), "shortfalls"),
				json_pack("{s:s, s:s}", "kind", kinds[i], "text", kinds[i]));
	}
	if (troubles & AUDIT)
		json_object_set_new(json_object_get(result, "audit"), "cells", json_false());
	if (troubles & UNFINISHED)
		json_object_update_new(job,
				       json_pack("{s:b, s:s}", "finished", 0, "error", "stuck"));
	return result;
}

struct trial {
	const char *path;
	enum weir_comparison comparison;
	double value;
	unsigned int troubles;
	int outcome; /* of the run */
	const char *verdict; /* of the expectation */
};

/* Returns the judged result. */
static json_t *try(const struct trial *trial, struct weir_error *err)
{
	static const char *const verdicts[] = {"pass", "fail", "invalid"};
	char path[64];
	struct weir_expectation expectation = {
		.text = path, .path = path, .comparison = trial->comparison, .value = trial->value};
	struct weir_profile profile = {.expectations = &expectation, .expectation_count = 1};
	json_t *result = make_result(trial->troubles);

	snprintf(path, sizeof(path), "%s", trial->path);

	int outcome = weir_result_judge(result, &profile, err);
	const json_t *entry = json_array_get(json_object_get(result, "expectations"), 0);

	if (outcome != trial->outcome)
		fail_msg("%s against %g with troubles %#x gave %d", path, trial->value,
			 trial->troubles, outcome);
	assert_string_equal(weir_result_text(entry, "verdict"), trial->verdict);
	assert_string_equal(weir_result_text(result, "verdict"),
			    outcome < 0 ? "invalid" : verdicts[outcome]);
	assert_int_equal(json_array_size(json_object_get(result, "reasons")) == 0,
			 outcome == WEIR_VERDICT_PASS);
	return result;
}

static void try_all(const struct trial *trials, size_t count)
{
	struct weir_error err;

	for (size_t i = 0; i < count; i++)
		json_decref(try(&trials[i], &err));
}

#define PASSES WEIR_VERDICT_PASS, "pass"
#define FAILS WEIR_VERDICT_FAIL, "fail"
#define IN_DOUBT WEIR_VERDICT_INVALID, "invalid"

static void each_comparison_turns_at_its_bound(void **state UNUSED)
{
	static const struct trial trials[] = {
		{"totals.drops", WEIR_EQUAL, 5, 0, PASSES},
		{"totals.drops", WEIR_EQUAL, 4, 0, FAILS},
		{"totals.drops", WEIR_NOT_EQUAL, 4, 0, PASSES},
		{"totals.drops", WEIR_NOT_EQUAL, 5, 0, FAILS},
		{"totals.drops", WEIR_LESS, 6, 0, PASSES},
		{"totals.drops", WEIR_LESS, 5, 0, FAILS},
		{"totals.drops", WEIR_LESS_OR_EQUAL, 5, 0, PASSES},
		{"totals.drops", WEIR_LESS_OR_EQUAL, 4, 0, FAILS},
		{"totals.drops", WEIR_GREATER, 4, 0, PASSES},
		{"totals.drops", WEIR_GREATER, 5, 0, FAILS},
		{"totals.drops", WEIR_GREATER_OR_EQUAL, 5, 0, PASSES},
		{"totals.drops", WEIR_GREATER_OR_EQUAL, 6, 0, FAILS},
		{"jobs.a.finished", WEIR_EQUAL, 1, 0, PASSES},
	};

	try_all(trials, WEIR_DIM(trials));
}

static void a_failure_stands_only_if_no_shortfall_explains_it(void **state UNUSED)
{
	static const struct trial trials[] = {
		{"totals.icrc_errors", WEIR_EQUAL, 0, INTERRUPTED | DROPS | PAUSE_LAPSE, FAILS},
		{"totals.icrc_errors", WEIR_EQUAL, 3, DROPS, IN_DOUBT},
		{"totals.icrc_errors", WEIR_EQUAL, 0, AUDIT, IN_DOUBT},
		{"totals.drops", WEIR_LESS_OR_EQUAL, 4, INTERRUPTED | LOAD, FAILS},
		{"jobs.a.lost_frames", WEIR_EQUAL, 0, LOAD, FAILS},
		{"nodes.s0.ports.p0.drop_reasons.full", WEIR_EQUAL, 0, LOAD, FAILS},
		/* Three of the five drops were weir's own. */
		{"totals.drops", WEIR_LESS_OR_EQUAL, 1, DROPS, FAILS},
		{"totals.drops", WEIR_LESS, 2, DROPS, FAILS},
		{"totals.drops", WEIR_LESS_OR_EQUAL, 2, DROPS, IN_DOUBT},
		{"totals.drops", WEIR_EQUAL, 3, DROPS, IN_DOUBT},
		{"totals.drops", WEIR_EQUAL, 0, PAUSE_LAPSE, IN_DOUBT},
		{"totals.drops", WEIR_GREATER, 5, LOAD, IN_DOUBT},
		{"totals.drops", WEIR_NOT_EQUAL, 5, LOAD, IN_DOUBT},
		{"tester.drops", WEIR_EQUAL, 0, LOAD, IN_DOUBT},
		{"totals.pfc_tx_frames", WEIR_EQUAL, 0, LOAD, IN_DOUBT},
		{"jobs.a.goodput_bps", WEIR_GREATER, 97e9, DROPS, IN_DOUBT},
	};

	try_all(trials, WEIR_DIM(trials));
}

static void met_expectations_do_not_save_a_troubled_run(void **state UNUSED)
{
	static const struct trial trials[] = {
		{"totals.drops", WEIR_EQUAL, 5, UNFINISHED, WEIR_VERDICT_FAIL, "pass"},
		{"totals.drops", WEIR_EQUAL, 5, UNFINISHED | DROPS, WEIR_VERDICT_INVALID, "pass"},
		{"totals.drops", WEIR_EQUAL, 5, LOAD, WEIR_VERDICT_INVALID, "pass"},
		{"totals.drops", WEIR_EQUAL, 5, AUDIT, WEIR_VERDICT_INVALID, "pass"},
	};

	try_all(trials, WEIR_DIM(trials));
}

static void null_never_passes(void **state UNUSED)
{
	static const struct trial trials[] = {
		{"totals.unseen", WEIR_EQUAL, 0, 0, -ENODATA, "error"},
		{"totals.unseen", WEIR_EQUAL, 0, UNFINISHED, -ENODATA, "error"},
		{"totals.unseen", WEIR_EQUAL, 0, DROPS, -ENODATA, "error"},
		{"totals.unseen", WEIR_EQUAL, 0, INTERRUPTED, IN_DOUBT},
		{"jobs.a.latency.p99_s", WEIR_LESS, 1, 0, -ENODATA, "error"},
		{"jobs.a.completion_s", WEIR_LESS, 1, UNFINISHED, FAILS},
		{"jobs.a.completion_s", WEIR_LESS, 1, UNFINISHED | DROPS, IN_DOUBT},
		{"totals.absent", WEIR_EQUAL, 0, 0, -ENOENT, "error"},
	};

	try_all(trials, WEIR_DIM(trials));
}

static void reasons_give_the_cause_and_the_value(void **state UNUSED)
{
	const struct trial trial = {"jobs.a.goodput_bps", WEIR_GREATER, 97e9, UNFINISHED, FAILS};
	struct weir_error err;
	json_t *result = try(&trial, &err);
	const json_t *reasons = json_object_get(result, "reasons");

	assert_int_equal(json_array_size(reasons), 2);
	assert_string_equal(json_string_value(json_array_get(reasons, 0)),
			    "job a did not finish: stuck");
	assert_string_equal(json_string_value(json_array_get(reasons, 1)),
			    "expected jobs.a.goodput_bps, but it is 95 Gb/s");
	json_decref(result);
}

static void a_preview_refuses_paths_that_lead_to_no_number(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{"totals.unseen", NULL},
		{"audit.cells", NULL},
		{"totals.dorps", "no totals.dorps; the nearest key is totals.drops"},
		{"job.a.lost_frames", "no job; the nearest key is jobs"},
		{"totals.drops.more", "no totals.drops.more"},
		{"totals.", "no totals.;"},
		{"totals", "totals is not a number, but a group"},
		{"clock", "clock is not a number"},
	};
	json_t *result = make_result(0);
	char path[64];
	struct weir_expectation expectation = {.text = path, .path = path};
	struct weir_profile profile = {path, .expectations = &expectation, .expectation_count = 1};
	struct weir_error err;

	for (size_t i = 0; i < WEIR_DIM(cases); i++) {
		snprintf(path, sizeof(path), "%s", cases[i][0]);
		assert_int_equal(weir_result_check_paths(result, &profile, &err) < 0,
				 cases[i][1] != NULL);
		if (cases[i][1] != NULL && strstr(err.text, cases[i][1]) == NULL)
			fail_msg("%s: %s", path, err.text);
	}
	json_decref(result);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_comparison_turns_at_its_bound),
		cmocka_unit_test(a_failure_stands_only_if_no_shortfall_explains_it),
		cmocka_unit_test(met_expectations_do_not_save_a_troubled_run),
		cmocka_unit_test(null_never_passes),
		cmocka_unit_test(reasons_give_the_cause_and_the_value),
		cmocka_unit_test(a_preview_refuses_paths_that_lead_to_no_number),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
