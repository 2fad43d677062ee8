/* SPDX-License-Identifier: BSD-3-Clause */
/* The page at /, which shows the ports and renews itself. It needs no script. */
#include "control/call.h"
#include "result/html_parts.h"
#include "result/text.h"

static const struct weir_column columns[] = {
	{"Node", "node"},
	{"Port", "port"},
	{"Link", "link"},
	{">Speed", "speed_bps"},
	{">Received", "rx_frames"},
	{">Sent", "tx_frames"},
	{">Queue", "queue_bytes"},
	{">Paused", "paused_s"},
	{">PFC sent", "pfc_tx_frames"},
	{">Marked", "ecn_marked_frames"},
	{">Drops", "drops"},
};

int weir_page_write(struct weir_control *control, FILE *out)
{
	struct weir_error err;
	struct weir_call call = weir_call_begin(control, "ports", &err);
	const int rc = weir_get_ports(&call) != 0 || call.out_of_memory ? -ENOMEM : 0;

	if (rc == 0) {
		fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
		      "<meta http-equiv=\"refresh\" content=\"2\"><title>weir</title><style>\n",
		      out);
		weir_html_style(out);
		fputs("</style></head><body>\n", out);
		weir_html_element("h1", call.lab->path, out);
		weir_html_table("Ports", call.rows, NULL, columns, RTE_DIM(columns), out);
		fputs("<p><a href=\"metrics\">Metrics</a></p></body></html>\n", out);
	}
	json_decref(call.answer);
	return rc;
}
