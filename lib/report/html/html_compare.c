/* SPDX-License-Identifier: BSD-3-Clause */
/* A comparison in the HTML report: what moved, and how the two labs differ. */
#include "report/html/html_parts.h"

static bool has_moved(const json_t *row)
{
	return strcmp(weir_result_text(row, "change"), "same") != 0;
}

static void put_band(const char *path, const json_t *row, FILE *out)
{
	json_t *low = json_object_get(row, "low"), *high = json_object_get(row, "high");

	if (json_is_number(low)) {
		fputs(json_is_number(high) ? "" : "at least ", out);
		weir_html_value(path, low, out);
	}
	if (json_is_number(high)) {
		fputs(json_is_number(low) ? " to " : "at most ", out);
		weir_html_value(path, high, out);
	}
}

static void put_metric(const json_t *row, FILE *out)
{
	const char *path = weir_result_text(row, "path");
	json_t *baseline = json_object_get(row, "baseline"), *value = json_object_get(row, "value");
	const double old = weir_html_real(baseline);
	const double moved = (weir_html_real(value) - old) / fabs(old);

	fputs("<tr><td>", out);
	weir_html_badge(has_moved(row) ? weir_result_text(row, "verdict") : "",
			weir_result_text(row, "change"), out);
	fputs("</td>", out);
	weir_html_element("th", path, out);
	weir_html_cell(">", path, baseline, out);
	weir_html_cell(">", path, value, out);
	fputs("<td class=\"n\">", out);
	if (isfinite(moved))
		fprintf(out, "%+.1f%%", 100 * moved);
	fputs("</td><td class=\"n\">", out);
	put_band(path, row, out);
	fputs("</td></tr>\n", out);
}

static void put_metrics(const json_t *rows, bool moved, size_t count, FILE *out)
{
	static const char *const titles[] = {"change",	"metric", ">baseline",
					     ">result", ">moved", ">band"};
	size_t shown = 0, index;
	const json_t *row;

	weir_html_begin_table(titles, WEIR_DIM(titles), out);
	/* Failures first. */
	for (int passed = 0; passed <= 1; passed++) {
		json_array_foreach(rows, index, row) {
			if (has_moved(row) != moved || shown == WEIR_HTML_MAX_ROWS ||
			    (strcmp(weir_result_text(row, "verdict"), "pass") == 0) != passed)
				continue;
			put_metric(row, out);
			shown++;
		}
	}
	weir_html_end_table(count - shown, out);
}

static void put_side(json_t *value, FILE *out)
{
	if (json_is_null(value))
		fputs("<td class=\"none\">not set</td>", out);
	else
		weir_html_cell("", "", value, out);
}

static void put_differences(json_t *differences, FILE *out)
{
	static const char *const titles[] = {"setting", "baseline", "result"};
	size_t shown = 0;
	const char *path;
	json_t *sides;

	if (json_object_size(differences) == 0)
		return;
	weir_html_begin_section("How the runs differ", out);
	weir_html_begin_table(titles, WEIR_DIM(titles), out);
	json_object_foreach(differences, path, sides) {
		if (shown == WEIR_HTML_MAX_ROWS)
			break;
		shown++;
		fputs("<tr>", out);
		weir_html_element("th", path, out);
		put_side(json_object_get(sides, "baseline"), out);
		put_side(json_object_get(sides, "value"), out);
		fputs("</tr>\n", out);
	}
	weir_html_end_table(json_object_size(differences) - shown, out);
	fputs("</section>", out);
}

void weir_html_comparison(const json_t *result, FILE *out)
{
	static const char *const inputs[] = {"baselines", "result", "unused_bands"};
	const json_t *body = json_object_get(result, "comparison");
	const json_t *rows = json_object_get(body, "metrics"), *row;
	size_t moved = 0, index;

	if (body == NULL)
		return;
	json_array_foreach(rows, index, row)
		moved += has_moved(row);
	fprintf(out, "\n<section><h2>What moved <small>%zu of %zu metrics</small></h2>", moved,
		json_array_size(rows));
	if (moved > 0)
		put_metrics(rows, true, moved, out);
	fputs("<details class=\"card\"><summary>Within their bands</summary>", out);
	put_metrics(rows, false, json_array_size(rows) - moved, out);
	fputs("</details></section>", out);
	put_differences(json_object_get(body, "differences"), out);

	json_t *compared = json_object();

	for (size_t i = 0; i < WEIR_DIM(inputs); i++)
		json_object_set(compared, inputs[i], json_object_get(body, inputs[i]));
	weir_html_facts("What was compared", compared, out);
	json_decref(compared);
}
