/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/judge.h"

#include <glib.h>
#include <stdarg.h>
#include <string.h>

#include "result/lateness.h"
#include "result/put.h"
#include "result/undercount.h"
#include "result/value.h"

/* How weir itself fell short, which decides whether a failure can be blamed on the device. */
struct doubts {
	bool any;
	bool interrupted;
	bool own_drops; /* weir lost frames, which explains that many losses and no more */
	bool any_loss; /* something could explain any loss at all, such as a lapsed pause */
	bool audit; /* no count can be trusted */
};

struct judge {
	json_t *result;
	json_t *expectations;
	json_t *reasons;
	struct doubts doubts;
	bool found[WEIR_VERDICTS]; /* whether some reason amounts to that verdict */
	int status; /* of the first error, which `err` describes */
	struct weir_error *err;
};

/* Returns the verdict. */
__attribute__((format(printf, 3, 4))) static enum weir_verdict
add_reason(struct judge *judge, enum weir_verdict verdict, const char *format, ...)
{
	va_list args;

	judge->found[verdict] = true;
	va_start(args, format);
	json_array_append_new(judge->reasons, json_vsprintf(format, args));
	va_end(args);
	return verdict;
}

/* Finds the doubts, and gives a reason for each unless the judge has no `reasons`. */
static void judge_tester(struct judge *judge, const json_t *result)
{
	struct doubts *doubts = &judge->doubts;
	const char *name;
	json_t *entry;
	size_t index;

	json_array_foreach(json_object_get(json_object_get(result, "tester"), "shortfalls"), index,
			   entry) {
		const enum weir_shortfall kind = weir_shortfall_of(entry);

		if (kind == WEIR_SHORTFALL_INTERRUPTED)
			doubts->interrupted = true;
		else if (kind == WEIR_SHORTFALL_DROPS)
			doubts->own_drops = true;
		else if (kind != WEIR_SHORTFALL_LOAD)
			doubts->any_loss = true;
		add_reason(judge, WEIR_VERDICT_INVALID, "%s", weir_result_text(entry, "text"));
	}
	json_object_foreach(json_object_get(result, "audit"), name, entry) {
		if (!json_is_false(entry))
			continue;
		doubts->audit = true;
		add_reason(judge, WEIR_VERDICT_INVALID,
			   "the audit of %s did not balance, which is a fault in weir", name);
	}
	doubts->any = judge->found[WEIR_VERDICT_INVALID];
}

static bool is_unfinished(const json_t *job)
{
	return job != NULL && !json_is_true(json_object_get(job, "finished"));
}

/* The verdict for a failure that any shortfall of weir's could explain. */
static enum weir_verdict fail_unless_in_doubt(const struct judge *judge)
{
	return judge->doubts.any ? WEIR_VERDICT_INVALID : WEIR_VERDICT_FAIL;
}

enum weir_verdict weir_job_verdict(const json_t *result, const json_t *job)
{
	struct judge judge = {0};

	judge_tester(&judge, result);
	if (weir_result_count(job, "data_errors") > 0)
		return WEIR_VERDICT_FAIL;
	return is_unfinished(job) ? fail_unless_in_doubt(&judge) : WEIR_VERDICT_PASS;
}

static void judge_jobs(struct judge *judge)
{
	json_t *jobs = json_object_get(judge->result, "jobs");
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		const char *cause = weir_result_text(job, "error");

		if (weir_result_count(job, "data_errors") > 0)
			add_reason(judge, WEIR_VERDICT_FAIL, "job %s delivered wrong data", name);
		if (is_unfinished(job))
			add_reason(judge, fail_unless_in_doubt(judge), "job %s did not finish%s%s",
				   name, cause[0] != '\0' ? ": " : "", cause);
	}
}

/* An expectation with its bound worked out. */
struct test {
	const char *path;
	enum weir_comparison comparison;
	double bound;
	double tolerance;
};

/* `other` is the value at the expectation's other path, or NULL if it has none. */
static struct test make_test(const struct weir_expectation *expectation, const json_t *other)
{
	const double bound = expectation->value * (other != NULL ? weir_result_number(other) : 1);

	return (struct test){
		.path = expectation->path,
		.comparison = expectation->comparison,
		.bound = bound,
		.tolerance = expectation->tolerance *
			     (expectation->tolerance_is_share ? fabs(bound) : 1),
	};
}

