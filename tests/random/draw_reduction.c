/* SPDX-License-Identifier: BSD-3-Clause */
/* Switches that reduce, in a random lab. */
#include "draw.h"
#include "reader/reduce/tree_search.h"

void draw_reduction(struct pen *pen)
{
	if (!pen->reduces)
		return;
	SAY(pen, "  reduction = { enabled = true; trees = 128; slots = %u; };\n",
	    chance(pen, 10) ? 0 : spread(pen, 1, 1024));
	/* On every port, so that the links between switches have faults too. */
	if (pen->faulty && chance(pen, 70))
		draw_impairment(pen);
}

bool draws_in_network(struct pen *pen, const struct weir_lab *lab, unsigned int percent)
{
	if (!pen->reduces || lab->tenant_count > 0 || !chance(pen, percent))
		return false;

	struct weir_tree_end *ends = calloc(lab->node_count, sizeof(*ends));
	struct weir_tree_search search;
	uint32_t count = 0;

	if (ends == NULL)
		abort();
	for (uint32_t node = 0; node < lab->node_count; node++) {
		if (lab->nodes[node].kind == WEIR_NODE_HOST &&
		    !lab->nodes[node].host.is_second_plane)
			ends[count++].rank.node = node;
	}
	weir_tree_search_init(&search, lab);

	/* A long ring of routers is too deep. */
	const bool has_tree = weir_tree_search_lay(&search, ends, count);

	weir_tree_search_free(&search);
	free(ends);
	return has_tree;
}
