/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/judge.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "result/lateness.h"
#include "result/undercount.h"
#include "result/value.h"

/* What one job, expectation or shortfall amounts to. The gravest decides the run. */
enum finding {
	FOUND_PASS,
	FOUND_INVALID,
	FOUND_FAIL,
	FOUND_ERROR,
};

static const char *const finding_names[] = {"pass", "invalid", "fail", "error"};

/* How weir itself fell short. */
struct doubts {
	bool any;
	bool interrupted;
	bool own_drops; /* which explain as many lost frames as there were of them */
	bool any_loss; /* something that could explain any loss at all, such as a lapsed pause */
	bool audit; /* no count can be trusted */
};

struct judge {
	json_t *result;
	json_t *expectations;
	json_t *reasons;
	struct doubts doubts;
	enum finding gravest;
	int status; /* of the first error, which `err` describes */
	struct weir_error *err;
};

static void keep_error(struct judge *judge, int status, const struct weir_error *cause)
{
	if (judge->status == 0) {
		judge->status = status;
		*judge->err = *cause;
	}
	judge->gravest = FOUND_ERROR;
}

/* Takes what a function of jansson returned. */
static void check_stored(struct judge *judge, int status)
{
	struct weir_error cause;

	if (status != 0)
		keep_error(judge, WEIR_NO_MEMORY(&cause), &cause);
}

__attribute__((format(printf, 3, 4))) static void
add_reason(struct judge *judge, enum finding finding, const char *format, ...)
{
	va_list args;

	if (finding > judge->gravest)
		judge->gravest = finding;
	va_start(args, format);
	check_stored(judge, json_array_append_new(judge->reasons, json_vsprintf(format, args)));
	va_end(args);
}

static void judge_shortfalls(struct judge *judge)
{
	json_t *shortfalls =
		json_object_get(json_object_get(judge->result, "tester"), "shortfalls");
	json_t *shortfall;
	size_t index;

	json_array_foreach(shortfalls, index, shortfall) {
		const char *kind = weir_result_text(shortfall, "kind");

		judge->doubts.any = true;
		if (strcmp(kind, "interrupted") == 0)
			judge->doubts.interrupted = true;
		else if (strcmp(kind, "drops") == 0)
			judge->doubts.own_drops = true;
		else if (strcmp(kind, "load") != 0)
			judge->doubts.any_loss = true;
		add_reason(judge, FOUND_INVALID, "%s", weir_result_text(shortfall, "text"));
	}
}

static void judge_audit(struct judge *judge)
{
	json_t *audit = json_object_get(judge->result, "audit");
	const char *name;
	json_t *balanced;

	json_object_foreach(audit, name, balanced) {
		if (!json_is_false(balanced))
			continue;
		judge->doubts.any = judge->doubts.audit = true;
		add_reason(judge, FOUND_INVALID,
			   "the audit of %s did not balance, which is a fault in weir", name);
	}
}

static bool is_unfinished(const json_t *job)
{
	return job != NULL && !json_is_true(json_object_get(job, "finished"));
}

/* What a failure amounts to, if any shortfall could explain it. */
static enum finding fail_unless_in_doubt(const struct judge *judge)
{
	return judge->doubts.any ? FOUND_INVALID : FOUND_FAIL;
}

