/* SPDX-License-Identifier: BSD-3-Clause */
/* The HTML report as a whole: the order of its parts. */
#include "report/html/html.h"

#include <glib.h>

#include "report/html/explorer.h"
#include "report/html/html_parts.h"
#include "report/text/probe_columns.h"
#include "report/text/summary.h"
#include "report/text/uet_figures.h"

/* The figures beneath the verdict. A result has only some of them. */
static const struct weir_column headlines[] = {
	{"frames received", "totals.data_rx_frames"},
	{"drops", "totals.drops"},
	{"retransmitted", "totals.retransmitted_frames"},
	{"PFC frames received", "totals.pfc_rx_frames"},
	{"ECN marks", "totals.ecn_marked_frames"},
	{"CNPs", "totals.cnp_tx_frames"},
	{"watchdog storms", "totals.watchdog_storms"},
	{"frames", "capture.frames"},
	{"RoCEv2 frames", "capture.roce_frames"},
	{"ICRC errors", "capture.icrc_errors"},
	{"NAKs", "capture.naks"},
	{"CNPs", "capture.cnps"},
	{"PFC frames", "capture.pfc_frames"},
};

static void put_tester(json_t *tester, FILE *out)
{
	const char *links = weir_summary_links(tester);

	/* A `tester` that has only an empty list of shortfalls is left out. */
	if (json_object_size(tester) > 1 ||
	    json_array_size(json_object_get(tester, "shortfalls")) > 0)
		weir_html_facts("Tester", tester, out);
	if (links != NULL)
		fprintf(out, "<p class=\"note\">The links were %s.</p>", links);
}

/* A qualification is meant to be printed too, and paper cannot be unfolded. */
static void put_settings(const char *name, const json_t *result, const char *key, FILE *out)
{
	const char *which = json_object_get(result, "sweep") != NULL	 ? " of the first point"
			    : json_object_get(result, "tuning") != NULL	 ? " of the first run"
			    : json_object_get(result, "learned") != NULL ? " that was learned"
									 : "";
	g_autofree char *title = g_strconcat(name, which, NULL);

	weir_html_json(title, json_object_get(result, key),
		       json_object_get(result, "tests") != NULL, out);
}

/* A device's figures run to thousands, so the page has its totals and a row for each port. */
static void put_devices(json_t *devices, FILE *out)
{
	static const struct weir_column columns[] = {
		{"up", "up"},
		{">frames in", "rx_frames"},
		{">frames out", "tx_frames"},
		{">drops in", "rx_drops"},
		{">drops out", "tx_drops"},
		{">FCS errors", "fcs_errors"},
		{">FEC corrected", "fec_corrected_blocks"},
		{">FEC uncorrectable", "fec_uncorrectable_blocks"},
		{">pre-FEC BER", "pre_fec_ber"},
	};
	json_auto_t *brief = json_object();
	const char *name;
	json_t *device;

	json_object_foreach(devices, name, device) {
		json_object_set_new(brief, name, json_copy(device));
		if (weir_result_is_device(device))
			json_object_del(json_object_get(brief, name), "ports");
	}
	weir_html_facts("Device under test", brief, out);
	json_object_foreach(devices, name, device) {
		if (weir_result_is_device(device))
			weir_html_table("The device's ports", json_object_get(device, "ports"),
					name, columns, WEIR_DIM(columns), out);
	}
}

static void put_probe(json_t *probe, FILE *out)
{
	static const struct weir_column tests[] = {{"can run", "runs"}, {"why not", "reason"}};
	json_t *ports = json_object_get(probe, "ports");
	json_auto_t *rest = json_copy(probe);

	json_object_del(rest, "ports");
	json_object_del(rest, "qualify");
	weir_html_table("Frames", ports, "port", weir_probe_frame_columns,
			WEIR_DIM(weir_probe_frame_columns), out);
	weir_html_table("Pause frames", ports, "port", weir_probe_pause_columns,
			WEIR_DIM(weir_probe_pause_columns), out);
	weir_html_facts("Notes", rest, out);
	weir_html_table("The tests of weir qualify", json_object_get(probe, "qualify"), "test",
			tests, WEIR_DIM(tests), out);
}

static void put_body(json_t *result, FILE *out)
{
	static const struct weir_column hooks[] = {
		{"verdict", "verdict"}, {"hook", "name"}, {">took", "wall_s"}};
	static const struct weir_column checks[] = {{"check", "check"},
						    {"verdict", "verdict"},
						    {"finding", "finding"},
						    {"command", "command"}};
	json_auto_t *shown = weir_result_without_uet_cnps(result);

	fputs("<body>", out);
	weir_html_header(result, out);
	weir_html_tiles(shown, headlines, WEIR_DIM(headlines), out);
	weir_html_comparison(result, out);
	weir_html_sweep(result, out);
	weir_html_tuning(result, out);
	weir_html_run_plots(result, out);
	weir_html_tests(result, out);
	weir_html_run_tables(shown, out);
	weir_html_analysis(result, out);
	weir_html_table("Checks", weir_column_value(result, "survey.checks"), NULL, checks,
			WEIR_DIM(checks), out);
	put_probe(json_object_get(result, "probe"), out);
	weir_html_table("Hooks", json_object_get(result, "hooks"), NULL, hooks, WEIR_DIM(hooks),
			out);
	weir_html_facts("Uplinks", json_object_get(result, "uplinks"), out);
	put_devices(json_object_get(result, "dut"), out);
	put_tester(json_object_get(result, "tester"), out);
	weir_html_facts("MPI", json_object_get(result, "mpi"), out);
	put_settings("Lab", result, "lab", out);
	put_settings("Profile", result, "profile", out);
	fputs("\n</body></html>", out);
}

void weir_result_html(json_t *result, FILE *out)
{
	g_autofree char *title = weir_html_title(result);

	weir_html_head(title, weir_html_has_series(result) ? WEIR_HTML_SCRIPTED : WEIR_HTML_STYLED,
		       out);
	put_body(result, out);
}

void weir_html_outcome(json_t *result, FILE *out)
{
	json_auto_t *shown = weir_result_without_uet_cnps(result);

	weir_html_header(result, out);
	weir_html_tiles(shown, headlines, WEIR_DIM(headlines), out);
	weir_explorer_write_place(out);
	weir_html_run_tables(shown, out);
}