/* A tolerance widens what counts as equal, and moves any other bound in the value's favour. */
static bool holds(const struct test *test, double value)
{
	const double least = test->bound - test->tolerance, most = test->bound + test->tolerance;

	switch (test->comparison) {
	case WEIR_EQUAL:
		return value >= least && value <= most;
	case WEIR_NOT_EQUAL:
		return value < least || value > most;
	case WEIR_LESS:
		return value < most;
	case WEIR_LESS_OR_EQUAL:
		return value <= most;
	case WEIR_GREATER:
		return value > least;
	case WEIR_GREATER_OR_EQUAL:
		return value >= least;
	}
	return false;
}

double weir_expectation_excess(const struct weir_expectation *expectation, const json_t *entry)
{
	const json_t *value = json_object_get(entry, "value");
	const json_t *other = json_object_get(entry, "other_value");

	if (value == NULL || json_is_null(value) || json_is_null(other))
		return NAN;

	const struct test test = make_test(expectation, other);
	const double number = weir_result_number(value), above = number - test.bound;
	const bool is_ceiling =
		test.comparison == WEIR_LESS || test.comparison == WEIR_LESS_OR_EQUAL;
	const bool is_exact = test.comparison == WEIR_EQUAL || test.comparison == WEIR_NOT_EQUAL;
	const double beyond = is_exact ? fabs(above) : is_ceiling ? above : -above;

	if (holds(&test, number) && (is_exact || test.bound == 0))
		return -INFINITY;
	if (test.comparison == WEIR_NOT_EQUAL)
		return 1;
	/* A tenth of a floor is as far off as ten times a ceiling. */
	if (!holds(&test, number) && test.bound > 0)
		return (beyond - test.tolerance) / CLAMP(number, test.bound / 1e4, test.bound);
	return (beyond - test.tolerance) / (test.bound != 0 ? fabs(test.bound) : 1);
}

/* Whether the value is too high, and any higher one would be too. */
static bool exceeds(const struct test *test, double value)
{
	return test->comparison != WEIR_NOT_EQUAL && test->comparison != WEIR_GREATER &&
	       value >= test->bound && !holds(test, value);
}

/* Whether every higher value would have the same outcome as this one. */
static bool is_settled(const struct test *test, double value)
{
	if (!holds(test, value))
		return exceeds(test, value);
	return holds(test, INFINITY) && (test->comparison != WEIR_NOT_EQUAL || value > test->bound);
}

/* Whether a test that does not hold would have failed without weir's shortfalls too. */
static bool fails_anyway(const struct judge *judge, const struct test *test, double value)
{
	const json_t *own = json_object_get(json_object_get(judge->result, "tester"), "drops");
	const enum weir_meaning meaning = weir_result_meaning(test->path);

	if (judge->doubts.audit || !exceeds(test, value) || g_str_has_prefix(test->path, "tester."))
		return false;
	/* A tester that is late or loses frames does not corrupt them. */
	if (meaning == WEIR_MEANS_CORRUPTION)
		return true;
	if (meaning != WEIR_MEANS_LOSS || judge->doubts.any_loss)
		return false;
	return !judge->doubts.own_drops ||
	       (json_is_number(own) && exceeds(test, value - json_number_value(own)));
}

/* Whether a test that does not hold might have, had weir not been late. */
static bool lateness_explains(const struct judge *judge, struct test test, double value)
{
	test.tolerance +=
		weir_lateness_allowance(judge->result, test.path, value, exceeds(&test, value));
	return holds(&test, value);
}

static const char *own_doing(enum weir_verdict verdict)
{
	return verdict == WEIR_VERDICT_INVALID ? ", which weir itself may have caused" : "";
}

/* A profile without `expect` has two default checks. This is the first. */
static void judge_unplanned_drops(struct judge *judge)
{
	const struct test none = {.path = "totals.unplanned_drops", .comparison = WEIR_EQUAL};
	const json_int_t drops =
		weir_result_count(json_object_get(judge->result, "totals"), "unplanned_drops");

	if (drops == 0)
		return;

	const enum weir_verdict verdict = fails_anyway(judge, &none, (double)drops)
						  ? WEIR_VERDICT_FAIL
						  : fail_unless_in_doubt(judge);

	add_reason(judge, verdict,
		   "lossless classes lost %lld frame%s that no event or impairment accounts for%s",
		   drops, drops == 1 ? "" : "s", own_doing(verdict));
}