static void judge_jobs(struct judge *judge)
{
	json_t *jobs = json_object_get(judge->result, "jobs");
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		const char *cause = weir_result_text(job, "error");

		if (json_integer_value(json_object_get(job, "data_errors")) > 0)
			add_reason(judge, FOUND_FAIL, "job %s delivered wrong data", name);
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

/* The rest of `path` after `prefix`, or NULL. */
static const char *under(const char *path, const char *prefix)
{
	return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

static bool has_key(const char *path, const char *key)
{
	const char *dot = strrchr(path, '.');

	return dot != NULL && strcmp(dot + 1, key) == 0;
}

static bool counts_loss(const char *path)
{
	return under(path, "tester.") == NULL &&
	       (has_key(path, "drops") || has_key(path, "lossless_drops") ||
		has_key(path, "unplanned_drops") || has_key(path, "lost_frames") ||
		strstr(path, ".drop_reasons.") != NULL);
}

/* Whether a test that does not hold would have failed without weir's shortfalls too. */
static bool fails_anyway(const struct judge *judge, const struct test *test, double value)
{
	const json_t *own = json_object_get(json_object_get(judge->result, "tester"), "drops");

	if (judge->doubts.audit || !exceeds(test, value))
		return false;
	/* A tester that is late or loses frames does not corrupt them. */
	if (has_key(test->path, "icrc_errors"))
		return true;
	if (!counts_loss(test->path) || judge->doubts.any_loss)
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

static const char *own_doing(enum finding finding)
{
	return finding == FOUND_INVALID ? ", which may be weir's own doing" : "";
}

/* The first check of a profile without `expect`. */
static void judge_unplanned_drops(struct judge *judge)
{
	const struct test none = {.path = "totals.unplanned_drops", .comparison = WEIR_EQUAL};
	const json_int_t drops =
		weir_result_count(json_object_get(judge->result, "totals"), "unplanned_drops");

	if (drops == 0)
		return;

	const enum finding finding = fails_anyway(judge, &none, (double)drops)
					     ? FOUND_FAIL
					     : fail_unless_in_doubt(judge);

	add_reason(judge, finding,
		   "lossless classes lost %lld frame%s that no event or impairment accounts for%s",
		   drops, drops == 1 ? "" : "s", own_doing(finding));
}

/* The second. A storm has no `delivered_bytes`, and that of a replay without receivers is null. */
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
static enum finding judge_number(struct judge *judge, const struct weir_expectation *expectation,
				 const json_t *value, const json_t *other)
{
	const double number = weir_result_number(value);
	const double bound = expectation->value * (other != NULL ? weir_result_number(other) : 1);
	const struct test test = {
		.path = expectation->path,
		.comparison = expectation->comparison,
		.bound = bound,
		.tolerance = expectation->tolerance *
			     (expectation->tolerance_is_share ? fabs(bound) : 1),
	};
	const char *cause = undercount(judge, expectation, &test, number);
	char text[WEIR_COMPARED_BYTES];

	if (cause == NULL && holds(&test, number))
		return FOUND_PASS;
	weir_result_format_compared(expectation->path, value, expectation->other_path, other, text);
	if (cause != NULL) {
		add_reason(judge, FOUND_INVALID,
			   "expected %s, and it is %s, but the count may be too low: %s",
			   expectation->text, text, cause);
		return FOUND_INVALID;
	}

	if (!judge->doubts.any && lateness_explains(judge, test, number)) {
		add_reason(
			judge, FOUND_INVALID,
			"expected %s, but it is %s, and weir was late enough to explain that; %s",
			expectation->text, text,
			weir_lateness_advice(weir_result_text(
				json_object_get(judge->result, "tester"), "links")));
		return FOUND_INVALID;
	}

	/* A shortfall may also have moved a bound that was measured. */
	const enum finding finding = other == NULL && fails_anyway(judge, &test, number)
					     ? FOUND_FAIL
					     : fail_unless_in_doubt(judge);

	add_reason(judge, finding, "expected %s, but it is %s%s", expectation->text, text,
		   own_doing(finding));
	return finding;
}

static enum finding cannot_test(struct judge *judge, const struct weir_expectation *expectation,
				int status, struct weir_error *cause)
{
	weir_error_prefix(cause, "expect \"%s\"", expectation->text);
	keep_error(judge, status, cause);
	add_reason(judge, FOUND_ERROR, "%s", cause->text);
	return FOUND_ERROR;
}

/* Where the job or the interruption is the cause, it already has its reason. */
static enum finding judge_null(struct judge *judge, const struct weir_expectation *expectation,
			       const char *path)
{
	const json_t *jobs = json_object_get(judge->result, "jobs");
	const char *job = under(path, "jobs.");
	struct weir_error cause;

	if (judge->doubts.interrupted)
		return FOUND_INVALID;
	if (job != NULL && is_unfinished(json_object_getn(jobs, job, strcspn(job, "."))))
		return fail_unless_in_doubt(judge);
	weir_error_set(&cause, "%s is null: this run could not observe it", path);
	return cannot_test(judge, expectation, -ENODATA, &cause);
}

static json_t *copy_or_null(const json_t *value)
{
	return value != NULL ? json_deep_copy(value) : json_null();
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
	enum finding finding;
	const int status = find(judge->result, expectation->path, &value, &cause)
				   ?: find(judge->result, expectation->other_path, &other, &cause);

	if (status < 0)
		finding = cannot_test(judge, expectation, status, &cause);
	else if (json_is_null(value))
		finding = judge_null(judge, expectation, expectation->path);
	else if (json_is_null(other))
		finding = judge_null(judge, expectation, expectation->other_path);
	else
		finding = judge_number(judge, expectation, value, other);

	json_t *entry = json_pack("{s:s, s:s, s:o, s:s*, s:o*, s:s}", "expect", expectation->text,
				  "path", expectation->path, "value", copy_or_null(value),
				  "other_path", expectation->other_path, "other_value",
				  expectation->other_path != NULL ? copy_or_null(other) : NULL,
				  "verdict", finding_names[finding]);

	check_stored(judge, json_array_append_new(judge->expectations, entry));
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
	judge_shortfalls(&judge);
	judge_audit(&judge);
	judge_jobs(&judge);
	if (!profile->has_expect) {
		judge_unplanned_drops(&judge);
		judge_deliveries(&judge);
	}
	for (uint32_t i = 0; i < profile->expectation_count; i++)
		judge_expectation(&judge, &profile->expectations[i]);
	check_stored(&judge, json_object_set_new(result, "expectations", judge.expectations));
	check_stored(&judge, json_object_set_new(result, "reasons", judge.reasons));

	enum finding verdict = judge.gravest == FOUND_ERROR ? FOUND_INVALID : judge.gravest;

	check_stored(&judge,
		     json_object_set_new(result, "verdict", json_string(finding_names[verdict])));
	if (judge.status < 0)
		return judge.status;
	if (verdict == FOUND_PASS)
		return WEIR_VERDICT_PASS;
	return verdict == FOUND_FAIL ? WEIR_VERDICT_FAIL : WEIR_VERDICT_INVALID;
}

/* `path` may be NULL. Hooks fill `dut` only after the traffic. */
static int check_path(const json_t *result, const char *path, struct weir_error *err)
{
	const json_t *value;

	return path != NULL && under(path, "dut.") == NULL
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
