/* SPDX-License-Identifier: BSD-3-Clause */
/* The top of a report: its verdict, and in sentences what was run and what was found. */
#include <glib.h>

#include "report/html/html_parts.h"
#include "result/findings.h"
#include "result/verdict.h"
#include "text/escape.h"

/* A longer list is folded, so that it does not push the rest off the screen. */
#define OPEN_REASONS 8
#define OPEN_FINDINGS 14
#define NAMED_JOBS 4

struct kind {
	const char *key; /* that only such a result has */
	const char *title;
	void (*tell)(const json_t *result, FILE *out); /* what was run */
};

static const char *text_at(const json_t *array, size_t index)
{
	return json_string_value(json_array_get(array, index)) ?: "";
}

/* The file that was the command's first or second operand. Empty if that is not known. */
static const char *file_of(const json_t *result, unsigned int operand)
{
	const json_t *page = json_object_get(result, "page");

	return json_string_value(json_object_get(page, operand == 0 ? "lab" : "profile"))
		       ?: text_at(json_object_get(page, "operands"), operand);
}

static void put_code(const char *before, const char *text, FILE *out)
{
	if (text[0] == '\0')
		return;
	fputs(before, out);
	weir_html_element("code", text, out);
}

void weir_html_file(const char *before, const char *path, FILE *out)
{
	if (path[0] == '\0')
		return;

	g_autofree char *name = g_path_get_basename(path);

	fprintf(out, "%s<code title=\"", before);
	weir_put_markup_text(path, out);
	fputs("\">", out);
	weir_put_markup_text(name, out);
	fputs("</code>", out);
}

static void put_count(size_t count, const char *one, const char *many, FILE *out)
{
	weir_html_number("", (double)count, out);
	fprintf(out, " %s", count == 1 ? one : many);
}

static void tell_nodes(json_t *nodes, FILE *out)
{
	size_t switches = 0;
	const char *name;
	json_t *node;

	json_object_foreach(nodes, name, node)
		switches += strcmp(weir_result_text(node, "kind"), "switch") == 0;
	if (json_object_size(nodes) > switches)
		put_count(json_object_size(nodes) - switches, "host", "hosts", out);
	if (json_object_size(nodes) > switches && switches > 0)
		fputs(" and ", out);
	if (switches > 0)
		put_count(switches, "switch", "switches", out);
}

static void tell_jobs(json_t *jobs, FILE *out)
{
	const size_t count = json_object_size(jobs);
	size_t told = 0;
	const char *name;
	json_t *job;

	json_object_foreach(jobs, name, job) {
		if (told == NAMED_JOBS)
			break;
		fputs(told == 0		  ? (count == 1 ? " The job was " : " The jobs were ")
		      : told + 1 == count ? " and "
					  : ", ",
		      out);
		weir_html_element("b", name, out);
		if (strcmp(name, weir_result_text(job, "pattern")) != 0) {
			fputs(" (", out);
			weir_html_member(job, "pattern", out);
			fputc(')', out);
		}
		told++;
	}
	if (count > told)
		fprintf(out, " and %zu more", count - told);
	fputs(count > 0 ? "." : "", out);
}

/* Counts the verdicts of an array's items or an object's members. */
static void tell_verdicts(json_t *parts, const char *one, const char *many, FILE *out)
{
	static const char *const words[WEIR_VERDICTS] = {[WEIR_VERDICT_PASS] = "passed",
							 [WEIR_VERDICT_FAIL] = "failed",
							 [WEIR_VERDICT_INVALID] = "invalid",
							 [WEIR_VERDICT_SKIP] = "skipped",
							 [WEIR_VERDICT_ERROR] = "not tested"};
	const size_t all = json_array_size(parts) + json_object_size(parts);
	size_t counts[WEIR_VERDICTS] = {0}, index;
	const char *name;
	json_t *part;

	if (all == 0)
		return;
	json_array_foreach(parts, index, part)
		counts[weir_verdict_of(part)]++;
	json_object_foreach(parts, name, part)
		counts[weir_verdict_of(part)]++;
	fputs(" Of ", out);
	put_count(all, one, many, out);
	for (unsigned int i = 0; i < WEIR_VERDICTS; i++) {
		if (counts[i] > 0)
			fprintf(out, ", %zu %s", counts[i], words[i]);
	}
	fputc('.', out);
}