/* The second default check. A storm has no `delivered_bytes`, and that of a replay without
 * receivers is null. */
static void judge_deliveries(struct judge *judge)
{
	json_t *jobs = json_object_get(judge->result, "jobs");
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		const json_t *bytes = json_object_get(job, "delivered_bytes");

		/* Frames without payload count, and so does what stays on a scale-up link. */
		if (!is_unfinished(job) && json_is_integer(bytes) &&
		    json_integer_value(bytes) == 0 && weir_result_count(job, "rx_frames") == 0 &&
		    weir_result_count(job, "local_bytes") == 0)
			add_reason(judge, fail_unless_in_doubt(judge), "job %s delivered nothing",
				   name);
	}
}

/* Why the outcome could be different had weir counted everything, or NULL. */
static const char *undercount(const struct judge *judge, const struct weir_expectation *expectation,
			      const struct test *test, double value)
{
	const char *cause = weir_undercount_cause(judge->result, expectation->path);

	if (cause != NULL && !is_settled(test, value))
		return cause;
	return expectation->other_path != NULL
		       ? weir_undercount_cause(judge->result, expectation->other_path)
		       : NULL;
}

/* `other` is the value at the expectation's other path, or NULL if it has none. */
static enum weir_verdict judge_number(struct judge *judge,
				      const struct weir_expectation *expectation,
				      const json_t *value, const json_t *other)
{
	const double number = weir_result_number(value);
	const struct test test = make_test(expectation, other);
	const char *cause = undercount(judge, expectation, &test, number);
	char text[WEIR_COMPARED_BYTES];

	if (cause == NULL && holds(&test, number))
		return WEIR_VERDICT_PASS;
	weir_result_format_compared(expectation->path, value, expectation->other_path, other, text);
	if (cause != NULL)
		return add_reason(judge, WEIR_VERDICT_INVALID,
				  "expected %s, and it is %s, but the count may be too low: %s",
				  expectation->text, text, cause);
	if (!judge->doubts.any && lateness_explains(judge, test, number))
		return add_reason(
			judge, WEIR_VERDICT_INVALID,
			"expected %s, but it is %s, and weir was late enough to explain that; %s",
			expectation->text, text,
			weir_lateness_advice(weir_result_text(
				json_object_get(judge->result, "tester"), "links")));

	/* A shortfall may also have moved a bound that was measured. */
	const enum weir_verdict verdict = other == NULL && fails_anyway(judge, &test, number)
						  ? WEIR_VERDICT_FAIL
						  : fail_unless_in_doubt(judge);

	return add_reason(judge, verdict, "expected %s, but it is %s%s", expectation->text, text,
			  own_doing(verdict));
}

static enum weir_verdict cannot_test(struct judge *judge,
				     const struct weir_expectation *expectation, int status,
				     struct weir_error *cause)
{
	weir_error_prefix(cause, "expect \"%s\"", expectation->text);
	if (judge->status == 0) {
		judge->status = status;
		*judge->err = *cause;
	}
	return add_reason(judge, WEIR_VERDICT_ERROR, "%s", cause->text);
}

/* Why a --dut gave no figure at `path`, if that is the device's doing. Otherwise NULL. */
static const char *device_doubt(const json_t *result, const char *path)
{
	const char *name = g_str_has_prefix(path, "dut.") ? path + strlen("dut.") : "";
	const json_t *figures =
		json_object_getn(json_object_get(result, "dut"), name, strcspn(name, "."));
	const json_t *hook;
	size_t index;

	if (weir_result_is_device(figures))
		return json_string_value(json_array_get(json_object_get(figures, "doubts"), 0));
	json_array_foreach(json_object_get(result, "hooks"), index, hook) {
		if (json_is_null(figures) && strcmp(weir_result_text(hook, "kind"), "dut") == 0 &&
		    weir_verdict_of(hook) != WEIR_VERDICT_PASS)
			return "a device could not be read";
	}
	return NULL;
}

