/* SPDX-License-Identifier: BSD-3-Clause */
#include "check/dot.h"

#include <glib.h>
#include <math.h>

#include "base/units.h"
#include "check/tiers.h"
#include "spec/direct.h"

#define NODE_INCHES 0.9 /* between the middles of two nodes that are side by side */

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

static void put_link(const struct weir_lab *lab, const struct weir_port_spec *upper,
		     const char *attributes, FILE *out)
{
	const struct weir_port_spec *lower = &lab->ports[upper->peer];
	char speed[WEIR_QUANTITY_BYTES];

	put_quoted("\t", lab->nodes[upper->node].name, out);
	put_quoted(" -- ", lab->nodes[lower->node].name, out);
	put_quoted(" [label = ", weir_format_rate((double)upper->speed_bps, speed), out);
	put_quoted(", taillabel = ", upper->name, out);
	put_quoted(", headlabel = ", lower->name, out);
	fprintf(out, "%s];\n", attributes);
}

/* In inches. */
struct point {
	double x, y;
};

/*
 * The groups lie round a circle, with a gap between them. Routers with global links are innermost,
 * and hosts outermost. `host` is from 0 to 1 among a leaf's hosts, or negative for the router.
 */
static struct point dragonfly_point(const struct weir_direct_spec *fabric, uint32_t router,
				    double host)
{
	const uint32_t leaves = fabric->group_leaves, spines = fabric->group_routers - leaves;
	const uint32_t place = router % fabric->group_routers;
	const double width = MAX(leaves * fabric->leaf_hosts, spines);
	const double radius = MAX(3, NODE_INCHES * (width + 1) * fabric->group_count / (2 * M_PI));
	const double along = place < leaves ? (place + (host < 0 ? 0.5 : host)) / leaves
					    : (place - leaves + 0.5) / spines;
	const double turns = (weir_direct_group(fabric, router) + along * width / (width + 1)) /
			     fabric->group_count;
	const double distance = radius + 1.5 * ((spines > 0 && place < leaves) + (host >= 0));

	return (struct point){distance * sin(2 * M_PI * turns), distance * cos(2 * M_PI * turns)};
}

/* Rows and columns are bent, so that a wrap-around link does not hide behind its ring. */
static double bend_inches(const struct weir_direct_spec *fabric, uint32_t router,
			  uint32_t dimension)
{
	const double along =
		weir_torus_place(fabric, router, dimension) / (fabric->shape[dimension] - 1.0);

	return 1.8 * along * (1 - along);
}

/* A grid, with the planes of a third dimension side by side and each a little lower. */
static struct point torus_point(const struct weir_direct_spec *fabric, uint32_t router, double host)
{
	const double row = NODE_INCHES * fabric->leaf_hosts, pitch = row + 1.5;
	const uint32_t plane = fabric->dimensions > 2 ? weir_torus_place(fabric, router, 2) : 0;
	const double x = weir_torus_place(fabric, router, 0) + plane * (fabric->shape[0] + 1.0);
	const double y = weir_torus_place(fabric, router, 1) + plane * 0.4;

	return (struct point){pitch * x + bend_inches(fabric, router, 1) +
				      (host < 0 ? 0 : 0.4 + host * row),
			      -2.2 * y + bend_inches(fabric, router, 0) - (host < 0 ? 0 : 1)};
}

/* A host that the lab has added to the fabric's own is left for neato to place. */
static void put_placed(const struct weir_lab *lab, uint32_t index, FILE *out)
{
	const struct weir_direct_spec *fabric = lab->direct;
	const struct weir_node_spec *node = &lab->nodes[index];
	const bool is_host = node->kind == WEIR_NODE_HOST;
	const uint32_t port = is_host ? lab->ports[node->first_port].peer : node->first_port;

	put_quoted("\t", node->name, out);
	fprintf(out, " [shape = %s", is_host ? "ellipse" : "box");
	if (port != WEIR_NO_PORT && lab->ports[port].node < fabric->router_count) {
		const uint32_t router = lab->ports[port].node;
		const uint32_t number = port - lab->nodes[router].first_port;
		const double host = is_host ? (number + 0.5) / fabric->leaf_hosts : -1;
		const struct point at = fabric->topology == WEIR_TORUS
						? torus_point(fabric, router, host)
						: dragonfly_point(fabric, router, host);

		if (host < 1)
			fprintf(out, ", pos = \"%.2f,%.2f!\"", at.x, at.y);
	}
	fputs(!is_host && node->sw.external ? ", style = dashed];\n" : "];\n", out);
}

/* A dragonfly or a torus has no tiers to draw, so each node is pinned to its place. */
static void put_direct(const struct weir_lab *lab, FILE *out)
{
	fputs("graph lab {\n\tlayout = neato;\n\toutputorder = edgesfirst;\n"
	      "\tnode [style = filled, fillcolor = white];\n\tedge [fontsize = 9];\n",
	      out);
	for (uint32_t node = 0; node < lab->node_count; node++)
		put_placed(lab, node, out);
	for (uint32_t port = 0; port < lab->port_count; port++) {
		const struct weir_direct_link *link = &lab->direct->links[port];

		if (lab->ports[port].peer != WEIR_NO_PORT && port < lab->ports[port].peer)
			put_link(lab, &lab->ports[port],
				 link->is_global || link->wraps ? ", color = steelblue" : "", out);
	}
	fputs("}\n", out);
}

static void put_tiered(const struct weir_lab *lab, FILE *out)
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
				put_link(lab, &lab->ports[port], "", out);
		}
	}
	fputs("}\n", out);
}

void weir_dot_write(const struct weir_lab *lab, FILE *out)
{
	if (lab->direct != NULL)
		put_direct(lab, out);
	else
		put_tiered(lab, out);
}