static void tell_run(const json_t *result, FILE *out)
{
	if (json_object_size(json_object_get(result, "nodes")) == 0)
		return;
	fputs(json_object_get(result, "audit") != NULL ? "weir simulated " : "weir ran ", out);
	tell_nodes(json_object_get(result, "nodes"), out);
	weir_html_file(" of the lab ", file_of(result, 0), out);
	weir_html_file(", with the profile ", file_of(result, 1), out);
	fputc('.', out);
	tell_jobs(json_object_get(result, "jobs"), out);
	tell_verdicts(json_object_get(result, "expectations"), "expectation", "expectations", out);
}

static void tell_sweep(const json_t *result, FILE *out)
{
	const json_t *paths = weir_column_value(result, "sweep.paths");

	fputs("weir swept", out);
	for (size_t i = 0; i < json_array_size(paths); i++)
		put_code(i == 0 ? " " : " and ", text_at(paths, i), out);
	weir_html_file(" on the lab ", file_of(result, 0), out);
	weir_html_file(", with the profile ", file_of(result, 1), out);
	fputc('.', out);
	tell_verdicts(weir_column_value(result, "sweep.points"), "point", "points", out);
}

static void tell_qualification(const json_t *result, FILE *out)
{
	fputs(strcmp(weir_result_text(result, "clock"), "virtual") == 0
		      ? "weir tested a model of the device"
		      : "weir tested the device through its ports",
	      out);
	weir_html_file(", and compared it with the lab ", file_of(result, 0), out);
	fputc('.', out);
	tell_verdicts(json_object_get(result, "tests"), "test", "tests", out);
}

static void tell_learning(const json_t *result, FILE *out)
{
	weir_html_file("weir measured the switch that is wired as in ", file_of(result, 0), out);
	weir_html_file(", and wrote its twin to ",
		       weir_result_text(json_object_get(result, "learned"), "file"), out);
	fputc('.', out);
	tell_verdicts(json_object_get(result, "tests"), "step", "steps", out);
}

static void tell_tuning(const json_t *result, FILE *out)
{
	const json_t *profiles = weir_column_value(result, "tuning.profiles");

	fputs("weir tuned ", out);
	put_count(json_array_size(weir_column_value(result, "tuning.keys")), "key", "keys", out);
	weir_html_file(" on the lab ", file_of(result, 0), out);
	for (size_t i = 0; i < json_array_size(profiles); i++)
		weir_html_file(i == 0 ? ", for " : " and ", text_at(profiles, i), out);
	fputc('.', out);
}

static void tell_comparison(const json_t *result, FILE *out)
{
	const json_t *body = json_object_get(result, "comparison");
	const json_t *baselines = json_object_get(body, "baselines");

	fputs("weir compared", out);
	put_code(" ", weir_result_text(body, "result"), out);
	put_code(" with ", text_at(baselines, 0), out);
	if (json_array_size(baselines) > 1) {
		fputs(" and ", out);
		put_count(json_array_size(baselines) - 1, "more baseline", "more baselines", out);
	}
	fputc('.', out);
	tell_verdicts(json_object_get(body, "metrics"), "metric", "metrics", out);
}

static void tell_analysis(const json_t *result, FILE *out)
{
	fputs("weir analysed the capture", out);
	weir_html_file(" ", file_of(result, 0), out);
	fputc('.', out);
}

static void tell_probe(const json_t *result, FILE *out)
{
	fputs("weir probed this machine and its NICs", out);
	weir_html_file(", for the lab ", file_of(result, 0), out);
	fputc('.', out);
}

static const struct kind *kind_of(const json_t *result)
{
	static const struct kind kinds[] = {
		{"comparison", "comparison", tell_comparison},
		{"sweep", "sweep", tell_sweep},
		{"tuning", "tuning", tell_tuning},
		{"learned", "learning", tell_learning},
		{"tests", "qualification", tell_qualification},
		{"capture", "capture analysis", tell_analysis},
		{"probe", "probe", tell_probe},
		{"survey", "probe", tell_probe},
		{"audit", "simulation", tell_run},
		{NULL, "live run", tell_run},
	};
	const struct kind *kind = kinds;

	while (kind->key != NULL && json_object_get(result, kind->key) == NULL)
		kind++;
	return kind;
}

char *weir_html_title(const json_t *result)
{
	const bool is_suite = json_object_get(result, "tests") != NULL;
	const char *path = file_of(result, is_suite || file_of(result, 1)[0] == '\0' ? 0 : 1);
	g_autofree char *name = path[0] != '\0' ? g_path_get_basename(path) : NULL;

	return g_strdup_printf("%s: weir %s%s%s", weir_result_text(result, "verdict"),
			       kind_of(result)->title, name != NULL ? " of " : "", name ?: "");
}

