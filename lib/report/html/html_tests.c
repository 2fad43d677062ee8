/* SPDX-License-Identifier: BSD-3-Clause */
/* A qualification in the HTML report: the wiring, the ECN curve, every test, and benchmarks'
 * results. */
#include <glib.h>

#include "report/html/html_parts.h"
#include "report/html/plot.h"
#include "result/put.h"
#include "result/verdict.h"
#include "text/escape.h"
#include "text/name_list.h"

/* The axis of an ECN curve goes up to this many times the greater Pmax. */
#define PMAX_ROOM 2

/* Nothing up to Kmin, then a ramp to Pmax at Kmax, and every frame from there to `deepest_bytes`.
 */
static void add_ramp(struct weir_plot *plot, const json_t *figures, double deepest_bytes)
{
	const double kmin_bytes = weir_html_real(json_object_get(figures, "kmin_bytes"));
	const double kmax_bytes = weir_html_real(json_object_get(figures, "kmax_bytes"));
	const double pmax = weir_html_real(json_object_get(figures, "pmax"));

	if (isnan(kmin_bytes + kmax_bytes + pmax))
		return;
	weir_plot_point(plot, 0, 0);
	weir_plot_point(plot, kmin_bytes, 0);
	weir_plot_point(plot, kmax_bytes, pmax);
	if (deepest_bytes > kmax_bytes) {
		weir_plot_point(plot, kmax_bytes, 1);
		weir_plot_point(plot, deepest_bytes, 1);
	}
}

/* The step to 100% beyond Kmax would flatten a low ramp, so the axis ends below it. */
static double highest_share(const json_t *test)
{
	const double measured = weir_html_real(weir_column_value(test, "measured.pmax"));
	const double expected = weir_html_real(weir_column_value(test, "expected.pmax"));

	return measured > 0 ? fmin(PMAX_ROOM * fmax(measured, expected), 1) : 1;
}

static void put_curve(const char *name, const json_t *test, FILE *out)
{
	const double highest = highest_share(test);
	g_autoptr(GString) note =
		g_string_new("The share of frames that were marked, against the queue's depth");
	struct weir_plot plot = {
		.title = name,
		.x_key = "depth_bytes",
		.y_key = "probability",
	};
	double deepest_bytes = 0, first_above_bytes = INFINITY;
	const json_t *point;
	size_t above = 0, index;
	char text[WEIR_QUANTITY_BYTES];

	weir_plot_line(&plot, "measured", WEIR_STROKE_DOTS, 1);
	json_array_foreach(json_object_get(test, "curve"), index, point) {
		const double depth_bytes = weir_html_real(json_object_get(point, "depth_bytes"));
		const double share = weir_html_real(json_object_get(point, "probability"));

		if (share > highest) {
			above++;
			first_above_bytes = fmin(first_above_bytes, depth_bytes);
			continue;
		}
		weir_plot_point(&plot, depth_bytes, share);
		deepest_bytes = highest == 1 ? fmax(deepest_bytes, depth_bytes) : 0;
	}
	if (above > 0)
		g_string_append_printf(note,
				       ". Not shown: %zu higher than the axis, from a depth of %s",
				       above, weir_format_decimal_size(first_above_bytes, text));
	plot.note = note->str;
	weir_plot_line(&plot, "fitted", WEIR_STROKE_SOLID, 1);
	add_ramp(&plot, json_object_get(test, "measured"), deepest_bytes);
	weir_plot_line(&plot, "expected", WEIR_STROKE_DASHED, 2);
	add_ramp(&plot, json_object_get(test, "expected"), deepest_bytes);
	weir_plot_write(&plot, out);
}

static bool has_curve(const json_t *figures)
{
	return json_array_size(json_object_get(figures, "curve")) > 0;
}

static void put_curves(const char *name, const json_t *test, FILE *out)
{
	json_t *priorities = json_object_get(test, "priorities"), *figures;
	const char *priority;

	weir_html_begin_section("ECN curve", out);
	if (priorities == NULL)
		put_curve(name, test, out);
	json_object_foreach(priorities, priority, figures) {
		char title[sizeof("priority 7")];

		snprintf(title, sizeof(title), "priority %.1s", priority);
		if (has_curve(figures))
			put_curve(title, figures, out);
	}
	fputs("</section>", out);
}

static void put_figure(const json_t *test, const char *key, FILE *out)
{
	json_t *error = json_object_get(json_object_get(test, "error_bounds"), key);

	fputs("<tr>", out);
	weir_html_element("th", key, out);
	fputs("<td class=\"n\">", out);
	weir_html_value(key, json_object_get(json_object_get(test, "measured"), key), out);
	if (json_is_number(error)) {
		fputs(" <small>&#177; ", out);
		weir_html_value(key, error, out);
		fputs("</small>", out);
	}
	fputs("</td><td class=\"n\">", out);
	weir_html_value(key, json_object_get(json_object_get(test, "expected"), key), out);
	fputs("</td></tr>", out);
}

