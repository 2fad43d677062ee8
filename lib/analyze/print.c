/* SPDX-License-Identifier: BSD-3-Clause */
/* The report for a terminal. It shows nothing that the JSON does not hold. */
#include "analyze/analysis.h"

#include "base/macros.h"
#include "report/text/flow_table.h"
#include "result/lldp.h"
#include "result/value.h"
#include "text/table.h"

static void print_pauses(const json_t *pauses, FILE *out)
{
	static const char *const titles[] = {"pausing station", ">priority", ">frames",
					     ">XOFF",		">XON",	     ">quanta",
					     ">paused",		">longest",  ">first frame"};
	struct weir_table table = WEIR_TABLE(titles);

	for (size_t i = 0; i < json_array_size(pauses); i++) {
		const json_t *pause = json_array_get(pauses, i);

		weir_table_add(&table, "%s", weir_result_text(pause, "mac"));
		if (json_is_integer(json_object_get(pause, "priority")))
			weir_table_add(&table, "%d", (int)weir_result_count(pause, "priority"));
		else
			weir_table_add(&table, "802.3x");
		weir_table_add_nonzero(&table, pause, "frames");
		weir_table_add_nonzero(&table, pause, "xoff_frames");
		weir_table_add_nonzero(&table, pause, "xon_frames");
		weir_table_add_nonzero(&table, pause, "quanta");
		weir_table_add_nonzero(&table, pause, "paused_s");
		weir_table_add_nonzero(&table, pause, "longest_pause_s");
		weir_table_add_nonzero(&table, pause, "first_frame");
	}
	weir_table_finish(&table, out);
}

/* Adds a cell that is empty for null. */
static void add_number(struct weir_table *table, const json_t *object, const char *key, bool is_qp)
{
	const json_t *value = json_object_get(object, key);

	if (json_is_integer(value))
		weir_table_add(table, is_qp ? "0x%x" : "%u",
			       (unsigned int)json_integer_value(value));
	else
		weir_table_add(table, "%s", "");
}

static void print_connections(const json_t *connections, FILE *out)
{
	static const char *const titles[] = {"client", "QP",	  "server",  "QP",    ">port",
					     "state",  ">reason", ">set-up", ">REQ",  ">MRA",
					     ">REJ",   ">REP",	  ">RTU",    ">DREQ", ">DREP"};
	struct weir_table table = WEIR_TABLE(titles);

	for (size_t i = 0; i < json_array_size(connections); i++) {
		const json_t *connection = json_array_get(connections, i);
		char key[32];

		weir_table_add(&table, "%s", weir_result_text(connection, "client_ip"));
		add_number(&table, connection, "client_qpn", true);
		weir_table_add(&table, "%s", weir_result_text(connection, "server_ip"));
		add_number(&table, connection, "server_qpn", true);
		add_number(&table, connection, "port", false);
		weir_table_add(&table, "%s", weir_result_text(connection, "state"));
		add_number(&table, connection, "reject_reason", false);
		weir_table_add_nonzero(&table, connection, "connect_s");
		for (unsigned int kind = 0; kind < WEIR_CM_KINDS; kind++) {
			snprintf(key, sizeof(key), "%s_frames", weir_cm_kind_names[kind]);
			weir_table_add_nonzero(&table, connection, key);
		}
	}
	weir_table_finish(&table, out);
}

