/* SPDX-License-Identifier: BSD-3-Clause */
/* A comparison in the HTML report: what moved, and how the two labs differ. */
#include "report/html/html_parts.h"
#include "report/text/compare_tables.h"
#include "result/verdict.h"

/* Of the metrics that moved, or of those that did not. Failures come first. */
static void put_metrics(const char *title, const json_t *metrics, bool moved, FILE *out)
{
	struct weir_column columns[WEIR_METRIC_COLUMNS + 1] = {
		[WEIR_METRIC_COLUMNS] = {"verdict", "verdict"}};
	json_auto_t *rows = json_array();
	const json_t *metric;
	size_t count = 0, index;

	memcpy(columns, weir_metric_columns, sizeof(weir_metric_columns));
	for (int passed = 0; passed <= 1; passed++) {
		json_array_foreach(metrics, index, metric) {
			if (weir_metric_has_moved(metric) != moved ||
			    (weir_verdict_of(metric) == WEIR_VERDICT_PASS) != passed ||
			    count++ >= WEIR_HTML_MAX_ROWS)
				continue;

			json_t *row = weir_metric_row(metric);

			if (moved)
				json_object_set(row, "verdict", json_object_get(metric, "verdict"));
			json_array_append_new(rows, row);
		}
	}
	weir_html_table(title, rows, NULL, columns, WEIR_DIM(columns), out);
	weir_html_left_out(count - json_array_size(rows), out);
}

void weir_html_comparison(const json_t *result, FILE *out)
{
	json_t *body = json_object_get(result, "comparison");
	json_auto_t *settings = weir_setting_rows(body), *inputs = json_copy(body);

	if (body == NULL)
		return;
	put_metrics("What moved", json_object_get(body, "metrics"), true, out);
	fputs("<details class=\"card\"><summary>What did not move</summary>", out);
	put_metrics("Within their bands", json_object_get(body, "metrics"), false, out);
	fputs("</details>", out);
	weir_html_table("How the runs differ", settings, "setting", weir_setting_columns,
			WEIR_DIM(weir_setting_columns), out);
	json_object_del(inputs, "metrics");
	json_object_del(inputs, "differences");
	weir_html_facts("What was compared", inputs, out);
}