static void put_figures(const char *title, const json_t *test, FILE *out)
{
	const char *const titles[] = {title, ">measured", ">expected"};
	json_t *measured = json_object_get(test, "measured");
	json_t *expected = json_object_get(test, "expected");
	const char *key;
	json_t *value;

	if (json_object_size(measured) + json_object_size(expected) == 0)
		return;
	weir_html_begin_table(titles, WEIR_DIM(titles), out);
	json_object_foreach(measured, key, value)
		put_figure(test, key, out);
	json_object_foreach(expected, key, value) {
		if (json_object_get(measured, key) == NULL)
			put_figure(test, key, out);
	}
	fputs(WEIR_HTML_TABLE_END, out);
}

static void put_code(const char *title, const json_t *test, const char *key, FILE *out)
{
	if (!json_is_string(json_object_get(test, key)))
		return;
	fprintf(out, "<p>%s ", title);
	weir_html_element("code", weir_result_text(test, key), out);
	fputs("</p>", out);
}

static void put_ports(const char *title, const json_t *test, const char *key, FILE *out)
{
	if (json_array_size(json_object_get(test, key)) == 0)
		return;
	fprintf(out, "<p>%s ", title);
	weir_names_write(json_object_get(test, key), weir_put_markup_text, out);
	fputs("</p>", out);
}

/* A test's reasons name only its first failed ports. This has them all. */
static void put_failed_ports(const json_t *test, FILE *out)
{
	const json_t *failed = json_object_get(test, "failed_ports");

	if (json_array_size(failed) <= json_array_size(json_object_get(test, "reasons")))
		return;
	fputs("<dl>", out);
	for (size_t i = 0; i < json_array_size(failed) && i < WEIR_HTML_MAX_ROWS; i++) {
		const char *port = json_string_value(json_array_get(failed, i)) ?: "";
		const json_t *own = json_object_get(json_object_get(test, "by_port"), port);
		const char *reason = json_string_value(weir_column_value(own, "reasons.0"));

		if (reason == NULL)
			continue;
		fputs("<div>", out);
		weir_html_element("dt", port, out);
		weir_html_element("dd", reason, out);
		fputs("</div>", out);
	}
	fputs("</dl>", out);
}

static void put_test(const char *name, const json_t *test, FILE *out)
{
	json_t *priorities = json_object_get(test, "priorities"), *figures;
	const char *priority;

	fputs("\n<article class=\"test\"><div><h3>", out);
	weir_html_member(test, "verdict", out);
	fputc(' ', out);
	weir_put_markup_text(name, out);
	fputc(' ', out);
	weir_html_element("small", weir_result_text(test, "group"), out);
	fputs("</h3>", out);
	if (json_is_string(json_object_get(test, "summary"))) {
		fputs("<p class=\"summary\">", out);
		weir_html_member(test, "summary", out);
		fputs(".</p>", out);
	}
	weir_html_member(test, "reasons", out);
	fputs("<div class=\"note\">", out);
	put_ports("Ports:", test, "ports", out);
	put_ports("Failed at:", test, "failed_ports", out);
	put_ports("Not tested:", test, "skipped_ports", out);
	weir_html_member(test, "notes", out);
	if (strcmp(weir_result_text(test, "verdict"), "pass") != 0) {
		put_code("Repeat:", test, "repeat", out);
		put_code("Capture:", test, "capture", out);
	}
	fputs("</div></div><div>", out);
	if (priorities == NULL)
		put_figures("", test, out);
	json_object_foreach(priorities, priority, figures) {
		char title[sizeof("priority 7")];

		snprintf(title, sizeof(title), "priority %.1s", priority);
		put_figures(title, figures, out);
	}
	put_failed_ports(test, out);
	fputs("</div></article>", out);
}

/* What needs attention comes first. */
static void put_tests(json_t *tests, FILE *out)
{
	static const char *const verdicts[] = {"fail", "invalid", "pass", "skip"};
	unsigned int counts[WEIR_DIM(verdicts)] = {0};
	const char *name, *separator = "";
	json_t *test;

	fputs("\n<section><h2>Tests <small>", out);
	for (size_t i = 0; i < WEIR_DIM(verdicts); i++) {
		json_object_foreach(tests, name, test)
			counts[i] += strcmp(weir_result_text(test, "verdict"), verdicts[i]) == 0;
		if (counts[i] == 0)
			continue;
		fprintf(out, "%s%u %s", separator, counts[i], verdicts[i]);
		separator = ", ";
	}
	fputs("</small></h2><div class=\"card\">", out);
	for (size_t i = 0; i < WEIR_DIM(verdicts); i++) {
		json_object_foreach(tests, name, test) {
			if (strcmp(weir_result_text(test, "verdict"), verdicts[i]) == 0)
				put_test(name, test, out);
		}
	}
	fputs("</div></section>", out);
}