static void put_fact(const char *before, const json_t *result, const char *key, const char *after,
		     FILE *out)
{
	if (weir_column_value(result, key) == NULL)
		return;
	fprintf(out, "<li>%s", before);
	weir_html_member(result, key, out);
	fprintf(out, "%s</li>", after);
}

void weir_html_circumstances(const json_t *result, FILE *out)
{
	const char *clock = weir_result_text(result, "clock");

	if (strcmp(clock, "virtual") == 0)
		fputs("<li><b>Virtual time</b>: simulated</li>", out);
	else if (strcmp(clock, "wall") == 0)
		fputs("<li><b>Wall clock</b>: live, in real time</li>", out);
	else if (strcmp(clock, "slowed") == 0)
		put_fact("<b>Slowed clock</b>: live, ", result, "slowdown",
			 " times slower than real time", out);
	put_fact("<b>The capture's own clock</b>: ", result, "capture.duration_s", "", out);
	put_fact("", result, "elapsed_s", " on that clock", out);
	put_fact("took ", result, "wall_s", "", out);
	put_fact("seed ", result, "seed", "", out);
	put_fact("weir ", result, "version", "", out);
	put_fact("", result, "page.date", "", out);
}

static void put_pairs(const char *title, json_t *pairs, FILE *out)
{
	const char *key;
	json_t *value;

	if (json_object_size(pairs) == 0)
		return;
	fprintf(out, "<p class=\"given\">%s", title);
	json_object_foreach(pairs, key, value) {
		g_autofree char *pair = g_strconcat(key, "=", json_string_value(value), NULL);

		put_code(" ", pair, out);
	}
	fputs("</p>", out);
}

static void put_given(const json_t *result, FILE *out)
{
	const json_t *overrides = weir_column_value(result, "page.overrides");

	if (json_array_size(overrides) > 0) {
		fputs("<p class=\"given\">Overrides:", out);
		for (size_t i = 0; i < json_array_size(overrides); i++)
			put_code(" ", text_at(overrides, i), out);
		fputs("</p>", out);
	}
	put_pairs("<b>Faults given to the switch:</b>", json_object_get(result, "faults"), out);
	put_pairs("Labels:", json_object_get(result, "labels"), out);
}

static void put_reason(const json_t *reason, FILE *out)
{
	weir_html_element("li", json_string_value(reason) ?: "", out);
}

static void put_finding(const json_t *finding, FILE *out)
{
	fputs("<li data-topic=\"", out);
	weir_html_member(finding, "topic", out);
	fputs("\">", out);
	weir_html_element("b", weir_result_text(finding, "topic"), out);
	fputc(' ', out);
	weir_html_element("span", weir_result_text(finding, "text"), out);
	fputs("</li>", out);
}

static void put_list(const char *class, const json_t *items, size_t open,
		     void (*put)(const json_t *item, FILE *out), FILE *out)
{
	const size_t count = json_array_size(items);

	if (count == 0)
		return;
	fprintf(out, "\n<div class=\"%s\"><ul>", class);
	for (size_t i = 0; i < count; i++) {
		if (i == open)
			fprintf(out, "</ul><details><summary>%zu more</summary><ul>", count - i);
		put(json_array_get(items, i), out);
	}
	fputs(count > open ? "</ul></details></div>" : "</ul></div>", out);
}

void weir_html_header(json_t *result, FILE *out)
{
	const char *verdict = weir_result_text(result, "verdict");
	const struct kind *kind = kind_of(result);
	json_auto_t *findings = weir_findings(result);

	fputs("<header class=\"card\" data-verdict=\"", out);
	weir_put_markup_text(verdict, out);
	fputs("\"><h1>", out);
	weir_html_element("strong", verdict, out);
	fprintf(out, " weir %s</h1>\n<p class=\"what\">", kind->title);
	kind->tell(result, out);
	if (weir_verdict_of(result) == WEIR_VERDICT_INVALID)
		fputs(" An invalid result says nothing against the device.", out);
	fputs("</p>", out);
	put_given(result, out);
	put_list("reasons", json_object_get(result, "reasons"), OPEN_REASONS, put_reason, out);
	put_list("findings", findings, OPEN_FINDINGS, put_finding, out);
	fputs("\n<ul class=\"about\">", out);
	weir_html_circumstances(result, out);
	fputs("</ul></header>", out);
}
