/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/dot.h"

#include <glib.h>

#include "base/units.h"
#include "check/tiers.h"

/* A name may be a keyword of the language, such as "node". */
static void put_quoted(const char *before, const char *text, FILE *out)
{
	fprintf(out, "%s\"", before);
	for (; *text != '\0'; text++) {
		if (*text == '"' || *text == '\\')
			fputc('\\', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

static void put_tier(const struct weir_lab *lab, const uint32_t *tiers, uint32_t tier, FILE *out)
{
	fprintf(out, "\t{\n\t\trank = same;\n\t\tnode [shape = %s];\n",
		tier == 0 ? "ellipse" : "box");
	for (uint32_t i = 0; i < lab->node_count; i++) {
		const struct weir_node_spec *node = &lab->nodes[i];

		if (tiers[i] != tier)
			continue;
		put_quoted("\t\t", node->name, out);
		fputs(node->kind == WEIR_NODE_SWITCH && node->sw.external ? " [style = dashed];\n"
									  : ";\n",
		      out);
	}
	fputs("\t}\n", out);
}

static void put_link(const struct weir_lab *lab, const struct weir_port_spec *upper, FILE *out)
{
	const struct weir_port_spec *lower = &lab->ports[upper->peer];
	char speed[WEIR_QUANTITY_BYTES];

	put_quoted("\t", lab->nodes[upper->node].name, out);
	put_quoted(" -- ", lab->nodes[lower->node].name, out);
	put_quoted(" [label = ", weir_format_rate((double)upper->speed_bps, speed), out);
	put_quoted(", taillabel = ", upper->name, out);
	put_quoted(", headlabel = ", lower->name, out);
	fputs("];\n", out);
}

void weir_dot_write(const struct weir_lab *lab, FILE *out)
{
	g_autofree uint32_t *tiers = weir_tiers_find(lab);
	uint32_t top = 0;

	for (uint32_t node = 0; node < lab->node_count; node++)
		top = MAX(top, tiers[node]);
	fputs("graph lab {\n\tranksep = 1.5;\n\tedge [fontsize = 9];\n", out);
	for (uint32_t tier = top + 1; tier-- > 0;)
		put_tier(lab, tiers, tier, out);
	/* dot puts the first node of an edge above the second. */
	for (uint32_t node = 0; node < lab->node_count; node++) {
		WEIR_FOR_EACH_LINK(port, lab, node) {
			const uint32_t far_tier = tiers[weir_far_node(lab, port)];

			if (tiers[node] > far_tier ||
			    (tiers[node] == far_tier && port < lab->ports[port].peer))
				put_link(lab, &lab->ports[port], out);
		}
	}
	fputs("}\n", out);
}