/* A benchmark's results have the same keys in every row, which are the table's titles. */
static void put_results(const char *name, const json_t *report, FILE *out)
{
	json_t *rows = json_object_get(report, "results"), *value;
	g_autoptr(GArray) columns = g_array_new(false, false, sizeof(struct weir_column));
	g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);
	const char *key;

	json_object_foreach(json_array_get(rows, 0), key, value) {
		char *title = g_strconcat(">", key, NULL);

		g_ptr_array_add(titles, title);
		g_array_append_vals(columns, &(struct weir_column){title, key}, 1);
	}
	weir_html_table(name, rows, NULL, (const void *)columns->data, columns->len, out);
}

/* A test names a lone switch's ports without the switch. */
static bool lists_port(const json_t *test, const char *key, const char *port)
{
	const json_t *names = json_object_get(test, key);
	const char *dot = strchr(port, '.');

	for (size_t i = 0; i < json_array_size(names); i++) {
		const char *name = json_string_value(json_array_get(names, i)) ?: "";

		if (strcmp(name, port) == 0 || (dot != NULL && strcmp(name, dot + 1) == 0))
			return true;
	}
	return false;
}

/* Adds to a link's row what the tests found at its port. */
static void add_coverage(json_t *row, json_t *tests)
{
	const char *port = weir_result_text(row, "port"), *name;
	json_t *failed = weir_put(row, "failed", json_array()), *test;
	uint64_t covered = 0;

	json_object_foreach(tests, name, test) {
		const bool has_port = lists_port(test, "ports", port);
		const bool fails_as_a_whole =
			weir_verdict_of(test) == WEIR_VERDICT_FAIL &&
			json_array_size(json_object_get(test, "failed_ports")) == 0;

		covered += has_port;
		if (fails_as_a_whole ? has_port : lists_port(test, "failed_ports", port))
			json_array_append_new(failed, json_string(name));
	}
	weir_put_count(row, "tests", covered);
}

static void put_wiring(const json_t *result, FILE *out)
{
	static const struct weir_column columns[] = {
		{"port", "port"},	 {"wired to", "to"},	{"weir's device", "device"},
		{">speed", "speed_bps"}, {">MTU", "mtu_bytes"}, {">tests that covered it", "tests"},
		{"failed", "failed"},
	};
	json_auto_t *rows = json_deep_copy(weir_column_value(result, "page.links"));

	for (size_t i = 0; i < json_array_size(rows) && i < WEIR_HTML_MAX_ROWS; i++)
		add_coverage(json_array_get(rows, i), json_object_get(result, "tests"));
	weir_html_table("Wiring and coverage", rows, NULL, columns, WEIR_DIM(columns), out);
}

/* A setting's bounds are in the unit of the figure that it was measured as. */
static void put_learned(const json_t *result, FILE *out)
{
	static const struct weir_column columns[] = {{">value", "value"},
						     {"basis", "basis"},
						     {">low", "low"},
						     {">high", "high"},
						     {"remark", "remark"}};
	static const char *const optional[] = {"low", "high", "remark"};
	json_auto_t *rows = json_deep_copy(weir_column_value(result, "learned.settings"));
	char text[WEIR_QUANTITY_BYTES];
	const char *path;
	json_t *row;

	json_object_foreach(rows, path, row) {
		for (size_t i = 0; i < WEIR_DIM(optional); i++) {
			const json_t *value = json_object_get(row, optional[i]);

			if (json_is_number(value))
				weir_put(row, optional[i],
					 json_string(weir_result_format(
						 weir_result_text(row, "figure"), value, text)));
			else if (json_is_null(value))
				json_object_del(row, optional[i]);
		}
	}
	weir_html_table("What was learned", rows, "setting", columns, WEIR_DIM(columns), out);
}

void weir_html_tests(const json_t *result, FILE *out)
{
	json_t *tests = json_object_get(result, "tests");
	const char *name;
	json_t *test;

	put_learned(result, out);
	put_wiring(result, out);
	json_object_foreach(tests, name, test) {
		if (has_curve(test))
			put_curves(name, test, out);
	}
	if (json_object_size(tests) > 0)
		put_tests(tests, out);
	json_object_foreach(tests, name, test)
		put_results(name, json_object_get(test, "report"), out);
}
