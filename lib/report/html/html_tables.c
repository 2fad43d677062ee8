/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of a run, and of the analysis of a capture. */
#include "report/html/html_parts.h"
#include "report/text/job_tables.h"
#include "report/text/peer_table.h"
#include "report/text/port_table.h"
#include "spec/lab.h"
#include "text/escape.h"

#define TABLE(title, rows, name_title, columns) \
	weir_html_table(title, rows, name_title, columns, WEIR_DIM(columns), out)

static const struct weir_column events[] = {
	{">at", "at_s"},
	{"happened", "happened"},
	{">lost", "lost_frames"},
	{">recovery", "recovery_s"},
};
static const struct weir_column hottest_links[] = {
	{"port", "port"},
	{"to", "to"},
	{">busy", "utilization"},
	{">peak queue", "peak_queue_bytes"},
};
static const struct weir_column pause_origins[] = {
	{"port", "port"},
	{"cause", "kind"},
	{">priority", "priority"},
	{">pauses", "pauses"},
	{">ports that relayed them", "relaying_ports"},
};
static const struct weir_column flows[] = {
	{"from", "src_ip"},
	{"to", "dst_ip"},
	{">QP", "dst_qpn"},
	{"transport", "transport"},
	{">DSCP", "dscp"},
	{">frames", "frames"},
	{">payload", "payload_bytes"},
	{">rate", "rate_bps"},
	{">bad ICRCs", "icrc_errors"},
	{">gaps", "psn_gaps"},
	{">resent", "retransmitted_frames"},
	{">marked", "ecn_marked_frames"},
	{">NAKs", "naks"},
	{">CNPs", "cnps"},
};
static const struct weir_column pauses[] = {
	{"station", "mac"},    {"kind", "kind"},	{">priority", "priority"},
	{">frames", "frames"}, {">paused", "paused_s"}, {">longest", "longest_pause_s"},
};

static void put_port(const struct weir_port_row *row, FILE *out)
{
	const char *reason, *separator = "";
	json_t *count;

	fputs("<tr><th>", out);
	weir_put_markup_text(row->node, out);
	fputc('.', out);
	weir_put_markup_text(row->name, out);
	fputs("</th>", out);
	for (size_t i = 0; i < WEIR_PORT_FIGURES; i++)
		weir_html_cell(">", weir_port_table_keys[i],
			       json_object_get(row->port, weir_port_table_keys[i]), out);
	fputs("<td>", out);
	json_object_foreach(json_object_get(row->port, "drop_reasons"), reason, count) {
		if (json_integer_value(count) == 0)
			continue;
		fputs(separator, out);
		weir_put_markup_text(reason, out);
		fprintf(out, " %" JSON_INTEGER_FORMAT, json_integer_value(count));
		separator = ", ";
	}
	fputs("</td></tr>\n", out);
}

static void put_ports(json_t *nodes, FILE *out)
{
	const struct weir_port_selection selection = weir_port_select(nodes);

	if (selection.count == 0)
		return;
	weir_html_begin_section("Ports", out);
	weir_html_begin_table(weir_port_table_titles, WEIR_DIM(weir_port_table_titles), out);
	for (size_t i = 0; i < selection.count; i++)
		put_port(&selection.rows[i], out);
	weir_html_end_table(selection.left_out, out);
	fputs("</section>", out);
}

static void put_peers(json_t *peers, FILE *out)
{
	const char *name;
	json_t *peer;

	weir_html_table("Peers", peers, "peer", weir_peer_columns, WEIR_PEER_COLUMNS, out);
	json_object_foreach(peers, name, peer) {
		char title[WEIR_NAME_BYTES + sizeof("NIC counters of ")];

		snprintf(title, sizeof(title), "NIC counters of %s", name);
		weir_html_facts(title, json_object_get(peer, "counters"), out);
	}
}

/* A size is not rounded here, so that it can be set beside its bound. */
static void put_expectations(const json_t *expectations, FILE *out)
{
	static const char *const titles[] = {"verdict", "expect", ">value"};
	const json_t *entry;
	size_t index;

	if (json_array_size(expectations) == 0)
		return;
	weir_html_begin_section("Expectations", out);
	weir_html_begin_table(titles, WEIR_DIM(titles), out);
	json_array_foreach(expectations, index, entry) {
		const json_t *value = json_object_get(entry, "value");
		char text[WEIR_COMPARED_BYTES];

		fputs("<tr><td>", out);
		weir_html_member(entry, "verdict", out);
		fputs("</td><td class=\"wide\">", out);
		weir_html_element("code", weir_result_text(entry, "expect"), out);
		fprintf(out, "</td><td class=\"n\">%s</td></tr>\n",
			json_is_null(value) ? WEIR_HTML_UNOBSERVED
					    : weir_result_format_expectation(entry, text));
	}
	weir_html_end_table(0, out);
	fputs("</section>", out);
}

void weir_html_run_tables(const json_t *result, FILE *out)
{
	put_expectations(json_object_get(result, "expectations"), out);
	for (size_t i = 0; i < WEIR_JOB_TABLES; i++) {
		const struct weir_job_table *table = &weir_job_tables[i];
		json_t *rows = weir_job_table_rows(table, json_object_get(result, "jobs"));

		weir_html_table(table->title, rows, "job", table->columns, table->count, out);
		json_decref(rows);
	}
	TABLE("Events", json_object_get(result, "events"), "event", events);
	TABLE("Hottest links", weir_column_value(result, "bottleneck.hottest_links"), NULL,
	      hottest_links);
	TABLE("Where pauses began", weir_column_value(result, "bottleneck.pause_origins"), NULL,
	      pause_origins);
	put_ports(json_object_get(result, "nodes"), out);
	put_peers(json_object_get(result, "peers"), out);
	weir_html_facts("Totals", json_object_get(result, "totals"), out);
}

void weir_html_analysis(const json_t *result, FILE *out)
{
	TABLE("Flows", json_object_get(result, "flows"), NULL, flows);
	TABLE("Pauses", json_object_get(result, "pauses"), NULL, pauses);
	weir_html_facts("Capture", json_object_get(result, "capture"), out);
}