static void print_totals(const json_t *capture, FILE *out)
{
	static const char *const titles[] = {"capture", ">total"};
	static const struct {
		const char *key;
		const char *label;
		bool always;
	} rows[] = {
		{"frames", "frames", true},
		{"roce_frames", "RoCEv2 frames", true},
		{"roce_v1_frames", "RoCEv1 frames", false},
		{"uet_frames", "UET frames", false},
		{"duplicate_frames", "duplicates", false},
		{"tunnelled_frames", "taken out of tunnels", false},
		{"trimmed_frames", "trimmed", false},
		{"mirror_timed_frames", "timed by the switch", false},
		{"icrc_checked_frames", "ICRCs checked", true},
		{"icrc_errors", "ICRC errors", true},
		{"crc_checked_frames", "UET CRCs checked", false},
		{"crc_errors", "UET CRC errors", false},
		{"trimmed_requests", "UET requests trimmed", false},
		{"psn_gaps", "PSN gaps", true},
		{"retransmitted_frames", "retransmitted frames", true},
		{"psn_restarts", "PSN restarts", false},
		{"unknown_opcode_frames", "unknown opcodes", false},
		{"naks", "NAKs", true},
		{"sequence_naks", "  sequence error", false},
		{"invalid_request_naks", "  invalid request", false},
		{"remote_access_naks", "  remote access error", false},
		{"remote_operation_naks", "  remote operational error", false},
		{"trim_nacks", "  trimmed", false},
		{"other_naks", "  other code", false},
		{"rnr_naks", "RNR NAKs", false},
		{"ecn_marked_frames", "CE marks", true},
		{"cnps", "CNPs", true},
		{"cm_req_frames", "CM REQs", false},
		{"cm_mra_frames", "CM MRAs", false},
		{"cm_rej_frames", "CM REJs", false},
		{"cm_rep_frames", "CM REPs", false},
		{"cm_rtu_frames", "CM RTUs", false},
		{"cm_dreq_frames", "CM DREQs", false},
		{"cm_drep_frames", "CM DREPs", false},
		{"pfc_frames", "PFC frames", true},
		{"link_pause_frames", "802.3x frames", false},
		{"lldp_frames", "LLDP frames", false},
	};
	struct weir_table table = WEIR_TABLE(titles);
	char duration[WEIR_QUANTITY_BYTES];

	weir_table_add(&table, "duration");
	weir_table_add(&table, "%s",
		       weir_format_time(weir_result_real(capture, "duration_s"), duration));
	for (size_t i = 0; i < WEIR_DIM(rows); i++) {
		if (!rows[i].always && weir_result_count(capture, rows[i].key) == 0)
			continue;
		weir_table_add(&table, "%s", rows[i].label);
		if (json_is_null(json_object_get(capture, rows[i].key)))
			weir_table_add(&table, "unknown");
		else
			weir_table_add(&table, "%" JSON_INTEGER_FORMAT,
				       weir_result_count(capture, rows[i].key));
	}
	weir_table_finish(&table, out);
}

static void print_frame_list(const char *label, const json_t *numbers, json_int_t total, FILE *out)
{
	size_t listed = json_array_size(numbers);

	if (listed == 0)
		return;
	fprintf(out, "%s %s", label, listed == 1 ? "frame" : "frames");
	for (size_t i = 0; i < listed; i++)
		fprintf(out, "%s %" JSON_INTEGER_FORMAT, i > 0 ? "," : "",
			json_integer_value(json_array_get(numbers, i)));
	if (total > (json_int_t)listed)
		fprintf(out, " and %" JSON_INTEGER_FORMAT " more", total - (json_int_t)listed);
	fputc('\n', out);
}

void weir_analysis_print_warnings(const struct weir_analysis *analysis, FILE *out)
{
	const json_t *capture = json_object_get(analysis->report, "capture");
	const json_t *warnings = json_object_get(analysis->report, "warnings");

	for (size_t i = 0; i < json_array_size(warnings); i++)
		fprintf(out, "warning: %s\n", json_string_value(json_array_get(warnings, i)));
	print_frame_list("malformed:", json_object_get(capture, "first_malformed"),
			 weir_result_count(capture, "malformed_frames"), out);
	print_frame_list("bad ICRC:", json_object_get(capture, "first_icrc_errors"),
			 weir_result_count(capture, "icrc_errors"), out);
	print_frame_list("bad UET CRC:", json_object_get(capture, "first_crc_errors"),
			 weir_result_count(capture, "crc_errors"), out);
}

static void print_speed(const json_t *speed_bps, FILE *out)
{
	char text[WEIR_QUANTITY_BYTES];

	if (json_is_number(speed_bps))
		fprintf(out, "Pause times are for %s.\n\n",
			weir_format_rate(json_number_value(speed_bps), text));
	else
		fputs("To turn quanta into time, give the link's speed with --speed.\n\n", out);
}

void weir_analysis_print(const struct weir_analysis *analysis, FILE *out)
{
	const json_t *report = analysis->report;
	const json_t *capture = json_object_get(report, "capture");
	const json_t *pauses = json_object_get(report, "pauses");
	const char *reason =
		json_string_value(json_array_get(json_object_get(report, "reasons"), 0));

	weir_flow_table_write_rows(&analysis->flows, out);
	print_connections(json_object_get(report, "connections"), out);
	print_pauses(pauses, out);
	if (json_array_size(pauses) > 0)
		print_speed(json_object_get(capture, "speed_bps"), out);
	weir_lldp_write_senders(json_object_get(report, "lldp"), out);
	print_totals(capture, out);
	fprintf(out, "Verdict  %s\n", weir_result_text(report, "verdict"));
	if (reason != NULL)
		fprintf(out, "  - %s\n", reason);
}
