/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/summary.h"

#include <string.h>

#include "base/macros.h"
#include "report/text/flow_table.h"
#include "report/text/run_tables.h"
#include "report/text/uet_figures.h"
#include "result/findings.h"
#include "result/uplinks.h"
#include "result/value.h"
#include "text/escape.h"

#define HEADING_WIDTH 9

static const struct weir_column frame_totals[] = {
	{"data received", "data_rx_frames"},
	{"resent", "retransmitted_frames"},
	{"dropped", "drops"},
	{"lossless drops", "lossless_drops"},
};
static const struct weir_column control_totals[] = {
	{"PFC sent", "pfc_tx_frames"},		{"PFC received", "pfc_rx_frames"},
	{"ECN marks", "ecn_marked_frames"},	{"CNPs", "cnp_tx_frames"},
	{"watchdog storms", "watchdog_storms"},
};
static const struct weir_column icrc_totals[] = {
	{"checked", "icrc_checked_frames"},
	{"errors", "icrc_errors"},
};
static const struct weir_column tester_figures[] = {
	{"workers", "workers"},
	{"own drops", "drops"},
	{"longest poll gap", "longest_poll_gap_s"},
	{"lateness", "lateness_s"},
	{"distortion", "distortion"},
	{"pause lapses", "pause_lapses"},
	{"achieved load", "achieved_load"},
};
/* Where the lab's clock waits for weir, weir is never late. */
static const struct weir_column lockstep_figures[] = {
	{"workers", "workers"},
	{"own drops", "drops"},
	{"clock stopped for weir", "clock_stopped_s"},
	{"achieved load", "achieved_load"},
};
static const struct weir_column device_totals[] = {
	{"frames in", "rx_frames"},	{"out", "tx_frames"},
	{"queue drops", "queue_drops"}, {"ECN marks", "ecn_marked_frames"},
	{"PFC sent", "pfc_tx_frames"},	{"PFC received", "pfc_rx_frames"},
	{"FCS errors", "fcs_errors"},	{"FEC uncorrectable", "fec_uncorrectable_blocks"},
	{"BFD down", "bfd_down"},
};
static const struct weir_column mpi_figures[] = {
	{"processes", "processes"},
	{"start skew", "start_skew_s"},
	{"clock uncertainty", "clock_uncertainty_s"},
};

static void write_heading(const char *heading, FILE *out)
{
	fprintf(out, "%-*s", HEADING_WIDTH, heading);
}

/* Writes a line of figures. It leaves out those that were not observed, or the line if none was. */
static void write_figures(const char *heading, const json_t *object,
			  const struct weir_column *figures, size_t count, FILE *out)
{
	bool started = false;

	for (size_t i = 0; i < count; i++) {
		const json_t *value = json_object_get(object, figures[i].key);
		char text[WEIR_QUANTITY_BYTES];

		if (!json_is_number(value))
			continue;
		if (!started)
			write_heading(heading, out);
		fprintf(out, "%s%s %s", started ? ", " : "", figures[i].title,
			weir_result_format(figures[i].key, value, text));
		started = true;
	}
	if (started)
		fputc('\n', out);
}

static void write_totals(json_t *result, FILE *out)
{
	const json_t *totals = json_object_get(result, "totals");

	write_figures("Frames", totals, frame_totals, WEIR_DIM(frame_totals), out);
	write_figures("Control", totals, control_totals, WEIR_DIM(control_totals), out);
	write_figures(weir_result_has_uet(result) ? "CRC" : "ICRC", totals, icrc_totals,
		      WEIR_DIM(icrc_totals), out);
	fputc('\n', out);
}

static void write_table(const struct weir_run_table *table, json_t *result, FILE *out)
{
	const struct weir_rows rows = table->rows(result);

	/* These members are the user's own jobs, peers and events, so none is left out. */
	weir_columns_write_up_to(SIZE_MAX, rows.rows, table->name_title, table->columns,
				 weir_run_table_width(table), out);
	weir_write_left_out(rows.left_out, table->title, out);
	json_decref(rows.rows);
}

static void write_tables(json_t *result, FILE *out)
{
	const struct weir_rows flows = weir_watched_flows(result);

	for (const struct weir_run_table *table = weir_job_tables; table->title != NULL; table++)
		write_table(table, result, out);
	weir_nccl_tables_write(json_object_get(result, "jobs"), out);
	for (const struct weir_run_table *table = weir_port_tables; table->title != NULL; table++)
		write_table(table, result, out);
	weir_flow_table_write(flows.rows, out);
	weir_write_left_out(flows.left_out, "Flows", out);
	json_decref(flows.rows);
}

