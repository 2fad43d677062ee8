/* SPDX-License-Identifier: BSD-3-Clause */
#include "report/text/summary.h"

#include <string.h>

#include "base/macros.h"
#include "report/text/findings.h"
#include "report/text/job_tables.h"
#include "report/text/peer_table.h"
#include "report/text/port_table.h"
#include "report/text/watch_tables.h"
#include "result/lldp.h"
#include "result/switch_process.h"
#include "result/uplinks.h"
#include "result/value.h"
#include "text/escape.h"
#include "text/table.h"

/* One figure in a line of them. */
#define HEADING_WIDTH 9

struct figure {
	const char *label;
	const char *key;
};

static const struct figure frame_totals[] = {
	{"data received", "data_rx_frames"},
	{"resent", "retransmitted_frames"},
	{"dropped", "drops"},
	{"of them lossless", "lossless_drops"},
};
static const struct figure control_totals[] = {
	{"PFC sent", "pfc_tx_frames"},		{"PFC received", "pfc_rx_frames"},
	{"ECN marks", "ecn_marked_frames"},	{"CNPs", "cnp_tx_frames"},
	{"watchdog storms", "watchdog_storms"},
};
static const struct figure icrc_totals[] = {
	{"checked", "icrc_checked_frames"},
	{"errors", "icrc_errors"},
};
static const struct figure tester_figures[] = {
	{"workers", "workers"},
	{"own drops", "drops"},
	{"longest poll gap", "longest_poll_gap_s"},
	{"lateness", "lateness_s"},
	{"distortion", "distortion"},
	{"pause lapses", "pause_lapses"},
	{"achieved load", "achieved_load"},
};
/* Where the lab's clock waits for weir, weir is never late. */
static const struct figure lockstep_figures[] = {
	{"workers", "workers"},
	{"own drops", "drops"},
	{"clock stopped for weir", "clock_stopped_s"},
	{"achieved load", "achieved_load"},
};
static const struct figure mpi_figures[] = {
	{"processes", "processes"},
	{"start skew", "start_skew_s"},
	{"clock uncertainty", "clock_uncertainty_s"},
};

static void write_heading(const char *heading, FILE *out)
{
	fprintf(out, "%-*s", HEADING_WIDTH, heading);
}

/* Leaves out what was not observed, and the whole line if nothing was. */
static void write_figures(const char *heading, const json_t *object, const struct figure *figures,
			  size_t count, FILE *out)
{
	bool started = false;

	for (size_t i = 0; i < count; i++) {
		const json_t *value = json_object_get(object, figures[i].key);
		char text[WEIR_QUANTITY_BYTES];

		if (!json_is_number(value))
			continue;
		if (!started)
			write_heading(heading, out);
		fprintf(out, "%s%s %s", started ? ", " : "", figures[i].label,
			weir_result_format(figures[i].key, value, text));
		started = true;
	}
	if (started)
		fputc('\n', out);
}

static void write_totals(const json_t *totals, FILE *out)
{
	write_figures("Frames", totals, frame_totals, WEIR_DIM(frame_totals), out);
	write_figures("Control", totals, control_totals, WEIR_DIM(control_totals), out);
	write_figures("ICRC", totals, icrc_totals, WEIR_DIM(icrc_totals), out);
	fputc('\n', out);
}

static int write_expectations(const json_t *expectations, FILE *out, struct weir_error *err)
{
	static const char *const titles[] = {"expect", ">value", "verdict"};
	struct weir_table table = WEIR_TABLE(titles);
	const json_t *entry;
	size_t index;

	json_array_foreach(expectations, index, entry) {
		char text[WEIR_COMPARED_BYTES];

		weir_table_add(&table, "%s", weir_result_text(entry, "expect"));
		weir_table_add(&table, "%s", weir_result_format_expectation(entry, text));
		weir_table_add(&table, "%s", weir_result_text(entry, "verdict"));
	}
	return weir_table_finish(&table, out, err);
}

static void write_clock(const json_t *result, FILE *out)
{
	const char *clock = weir_result_text(result, "clock");
	char elapsed_text[WEIR_QUANTITY_BYTES];
	char wall_text[WEIR_QUANTITY_BYTES];
	const char *elapsed =
		weir_result_format("elapsed_s", json_object_get(result, "elapsed_s"), elapsed_text);
	const char *wall =
		weir_result_format("wall_s", json_object_get(result, "wall_s"), wall_text);

	write_heading("Clock", out);
	if (strcmp(clock, "virtual") == 0)
		fprintf(out, "%s of virtual time, simulated in %s", elapsed, wall);
	else if (strcmp(clock, "slowed") == 0)
		fprintf(out, "%s live, slowed %g times to %s of wall-clock time", elapsed,
			json_number_value(json_object_get(result, "slowdown")), wall);
	else
		fprintf(out, "%s live, in wall-clock time", elapsed);
	fprintf(out, "; seed %" JSON_INTEGER_FORMAT "\n",
		json_integer_value(json_object_get(result, "seed")));
}

/* A rate over rings says nothing of a wire or of memory bandwidth, so the reader must be told. */
const char *weir_summary_links(const json_t *tester)
{
	static const struct {
		const char *links;
		const char *text;
	} kinds[] = {
		{"ring", "rings in one process: frames passed by pointer, and were not copied"},
		{"memif", "memif between two processes"},
		{"device", "DPDK devices"},
		{"mixed", "of several kinds; on rings, frames passed by pointer"},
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

int weir_summary_write(json_t *result, FILE *out, struct weir_error *err)
{
	int status = weir_job_tables_write(json_object_get(result, "jobs"), out, err);

	if (status == 0)
		status = weir_port_table_write(json_object_get(result, "nodes"), out, err);
	if (status == 0)
		status = weir_watch_tables_write(result, out, err);
	if (status == 0)
		status = weir_lldp_write_ports(json_object_get(result, "nodes"), out, err);
	if (status == 0)
		status = weir_peer_table_write(json_object_get(result, "peers"), out, err);
	if (status == 0)
		status = weir_findings_write(result, out, err);
	if (status < 0)
		return status;
	write_totals(json_object_get(result, "totals"), out);
	status = write_expectations(json_object_get(result, "expectations"), out, err);
	weir_uplinks_write(result, HEADING_WIDTH, out);
	write_clock(result, out);
	write_tester(json_object_get(result, "tester"), out);
	weir_switch_process_write(json_object_get(result, "switch"), out);
	write_figures("MPI", json_object_get(result, "mpi"), mpi_figures, WEIR_DIM(mpi_figures),
		      out);
	weir_summary_write_verdict(result, out);
	return status;
}
