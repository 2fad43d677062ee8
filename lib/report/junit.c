/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/junit.h"

#include <stdio.h>

#include "base/macros.h"
#include "result/findings.h"
#include "result/judge.h"
#include "result/value.h"
#include "text/escape.h"
#include "text/name_list.h"

struct test_case {
	const char *kind; /* what follows "weir." in its class name */
	const char *name;
	enum weir_verdict verdict;
	json_t *reasons; /* an array of sentences, one sentence, or NULL */
	json_t *figures; /* an object whose values are listed as the case's output, or NULL */
	double wall_s;
};

/* The counts head the document, so the cases are gone through twice. */
struct suite {
	FILE *out; /* NULL while counting */
	unsigned int cases;
	unsigned int counts[WEIR_VERDICTS];
};

static void put_value(const char *key, const json_t *value, FILE *out)
{
	char text[WEIR_QUANTITY_BYTES];

	weir_put_markup_text(json_string_value(value) ?: weir_result_format_exact(key, value, text),
			     out);
}

/* `group` is the key of `figures` in the object above, or NULL at the top. */
static void put_figures(const char *group, json_t *figures, FILE *out)
{
	const char *key;
	json_t *value;

	json_object_foreach(figures, key, value) {
		if (json_is_object(value) || json_is_array(value) || json_is_null(value))
			continue;
		if (group != NULL) {
			weir_put_markup_text(group, out);
			fputc('.', out);
		}
		weir_put_markup_text(key, out);
		fputs(" = ", out);
		put_value(key, value, out);
		fputc('\n', out);
	}
}

/* The lists of ports that a qualification's test has. */
static void put_ports(const json_t *test, FILE *out)
{
	static const char *const keys[] = {"ports", "failed_ports", "skipped_ports"};

	for (size_t i = 0; i < WEIR_DIM(keys); i++) {
		const json_t *ports = json_object_get(test, keys[i]);

		if (!json_is_string(json_array_get(ports, 0)))
			continue;
		fprintf(out, "%s = ", keys[i]);
		weir_names_write(ports, weir_put_markup_text, out);
		fputc('\n', out);
	}
}

static void put_output(json_t *figures, FILE *out)
{
	const char *group;
	json_t *inner;

	fputs("      <system-out>", out);
	put_ports(figures, out);
	put_figures(NULL, figures, out);
	json_object_foreach(figures, group, inner)
		put_figures(group, inner, out);
	fputs("</system-out>\n", out);
}

static void put_trouble(const char *element, const struct test_case *test, FILE *out)
{
	const json_t *first = json_array_get(test->reasons, 0) ?: test->reasons;
	const json_t *reason;
	size_t index;

	fprintf(out, "      <%s message=\"", element);
	weir_put_markup_text(json_string_value(first) ?: weir_verdict_names[test->verdict], out);
	fputs("\">", out);
	weir_put_markup_text(json_string_value(test->reasons) ?: "", out);
	json_array_foreach(test->reasons, index, reason) {
		weir_put_markup_text(json_string_value(reason) ?: "", out);
		fputc('\n', out);
	}
	fprintf(out, "</%s>\n", element);
}

static void add_case(struct suite *suite, const struct test_case *test)
{
	/* An invalid run says nothing against the device, so it is an error and not a failure. */
	static const char *const elements[] = {[WEIR_VERDICT_FAIL] = "failure",
					       [WEIR_VERDICT_INVALID] = "error",
					       [WEIR_VERDICT_SKIP] = "skipped",
					       [WEIR_VERDICT_ERROR] = "error"};
	FILE *out = suite->out;

	if (out == NULL) {
		suite->cases++;
		suite->counts[test->verdict]++;
		return;
	}
	fprintf(out, "    <testcase classname=\"weir.%s\" name=\"", test->kind);
	weir_put_markup_text(test->name, out);
	fprintf(out, "\" time=\"%.3f\">\n", test->wall_s);
	if (test->verdict != WEIR_VERDICT_PASS)
		put_trouble(elements[test->verdict], test, out);
	if (test->figures != NULL)
		put_output(test->figures, out);
	fputs("    </testcase>\n", out);
}

