/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of a run, and of the analysis of a capture. */
#include "report/html/html_parts.h"
#include "report/text/run_tables.h"

#define TABLE(title, rows, name_title, columns) \
	weir_html_table(title, rows, name_title, columns, WEIR_DIM(columns), out)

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
	{"port", "port"},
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

static void put_table(const struct weir_run_table *table, json_t *result, FILE *out)
{
	const struct weir_rows rows = table->rows(result);

	weir_html_table(table->title, rows.rows, table->name_title, table->columns,
			weir_run_table_width(table), out);
	weir_html_left_out(rows.left_out, out);
	json_decref(rows.rows);
}

void weir_html_run_tables(json_t *result, FILE *out)
{
	const struct weir_rows watched = weir_watched_flows(result);

	put_table(&weir_expectation_table, result, out);
	for (const struct weir_run_table *table = weir_job_tables; table->title != NULL; table++)
		put_table(table, result, out);
	TABLE("Hottest links", weir_column_value(result, "bottleneck.hottest_links"), NULL,
	      hottest_links);
	TABLE("Where pauses began", weir_column_value(result, "bottleneck.pause_origins"), NULL,
	      pause_origins);
	for (const struct weir_run_table *table = weir_port_tables; table->title != NULL; table++)
		put_table(table, result, out);
	TABLE("Watched flows", watched.rows, NULL, flows);
	weir_html_left_out(watched.left_out, out);
	json_decref(watched.rows);
	weir_html_facts("Totals", json_object_get(result, "totals"), out);
}

void weir_html_analysis(const json_t *result, FILE *out)
{
	TABLE("Flows", json_object_get(result, "flows"), NULL, flows);
	TABLE("Pauses", json_object_get(result, "pauses"), NULL, pauses);
	weir_html_facts("Capture", json_object_get(result, "capture"), out);
}