size_t weir_summary_write_findings(json_t *result, FILE *out)
{
	json_auto_t *findings = weir_findings(result);
	const char *last_topic = "";
	const json_t *finding;
	size_t index;

	json_array_foreach(findings, index, finding) {
		const char *topic = weir_result_text(finding, "topic");

		write_heading(strcmp(topic, last_topic) != 0 ? topic : "", out);
		weir_put_text(weir_result_text(finding, "text"), out);
		fputc('\n', out);
		last_topic = topic;
	}
	return json_array_size(findings);
}

static void write_clock(const json_t *result, FILE *out)
{
	const char *clock = weir_result_text(result, "clock");
	const char *elapsed = WEIR_SHOW(result, "elapsed_s"), *wall = WEIR_SHOW(result, "wall_s");

	write_heading("Clock", out);
	if (strcmp(clock, "virtual") == 0)
		fprintf(out, "%s of virtual time, simulated in %s", elapsed, wall);
	else if (strcmp(clock, "slowed") == 0)
		fprintf(out, "%s live, slowed %g times to %s of wall-clock time", elapsed,
			weir_result_real(result, "slowdown"), wall);
	else
		fprintf(out, "%s live, in wall-clock time", elapsed);
	fprintf(out, "; seed %lld\n", weir_result_count(result, "seed"));
}

/* A rate over rings says nothing of a wire or of memory bandwidth, so the reader must be told. */
const char *weir_summary_links(const json_t *tester)
{
	static const struct {
		const char *links;
		const char *text;
	} kinds[] = {
		{"ring", "rings in one process: frames were passed by pointer, not copied"},
		{"memif", "memif between two processes"},
		{"device", "DPDK devices"},
		{"mixed", "of several kinds; on rings, frames were passed by pointer"},
	};

	for (size_t i = 0; i < WEIR_DIM(kinds); i++) {
		if (strcmp(kinds[i].links, weir_result_text(tester, "links")) == 0)
			return kinds[i].text;
	}
	return NULL;
}

static void write_tester(const json_t *tester, FILE *out)
{
	const char *links = weir_summary_links(tester);

	if (links == NULL)
		return;
	write_heading("Links", out);
	fprintf(out, "%s\n", links);
	if (json_is_true(json_object_get(tester, "lockstep")))
		write_figures("Tester", tester, lockstep_figures, WEIR_DIM(lockstep_figures), out);
	else
		write_figures("Tester", tester, tester_figures, WEIR_DIM(tester_figures), out);
}

static void write_devices(json_t *devices, FILE *out)
{
	const json_t *doubt;
	const char *name;
	json_t *device;
	size_t index;

	json_object_foreach(devices, name, device) {
		if (!weir_result_is_device(device))
			continue;
		write_heading("Device", out);
		weir_put_text(name, out);
		fputs(", by its own counters\n", out);
		write_figures("", json_object_get(device, "totals"), device_totals,
			      WEIR_DIM(device_totals), out);
		json_array_foreach(json_object_get(device, "doubts"), index, doubt) {
			write_heading("", out);
			weir_put_text(json_string_value(doubt) ?: "", out);
			fputc('\n', out);
		}
	}
}

static void write_faults(json_t *faults, FILE *out)
{
	const char *path;
	json_t *value;

	json_object_foreach(faults, path, value) {
		write_heading("Fault", out);
		weir_put_text(path, out);
		fputc('=', out);
		weir_put_text(json_string_value(value) ?: "", out);
		fputc('\n', out);
	}
}

void weir_summary_write_verdict(json_t *result, FILE *out)
{
	const json_t *reason;
	size_t index;

	write_faults(json_object_get(result, "faults"), out);
	write_heading("Verdict", out);
	weir_put_text(weir_result_text(result, "verdict"), out);
	fputc('\n', out);
	json_array_foreach(json_object_get(result, "reasons"), index, reason) {
		if (!json_is_string(reason))
			continue;
		fputs("  - ", out);
		weir_put_text(json_string_value(reason), out);
		fputc('\n', out);
	}
}

void weir_summary_write(json_t *result, FILE *out)
{
	json_auto_t *shown = weir_result_without_uet_cnps(result);

	write_tables(shown, out);
	if (weir_summary_write_findings(result, out) > 0)
		fputc('\n', out);
	write_totals(shown, out);
	write_devices(json_object_get(result, "dut"), out);
	write_table(&weir_expectation_table, result, out);
	weir_uplinks_write(result, HEADING_WIDTH, out);
	write_clock(result, out);
	write_tester(json_object_get(result, "tester"), out);
	write_figures("MPI", json_object_get(result, "mpi"), mpi_figures, WEIR_DIM(mpi_figures),
		      out);
	weir_summary_write_verdict(result, out);
}
