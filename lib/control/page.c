/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The live page at /: the map and the plots of the recent past, and a table of the ports. Its
 * script fetches /?update each second, and keeps a request for /?outcome open until the run has
 * ended.
 */
#include <inttypes.h>

#include "control/call.h"
#include "report/data/page_data.h"
#include "report/html/html_parts.h"
#include "result/put.h"
#include "text/escape.h"

#define MAX_NAMED_STORMS 8

static const struct weir_column tiles[] = {
	{"frames sent", "totals.tx_frames"},
	{"drops", "totals.drops"},
	{"lossless drops", "totals.lossless_drops"},
	{"PFC frames sent", "totals.pfc_tx_frames"},
	{"PFC frames received", "totals.pfc_rx_frames"},
	{"ECN marks", "totals.ecn_marked_frames"},
	{"watchdog storms", "events.storm_detected"},
};

static const struct weir_column columns[] = {
	{"port", "port"},
	{"link", "link"},
	{">speed", "speed_bps"},
	{">received", "rx_frames"},
	{">sent", "tx_frames"},
	{">queue", "queue_bytes"},
	{">paused", "paused_s"},
	{">PFC sent", "pfc_tx_frames"},
	{">marked", "ecn_marked_frames"},
	{">drops", "drops"},
};

static void put_storms(const struct weir_control *control, FILE *out)
{
	const struct weir_lab *lab = &control->spec->lab;
	unsigned int count = 0;

	fputs("<div class=\"storms\">", out);
	for (uint32_t i = 0; i < lab->port_count; i++) {
		for (unsigned int p = 0; p < WEIR_PRIORITIES; p++) {
			if (!control->now.ports[i].priorities[p].stormed ||
			    count++ >= MAX_NAMED_STORMS)
				continue;
			fputs("<p>A pause storm holds ", out);
			weir_put_markup_text(lab->nodes[lab->ports[i].node].name, out);
			fputc('.', out);
			weir_put_markup_text(lab->ports[i].name, out);
			fprintf(out, ", priority %u.</p>", p);
		}
	}
	if (count > MAX_NAMED_STORMS)
		fprintf(out, "<p>Storms not shown: %u.</p>", count - MAX_NAMED_STORMS);
	fputs("</div>", out);
}

static void put_header(const struct weir_control *control, const json_t *status, FILE *out)
{
	fprintf(out,
		"<header class=\"card\" data-verdict=\"\"><h1><strong>live</strong> weir %s</h1>"
		"<p class=\"what\">",
		weir_result_text(status, "command"));
	weir_html_file("This is a run of the lab ", weir_result_text(status, "lab"), out);
	weir_html_file(", with the profile ", weir_result_text(status, "profile"), out);
	fputs(".</p>", out);
	put_storms(control, out);
	fputs("<ul class=\"about\">", out);
	weir_html_circumstances(status, out);
	fputs("<li><a href=\"metrics\">Metrics</a></li></ul></header>", out);
	weir_html_tiles(status, tiles, RTE_DIM(tiles), out);
}

static void put_plots(struct weir_control *control, FILE *out)
{
	const struct weir_run_plots recent = weir_recent_plots(control);

	weir_explorer_write(&recent, out);
	weir_run_plots_write(&recent, out);
	weir_run_plots_free(&recent);
}

static void put_ports(json_t *rows, FILE *out)
{
	json_t *row;
	size_t index;

	json_array_foreach(rows, index, row)
		weir_put(row, "port",
			 json_sprintf("%s.%s", weir_result_text(row, "node"),
				      weir_result_text(row, "port")));
	weir_html_table("Ports", rows, NULL, columns, RTE_DIM(columns), out);
}

static void begin_body(const struct weir_control *control, const char *state, FILE *out)
{
	fprintf(out, "<body><main data-run=\"%" PRId64 "\" data-state=\"%s\">", control->opened_us,
		state);
}

static void put_present(struct weir_control *control, enum weir_html_assets assets, FILE *out)
{
	struct weir_error err;
	struct weir_call call = weir_call_begin(control, "ports", &err);

	weir_get_status(&call);
	weir_get_ports(&call);

	g_autofree char *title =
		g_strdup_printf("weir %s: %s", weir_result_text(call.answer, "command"),
				weir_result_text(call.answer, "lab"));

	weir_html_head(title, assets, out);
	begin_body(control, "live", out);
	put_header(control, call.answer, out);
	put_plots(control, out);
	put_ports(call.rows, out);
	json_decref(call.answer);
}

/* This page asks for no password, so it has the figures of the result and none of its settings. */
static void put_outcome(const struct weir_control *control, FILE *out)
{
	json_auto_t *result =
		control->result != NULL
			? json_copy(control->result)
			: json_pack("{s:s, s:[s]}", "verdict", "invalid", "reasons",
				    "weir ended with an error, which is on its standard error");

	json_object_del(result, "log");
	json_object_del(result, "switch");
	weir_put(result, "page", weir_page_data_of_files(control->spec));

	g_autofree char *title = weir_html_title(result);

	weir_html_head(title, WEIR_HTML_BARE, out);
	begin_body(control, "ended", out);
	weir_html_outcome(result, out);
}

void weir_page_answer(struct weir_control *control, const struct weir_http_request *request,
		      struct weir_http_answer *answer)
{
	const char *query = request->query ?: "";

	answer->type = "text/html; charset=utf-8";
	answer->is_deferred = !control->has_stopped && strcmp(query, "outcome") == 0;
	if (answer->is_deferred)
		return;
	if (control->has_stopped)
		put_outcome(control, answer->body);
	else
		put_present(control, strcmp(query, "update") == 0 ? WEIR_HTML_BARE : WEIR_HTML_LIVE,
			    answer->body);
	fputs("\n</main></body></html>\n", answer->body);
}
