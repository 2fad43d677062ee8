/* SPDX-License-Identifier: BSD-3-Clause */
/* Lays trees over the switches that reduce, and spreads them over the links. */
#pragma once

#include "spec/reduction.h"

struct weir_tree_search {
	const struct weir_lab *lab;
	uint32_t switch_count;
	uint8_t **distances; /* in links, from each switch that has been asked for to every other */
	uint32_t *trees_at_port; /* so far: by port, those that go up by it */
	uint32_t *trees_at_switch;
	/* Of the last tree, by switch. One that is not in it has no children. */
	struct weir_reduction_hop *hops;
};

void weir_tree_search_init(struct weir_tree_search *search, const struct weir_lab *lab);
void weir_tree_search_free(struct weir_tree_search *search);

/* The switch at the far end of a port's link, or NULL. It looks through wires. */
const struct weir_node_spec *weir_far_switch(const struct weir_lab *lab, uint32_t port);

/*
 * Given the ends' ranks, whose own switches all reduce, sets their depths, switches and routes.
 * False if no root is near enough to them all.
 */
bool weir_tree_search_lay(struct weir_tree_search *search, struct weir_tree_end *ends,
			  uint32_t count);
