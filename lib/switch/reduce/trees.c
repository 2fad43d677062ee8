/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The trees that a switch is part of, and how they share its slots. A rank sends a chunk only once
 * each switch above it has promised a slot, so no contribution ever has to wait for one.
 */
#include <glib.h>

#include "spec/reduction.h"
#include "switch/reduce/reducer.h"

/* 13 days. */
#define LONGEST_LIFETIME 60U

int weir_tree_table_init(struct weir_tree_table *table, const struct weir_reduction_spec *spec,
			 unsigned int ports)
{
	const uint32_t port_words = WEIR_DIV_CEIL(ports, 64);
	const size_t slot_bytes = sizeof(struct weir_slot) + port_words * sizeof(uint64_t);
	const size_t tree_bytes = slot_bytes * 2 * weir_reduction_share(spec, 1, 1);

	*table = (struct weir_tree_table){
		.spec = spec,
		.trees = g_new0(struct weir_tree, spec->trees),
		.free_slots = spec->slots,
		.port_words = port_words,
		.slot_bytes = slot_bytes,
		.sweep_ps = WEIR_NEVER,
		/* Most of these pages are never touched, and take no memory. */
		.slots = calloc(spec->trees, tree_bytes),
		.qpns = calloc(spec->trees, ports * sizeof(uint32_t)),
	};
	if (table->slots == NULL || table->qpns == NULL)
		return -ENOMEM;
	table->last = table->trees;
	for (size_t i = 0; i < spec->trees; i++) {
		table->trees[i].slots = table->slots + i * tree_bytes;
		table->trees[i].qpns = table->qpns + i * ports;
	}
	return 0;
}

void weir_tree_table_free(struct weir_tree_table *table)
{
	g_free(table->trees);
	free(table->slots);
	free(table->qpns);
}

#define FOR_EACH_TREE(tree, table) \
	for (struct weir_tree * (tree) = (table)->trees; \
	     (tree) < (table)->trees + (table)->spec->trees; (tree)++)

struct weir_tree *weir_tree_find(struct weir_tree_table *table, uint32_t id)
{
	if (table->last->is_used && table->last->id == id)
		return table->last;
	FOR_EACH_TREE(tree, table) {
		if (tree->is_used && tree->id == id)
			return table->last = tree;
	}
	return NULL;
}

/* How many of the trees before `end` are of the same job as `own`. */
static uint32_t count_siblings(const struct weir_tree_table *table, const struct weir_tree *own,
			       const struct weir_tree *end)
{
	uint32_t count = 0;

	for (const struct weir_tree *tree = table->trees; tree < end; tree++)
		count += tree->is_used && (tree->id ^ own->id) >> WEIR_REDUCTION_TREE_BITS == 0;
	return count;
}

/* A tree that has more than its new share gives the rest back as its chunks get their results. */
static void divide_slots(struct weir_tree_table *table)
{
	const struct weir_tree *end = table->trees + table->spec->trees;
	uint32_t jobs = 0;

	FOR_EACH_TREE(tree, table)
		jobs += tree->is_used && count_siblings(table, tree, tree) == 0;
	FOR_EACH_TREE(tree, table) {
		if (tree->is_used)
			tree->share = weir_reduction_share(table->spec, jobs,
							   count_siblings(table, tree, end));
	}
}

static void forget(struct weir_tree_table *table, struct weir_tree *tree)
{
	table->free_slots += (uint32_t)(tree->limit - tree->oldest - 1);
	tree->is_used = false;
}

void weir_tree_remove(struct weir_tree_table *table, struct weir_tree *tree)
{
	forget(table, tree);
	divide_slots(table);
}

/* Forgets the trees whose ranks have gone silent, as when their process was killed. */
static void sweep(struct weir_tree_table *table, const struct weir_tree *spared, uint64_t now_ps)
{
	if (now_ps < table->sweep_ps)
		return;
	table->sweep_ps = WEIR_NEVER;
	FOR_EACH_TREE(tree, table) {
		if (tree->is_used && tree != spared && tree->expires_ps <= now_ps)
			forget(table, tree);
		else if (tree->is_used)
			table->sweep_ps = RTE_MIN(table->sweep_ps, tree->expires_ps);
	}
	divide_slots(table);
}

void weir_tree_refresh(struct weir_tree_table *table, struct weir_tree *tree, unsigned int lifetime,
		       uint64_t now_ps)
{
	tree->expires_ps = now_ps + (UINT64_C(1) << RTE_MIN(lifetime, LONGEST_LIFETIME));
	table->sweep_ps = RTE_MIN(table->sweep_ps, tree->expires_ps);
}

struct weir_tree *weir_tree_add(struct weir_tree_table *table,
				const struct weir_reduction_message *message, uint64_t now_ps)
{
	sweep(table, NULL, now_ps);
	FOR_EACH_TREE(tree, table) {
		if (tree->is_used)
			continue;
		tree->is_used = true;
		tree->id = message->tree;
		tree->hop = message->route[0];
		tree->window = message->window;
		/* It begins one wrap up, so that no chunk's number is ever negative. */
		tree->oldest =
			WEIR_PSN_MASK + 1 + ((message->psn - message->distance) & WEIR_PSN_MASK);
		tree->limit = tree->oldest + 1;
		memset(tree->slots, 0, table->slot_bytes * 2 * tree->window);
		divide_slots(table);
		return tree;
	}
	return NULL;
}

void weir_tree_promise(struct weir_tree_table *table, struct weir_tree *tree, uint64_t limit,
		       uint64_t now_ps)
{
	limit = RTE_MIN(limit, tree->oldest + tree->window);
	if (limit <= tree->limit)
		return;
	if (limit > tree->oldest + tree->share || limit - tree->limit > table->free_slots)
		sweep(table, tree, now_ps);
	limit = RTE_MIN(limit, tree->oldest + tree->share);
	limit = RTE_MIN(limit, tree->limit + table->free_slots);
	if (limit <= tree->limit)
		return;
	table->free_slots -= (uint32_t)(limit - tree->limit);
	tree->limit = limit;
}

void weir_tree_advance(struct weir_tree_table *table, struct weir_tree *tree)
{
	for (;;) {
		const struct weir_slot *slot = weir_tree_slot(table, tree, tree->oldest);

		if (slot->chunk != tree->oldest || slot->state != WEIR_SLOT_DONE)
			break;
		if (++tree->oldest == tree->limit)
			tree->limit++;
		else
			table->free_slots++;
	}
	WEIR_DEBUG_ASSERT(table->free_slots <= table->spec->slots);
}

static bool keeps_to_its_slots(const struct weir_tree_table *table, const struct weir_tree *tree)
{
	for (uint32_t i = 0; i < 2 * tree->window; i++) {
		const struct weir_slot *slot = weir_tree_slot(table, tree, i);

		if ((slot->state == WEIR_SLOT_ADDING || slot->state == WEIR_SLOT_SENT_UP) &&
		    (slot->chunk < tree->oldest || slot->chunk >= tree->limit))
			return false;
	}
	return tree->limit > tree->oldest && tree->limit - tree->oldest <= tree->window;
}

bool weir_reducer_audit(const struct weir_reducer *reducer)
{
	if (reducer == NULL)
		return true;

	const struct weir_tree_table *table = &reducer->table;
	uint64_t slots = table->free_slots;

	FOR_EACH_TREE(tree, table) {
		if (tree->is_used && !keeps_to_its_slots(table, tree))
			return false;
		slots += tree->is_used ? tree->limit - tree->oldest - 1 : 0;
	}
	return slots == table->spec->slots;
}
