/* SPDX-License-Identifier: BSD-3-Clause */
/* The head of a page, with the styles and scripts of assets/ in it. */
#include <glib.h>

#include "report/html/asset_texts.h"
#include "report/html/html_parts.h"
#include "text/escape.h"

#define SHA256_BYTES 32

/* The comments keep the page well formed as XML, too. */
#define SCRIPT(own) \
	"//<![CDATA[\n/*\n" WEIR_DYGRAPHS_LICENCE "*/\n" WEIR_DYGRAPHS \
	"\n(() => {\n'use strict';\n" own "})();\n//]]>"

/* The content security policy names our script by its hash, so that no other can run. */
static void put_script_policy(const char *script, FILE *out)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	guint8 hash[SHA256_BYTES];
	gsize bytes = sizeof(hash);

	g_checksum_update(checksum, (const guchar *)script, -1);
	g_checksum_get_digest(checksum, hash, &bytes);

	g_autofree char *text = g_base64_encode(hash, bytes);

	fprintf(out, "; script-src 'sha256-%s'", text);
}

void weir_html_head(const char *title, enum weir_html_assets assets, FILE *out)
{
	const char *script = assets == WEIR_HTML_LIVE	    ? SCRIPT(WEIR_SCRIPTS WEIR_LIVE_SCRIPTS)
			     : assets == WEIR_HTML_SCRIPTED ? SCRIPT(WEIR_SCRIPTS)
							    : NULL;

	fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"/>\n"
	      "<meta name=\"generator\" content=\"weir\"/>\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"/>\n"
	      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
	      "style-src 'unsafe-inline'; img-src data:",
	      out);
	if (script != NULL)
		put_script_policy(script, out);
	fprintf(out, "%s\"/>\n<link rel=\"icon\" href=\"data:,\"/>\n",
		assets == WEIR_HTML_LIVE ? "; connect-src 'self'" : "");
	weir_html_element("title", title, out);
	if (assets != WEIR_HTML_BARE)
		fputs("\n<style>\n" WEIR_STYLES "</style>", out);
	if (script != NULL)
		fprintf(out, "\n<script>%s</script>", script);
	fputs("</head>\n", out);
}
