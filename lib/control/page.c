/* SPDX-License-Identifier: BSD-3-Clause */
/* The live page at /: plots of the recent past, and a table of the ports. It refreshes itself. */
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "control/call.h"
#include "report/html/assets.h"
#include "report/html/html_parts.h"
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
	{"node", "node"},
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

/* The content security policy names our script by its hash, so that no other can run. */
static void put_head(const json_t *status, FILE *out)
{
	static const char script[] = WEIR_LIVE_PAGE_JS;
	unsigned char hash[SHA256_DIGEST_LENGTH], text[2 * SHA256_DIGEST_LENGTH];

	SHA256((const unsigned char *)script, strlen(script), hash);
	EVP_EncodeBlock(text, hash, sizeof(hash));
	fprintf(out,
		"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"/>\n"
		"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"/>\n"
		"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
		"style-src 'unsafe-inline'; script-src 'sha256-%s'; connect-src 'self'; "
		"img-src data:\"/>\n<link rel=\"icon\" href=\"data:,\"/>\n<title>weir %s: ",
		text, weir_result_text(status, "command"));
	weir_html_member(status, "lab", out);
	fputs("</title>\n<style>\n" WEIR_REPORT_CSS WEIR_LIVE_PAGE_CSS "</style>\n", out);
	fprintf(out, "<script>%s</script></head>\n", script);
}

static void put_storms(const struct weir_control *control, FILE *out)
{
	const struct weir_lab *lab = &control->spec->lab;
	unsigned int count = 0;

	fputs("<div class=\"reasons\">", out);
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
	fprintf(out, "<header class=\"card\" data-verdict=\"\"><h1><strong>live</strong> weir %s: ",
		weir_result_text(status, "command"));
	weir_html_member(status, "lab", out);
	fputs("</h1>", out);
	put_storms(control, out);
	fputs("<ul class=\"about\"><li>", out);
	if (control->live->options->slowdown == 1) {
		fputs("<b>Wall clock</b>", out);
	} else {
		fputs("<b>Slowed clock</b>: ", out);
		weir_html_member(status, "slowdown", out);
		fputs(" times slower than real time", out);
	}
	fputs("</li><li>", out);
	weir_html_member(status, "elapsed_s", out);
	fputs(" on that clock</li><li>weir " WEIR_VERSION "</li>"
	      "<li><a href=\"metrics\">Metrics</a></li></ul></header>",
	      out);
	weir_html_tiles(status, tiles, RTE_DIM(tiles), out);
}

static void put_plots(struct weir_control *control, FILE *out)
{
	const struct weir_run_plots recent = weir_recent_plots(control);

	if (recent.start_s < 0) {
		fputs("\n<section><h2>The last ", out);
		weir_html_number("length_s", -recent.start_s, out);
		fputs(" <small>in intervals of ", out);
		weir_html_member(recent.series, "interval_s", out);
		if (json_object_size(recent.jobs) > 0)
			fputs("; latency is since the start", out);
		fputs("</small></h2>", out);
		weir_run_plots_write(&recent, out);
		fputs("</section>", out);
	}
	weir_run_plots_free(&recent);
}

void weir_page_write(struct weir_control *control, FILE *out)
{
	struct weir_error err;
	struct weir_call call = weir_call_begin(control, "ports", &err);

	weir_get_status(&call);
	weir_get_ports(&call);
	put_head(call.answer, out);
	fputs("<body><p id=\"stale\" class=\"card\" role=\"alert\" hidden=\"\">"
	      "weir does not answer. This is the last that it said.</p>\n<main>",
	      out);
	put_header(control, call.answer, out);
	put_plots(control, out);
	weir_html_table("Ports", call.rows, NULL, columns, RTE_DIM(columns), out);
	fputs("\n</main></body></html>\n", out);
	json_decref(call.answer);
}