/* Judges an expectation of a null. An unfinished job or an interruption has its reason already. */
static enum weir_verdict judge_null(struct judge *judge, const struct weir_expectation *expectation,
				    const char *path)
{
	const json_t *jobs = json_object_get(judge->result, "jobs");
	const char *job = g_str_has_prefix(path, "jobs.") ? path + strlen("jobs.") : NULL;
	const char *doubt = device_doubt(judge->result, path);
	struct weir_error cause;

	if (judge->doubts.interrupted)
		return WEIR_VERDICT_INVALID;
	if (doubt != NULL)
		return add_reason(judge, WEIR_VERDICT_INVALID, "expect \"%s\": %s",
				  expectation->text, doubt);
	if (job != NULL && is_unfinished(json_object_getn(jobs, job, strcspn(job, "."))))
		return fail_unless_in_doubt(judge);
	weir_error_set(&cause, "%s is null: this run could not observe it", path);
	return cannot_test(judge, expectation, -ENODATA, &cause);
}

/* As weir_result_find(), but *value is NULL after a failure, and for a path that is NULL. */
static int find(const json_t *result, const char *path, const json_t **value,
		struct weir_error *err)
{
	const int status = path != NULL ? weir_result_find(result, path, value, err) : 0;

	if (path == NULL || status < 0)
		*value = NULL;
	return status;
}

static void judge_expectation(struct judge *judge, const struct weir_expectation *expectation)
{
	const json_t *value, *other = NULL;
	struct weir_error cause;
	enum weir_verdict verdict;
	const int status = find(judge->result, expectation->path, &value, &cause)
				   ?: find(judge->result, expectation->other_path, &other, &cause);

	if (status < 0)
		verdict = cannot_test(judge, expectation, status, &cause);
	else if (json_is_null(value))
		verdict = judge_null(judge, expectation, expectation->path);
	else if (json_is_null(other))
		verdict = judge_null(judge, expectation, expectation->other_path);
	else
		verdict = judge_number(judge, expectation, value, other);

	json_t *entry = json_pack(
		"{s:s, s:s, s:o?, s:s*, s:o*, s:s}", "expect", expectation->text, "path",
		expectation->path, "value", json_deep_copy(value), "other_path",
		expectation->other_path, "other_value",
		expectation->other_path != NULL ? json_deep_copy(other) ?: json_null() : NULL,
		"verdict", weir_verdict_names[verdict]);

	json_array_append_new(judge->expectations, entry);
}

int weir_result_judge(json_t *result, const struct weir_profile *profile, struct weir_error *err)
{
	struct judge judge = {
		.result = result,
		.expectations = json_array(),
		.reasons = json_array(),
		.err = err,
	};

	/* The doubts come first, because they decide what a failure amounts to. */
	judge_tester(&judge, result);
	judge_jobs(&judge);
	if (!profile->has_expect) {
		judge_unplanned_drops(&judge);
		judge_deliveries(&judge);
	}
	for (uint32_t i = 0; i < profile->expectation_count; i++)
		judge_expectation(&judge, &profile->expectations[i]);
	weir_put(result, "expectations", judge.expectations);
	weir_put(result, "reasons", judge.reasons);

	/* A failure that weir did not cause makes the verdict fail, even if the run was also
	 * invalid. */
	enum weir_verdict verdict =
		judge.found[WEIR_VERDICT_FAIL] ? WEIR_VERDICT_FAIL : WEIR_VERDICT_PASS;

	if (judge.status < 0 || (verdict == WEIR_VERDICT_PASS && judge.found[WEIR_VERDICT_INVALID]))
		verdict = WEIR_VERDICT_INVALID;
	weir_put(result, "verdict", json_string(weir_verdict_names[verdict]));
	return judge.status ?: (int)verdict;
}

/* `path` may be NULL. Hooks fill `dut` only after the traffic. */
static int check_path(const json_t *result, const char *path, struct weir_error *err)
{
	const json_t *value;

	return path != NULL && !g_str_has_prefix(path, "dut.")
		       ? weir_result_find(result, path, &value, err)
		       : 0;
}

int weir_result_check_paths(const json_t *result, const struct weir_profile *profile,
			    struct weir_error *err)
{
	for (uint32_t i = 0; i < profile->expectation_count; i++) {
		const struct weir_expectation *expectation = &profile->expectations[i];
		const int status = check_path(result, expectation->path, err)
					   ?: check_path(result, expectation->other_path, err);

		if (status < 0) {
			weir_error_prefix(err, "%s: expect \"%s\"",
					  weir_expectation_source(profile, expectation),
					  expectation->text);
			return status;
		}
	}
	return 0;
}
