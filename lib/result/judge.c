/* SPDX-License-Identifier: BSD-3-Clause */
#include "result/judge.h"

#include <stdarg.h>
#include <string.h>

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

static bool holds(const struct weir_expectation *expectation, double value)
{
	switch (expectation->comparison) {
	case WEIR_EQUAL:
		return value == expectation->value;
	case WEIR_NOT_EQUAL:
		return value != expectation->value;
	case WEIR_LESS:
		return value < expectation->value;
	case WEIR_LESS_OR_EQUAL:
		return value <= expectation->value;
	case WEIR_GREATER:
		return value > expectation->value;
	case WEIR_GREATER_OR_EQUAL:
		return value >= expectation->value;
	}
	return false;
}

/* Whether the value is too high, and any higher one would be too. */
static bool exceeds(const struct weir_expectation *expectation, double value)
{
	return expectation->comparison != WEIR_NOT_EQUAL &&
	       expectation->comparison != WEIR_GREATER && value >= expectation->value &&
	       !holds(expectation, value);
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
		has_key(path, "lost_frames") || strstr(path, ".drop_reasons.") != NULL);
}

/* Whether an expectation that does not hold would have failed without weir's shortfalls too. */
static bool fails_anyway(const struct judge *judge, const struct weir_expectation *expectation,
			 double value)
{
	const json_t *own = json_object_get(json_object_get(judge->result, "tester"), "drops");

	if (judge->doubts.audit || !exceeds(expectation, value))
		return false;
	/* A tester that is late or loses frames does not corrupt them. */
	if (has_key(expectation->path, "icrc_errors"))
		return true;
	if (!counts_loss(expectation->path) || judge->doubts.any_loss)
		return false;
	return !judge->doubts.own_drops ||
	       (json_is_number(own) && exceeds(expectation, value - json_number_value(own)));
}

static enum finding judge_number(struct judge *judge, const struct weir_expectation *expectation,
				 const json_t *value)
{
	double number = weir_result_number(value);
	char text[WEIR_QUANTITY_BYTES];

	if (holds(expectation, number))
		return FOUND_PASS;

	enum finding finding =
		fails_anyway(judge, expectation, number) ? FOUND_FAIL : fail_unless_in_doubt(judge);

	add_reason(judge, finding, "expected %s, but it is %s%s", expectation->text,
		   weir_result_format_exact(expectation->path, value, text),
		   finding == FOUND_INVALID ? ", which may be weir's own doing" : "");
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
static enum finding judge_null(struct judge *judge, const struct weir_expectation *expectation)
{
	const json_t *jobs = json_object_get(judge->result, "jobs");
	const char *job = under(expectation->path, "jobs.");
	struct weir_error cause;

	if (judge->doubts.interrupted)
		return FOUND_INVALID;
	if (job != NULL && is_unfinished(json_object_getn(jobs, job, strcspn(job, "."))))
		return fail_unless_in_doubt(judge);
	weir_error_set(&cause, "%s is null: this run could not observe it", expectation->path);
	return cannot_test(judge, expectation, -ENODATA, &cause);
}

static void judge_expectation(struct judge *judge, const struct weir_expectation *expectation)
{
	struct weir_error cause;
	const json_t *value;
	enum finding finding;
	int status = weir_result_find(judge->result, expectation->path, &value, &cause);

	if (status < 0)
		finding = cannot_test(judge, expectation, status, &cause);
	else if (json_is_null(value))
		finding = judge_null(judge, expectation);
	else
		finding = judge_number(judge, expectation, value);

	json_t *entry = json_pack("{s:s, s:s, s:o, s:s}", "expect", expectation->text, "path",
				  expectation->path, "value",
				  status < 0 ? json_null() : json_deep_copy(value), "verdict",
				  finding_names[finding]);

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

int weir_result_check_paths(const json_t *result, const struct weir_profile *profile,
			    struct weir_error *err)
{
	for (uint32_t i = 0; i < profile->expectation_count; i++) {
		const struct weir_expectation *expectation = &profile->expectations[i];
		const json_t *value;
		int status = weir_result_find(result, expectation->path, &value, err);

		/* Hooks fill `dut` after the traffic. */
		if (status < 0 && under(expectation->path, "dut.") == NULL) {
			weir_error_prefix(err, "%s: expect \"%s\"",
					  weir_expectation_source(profile, expectation),
					  expectation->text);
			return status;
		}
	}
	return 0;
}
