/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of a run, and of the analysis of a capture. */
#include <glib.h>

#include "report/html/html_parts.h"
#include "report/text/run_tables.h"
#include "result/put.h"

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
	{">its QP", "src_qpn"},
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

/* An origin of congestion has no priority if several lossless ones queued there. */
static void put_pause_origins(const json_t *result, FILE *out)
{
	json_auto_t *rows = json_deep_copy(weir_column_value(result, "bottleneck.pause_origins"));
	json_t *row;
	size_t index;

	json_array_foreach(rows, index, row) {
		if (json_is_null(json_object_get(row, "priority")))
			weir_put(row, "priority", json_string("several"));
	}
	TABLE("Where pauses began", rows, NULL, pause_origins);
}

static void put_slowest_flows(const json_t *result, FILE *out)
{
	static const struct weir_column columns[] = {
		{"job", "job"},
		{"from", "flow.from"},
		{"to", "flow.to"},
		{">goodput", "flow.goodput_bps"},
		{">paused", "flow.paused_s"},
	};
	json_auto_t *rows = json_array();
	json_t *job, *flow;
	const char *name;
	size_t index;

	json_object_foreach(json_object_get(result, "jobs"), name, job) {
		json_array_foreach(json_object_get(job, "slowest_flows"), index, flow)
			json_array_append_new(rows,
					      json_pack("{ss sO}", "job", name, "flow", flow));
	}
	TABLE("Slowest flows", rows, NULL, columns);
}

static int compare_evenness(const void *left, const void *right)
{
	const double a = weir_result_real(*(json_t *const *)left, "max_over_mean");
	const double b = weir_result_real(*(json_t *const *)right, "max_over_mean");

	return (a < b) - (a > b);
}

/* The least even routers. */
static void put_balance(const json_t *result, FILE *out)
{
	static const struct weir_column columns[] = {
		{"router", "router"},
		{">next hops", "ports"},
		{">balanced", "balanced_bytes"},
		{">max over mean", "max_over_mean"},
		{">fairness", "fairness"},
		{">flowlets", "flowlets"},
	};
	g_autoptr(GPtrArray) routers = g_ptr_array_new_with_free_func((GDestroyNotify)json_decref);
	json_auto_t *rows = json_array();
	const char *name;
	json_t *node;

	json_object_foreach(json_object_get(result, "nodes"), name, node) {
		json_t *balance = json_object_get(node, "balance");

		if (weir_result_real(balance, "ports") <= 1)
			continue;
		balance = json_copy(balance);
		weir_put(balance, "router", json_string(name));
		g_ptr_array_add(routers, balance);
	}
	g_ptr_array_sort(routers, compare_evenness);
	for (unsigned int i = 0; i < routers->len && i < WEIR_MAX_ROWS; i++)
		json_array_append(rows, routers->pdata[i]);
	TABLE("Balance", rows, NULL, columns);
	weir_html_left_out(routers->len - json_array_size(rows), out);
}

static void put_log(const json_t *result, FILE *out)
{
	static const struct weir_column columns[] = {
		{"at", "time_s"}, {"what", "kind"},	     {"node", "node"},
		{"port", "port"}, {">priority", "priority"}, {"detail", "detail"},
		{"set", "set"},	  {"error", "error"},
	};

	TABLE("Event log", weir_column_value(result, "log.entries"), NULL, columns);
}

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
	put_pause_origins(result, out);
	put_slowest_flows(result, out);
	put_balance(result, out);
	for (const struct weir_run_table *table = weir_port_tables; table->title != NULL; table++)
		put_table(table, result, out);
	TABLE("Watched flows", watched.rows, NULL, flows);
	weir_html_left_out(watched.left_out, out);
	json_decref(watched.rows);
	put_log(result, out);
	weir_html_facts("Totals", json_object_get(result, "totals"), out);
}

void weir_html_analysis(const json_t *result, FILE *out)
{
	TABLE("Flows", json_object_get(result, "flows"), NULL, flows);
	TABLE("Pauses", json_object_get(result, "pauses"), NULL, pauses);
	weir_html_facts("Capture", json_object_get(result, "capture"), out);
}