/* For a part of a result that has a verdict of its own. */
static void add_judged(struct suite *suite, const char *kind, const char *name, json_t *part)
{
	const struct test_case test = {
		.kind = kind,
		.name = name,
		.verdict = weir_verdict_of(part),
		.reasons = json_object_get(part, "reasons") ?: json_object_get(part, "reason"),
		.figures = part,
		.wall_s = weir_result_real(part, "wall_s"),
	};

	add_case(suite, &test);
}

static void add_list(struct suite *suite, const char *kind, const char *name_key, json_t *list)
{
	json_t *part;
	size_t index;

	json_array_foreach(list, index, part)
		add_judged(suite, kind, weir_result_text(part, name_key), part);
}

static void add_cases(struct suite *suite, json_t *result)
{
	/* A run can be invalid though each of its parts passed, so it is a case itself. */
	const struct test_case whole = {
		.kind = "run",
		.name = "verdict",
		.verdict = weir_verdict_of(result),
		.reasons = json_object_get(result, "reasons"),
		.figures = json_object_get(result, "totals") ?: json_object_get(result, "capture"),
	};
	const char *name;
	json_t *job, *test;

	add_case(suite, &whole);
	json_object_foreach(json_object_get(result, "jobs"), name, job)
		add_case(suite, &(struct test_case){"job", name, weir_job_verdict(result, job),
						    json_object_get(job, "error"), .figures = job});
	add_list(suite, "expect", "expect", json_object_get(result, "expectations"));
	json_object_foreach(json_object_get(result, "tests"), name, test)
		add_judged(suite, "qualify", name, test);
	add_list(suite, "hook", "name", json_object_get(result, "hooks"));
	add_list(suite, "sweep", "name",
		 json_object_get(json_object_get(result, "sweep"), "points"));
	add_list(suite, "compare", "path",
		 json_object_get(json_object_get(result, "comparison"), "metrics"));
}

static void put_property(const char *prefix, const char *key, const json_t *value, FILE *out)
{
	if (value == NULL)
		return;
	fprintf(out, "      <property name=\"%s", prefix);
	weir_put_markup_text(key, out);
	fputs("\" value=\"", out);
	put_value(key, value, out);
	fputs("\"/>\n", out);
}

static void put_properties(json_t *result, FILE *out)
{
	static const char *const keys[] = {"version", "seed", "clock", "slowdown"};
	const char *key;
	json_t *value;

	fputs("    <properties>\n", out);
	for (size_t i = 0; i < WEIR_DIM(keys); i++)
		put_property("", keys[i], json_object_get(result, keys[i]), out);
	json_object_foreach(json_object_get(result, "labels"), key, value)
		put_property("label.", key, value, out);
	json_object_foreach(json_object_get(result, "faults"), key, value)
		put_property("fault.", key, value, out);
	fputs("    </properties>\n", out);
}

static void put_findings(json_t *result, FILE *out)
{
	json_auto_t *findings = weir_findings(result);
	const json_t *finding;
	size_t index;

	fputs("    <system-out>", out);
	json_array_foreach(findings, index, finding) {
		fprintf(out, "%s: ", weir_result_text(finding, "topic"));
		weir_put_markup_text(weir_result_text(finding, "text"), out);
		fputc('\n', out);
	}
	fputs("</system-out>\n", out);
}

void weir_result_junit(json_t *result, FILE *out)
{
	struct suite suite = {0};

	add_cases(&suite, result);
	suite.out = out;
	fprintf(out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
		"  <testsuite name=\"weir\" tests=\"%u\" failures=\"%u\" errors=\"%u\" "
		"skipped=\"%u\" time=\"%.3f\">\n",
		suite.cases, suite.counts[WEIR_VERDICT_FAIL],
		suite.counts[WEIR_VERDICT_INVALID] + suite.counts[WEIR_VERDICT_ERROR],
		suite.counts[WEIR_VERDICT_SKIP], weir_result_real(result, "wall_s"));
	put_properties(result, out);
	add_cases(&suite, result);
	put_findings(result, out);
	fputs("  </testsuite>\n</testsuites>", out);
}
