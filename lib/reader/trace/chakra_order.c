/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/trace/chakra_order.h"

#include <inttypes.h>

#define MAX_HELD (1 << 18)

struct node {
	struct weir_trace_record record;
	uint32_t chain;
	const uint64_t *dependencies;
	size_t dependency_count;
	/* Of a held node. */
	uint64_t *own_dependencies;
	size_t met; /* so many of its first dependencies have records */
	struct node *next; /* of those that wait for the same one */
	uint64_t turn; /* its place in the file */
	bool is_visited;
};

struct recent {
	uint64_t id;
	uint64_t number; /* of its record */
	uint32_t chain;
};

struct weir_chakra_order {
	struct weir_trace_builder *builder;
	uint64_t read;
	uint64_t written;
	GHashTable *written_ids; /* by id / 64, a word with a bit for each that has a record */
	GHashTable *recent_by_id;
	struct recent *recent; /* a ring of WEIR_TRACE_REACH */
	GHashTable *held; /* by id */
	GHashTable *waiters; /* by an id without a record, the latest node that waits for it */
	GArray *needs;
	struct chain {
		uint64_t last; /* the number of its latest record */
		/* The latest node that depends on one of its nodes, as `written` counts. */
		uint64_t needed_by;
		unsigned int need; /* where that is in `needs` */
	} chains[WEIR_CHAKRA_MAX_CHAINS];
};

G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));
#define KEY(id) GSIZE_TO_POINTER(id)

static void free_node(void *held)
{
	g_free(((struct node *)held)->own_dependencies);
	g_free(held);
}

/* g_direct_hash() would take only the lower half. */
static unsigned int hash_id(const void *key)
{
	return (unsigned int)(GPOINTER_TO_SIZE(key) ^ GPOINTER_TO_SIZE(key) >> 32);
}

struct weir_chakra_order *weir_chakra_order_create(struct weir_trace_builder *builder)
{
	struct weir_chakra_order *order = g_new0(struct weir_chakra_order, 1);

	order->builder = builder;
	order->written_ids = g_hash_table_new(hash_id, NULL);
	order->recent_by_id = g_hash_table_new(hash_id, NULL);
	order->recent = g_new(struct recent, WEIR_TRACE_REACH);
	order->held = g_hash_table_new_full(hash_id, NULL, NULL, free_node);
	order->waiters = g_hash_table_new(hash_id, NULL);
	order->needs = g_array_new(false, false, sizeof(uint64_t));
	return order;
}

void weir_chakra_order_destroy(struct weir_chakra_order *order)
{
	g_hash_table_unref(order->written_ids);
	g_hash_table_unref(order->recent_by_id);
	g_hash_table_unref(order->held);
	g_hash_table_unref(order->waiters);
	g_array_unref(order->needs);
	g_free(order->recent);
	g_free(order);
}

static uint64_t written_word(const struct weir_chakra_order *order, uint64_t id)
{
	return GPOINTER_TO_SIZE(g_hash_table_lookup(order->written_ids, KEY(id / 64)));
}

static bool is_written(const struct weir_chakra_order *order, uint64_t id)
{
	return written_word(order, id) >> id % 64 & 1;
}

static void remember(struct weir_chakra_order *order, struct recent node)
{
	struct recent *slot = &order->recent[order->written % WEIR_TRACE_REACH];

	if (order->written++ >= WEIR_TRACE_REACH)
		g_hash_table_remove(order->recent_by_id, KEY(slot->id));
	*slot = node;
	g_hash_table_insert(order->recent_by_id, KEY(node.id), slot);
	g_hash_table_insert(order->written_ids, KEY(node.id / 64),
			    KEY(written_word(order, node.id) | UINT64_C(1) << node.id % 64));
	order->chains[node.chain].last = node.number;
}

/* Of the records of one chain, it is enough to wait for the latest. */
static void add_need(struct weir_chakra_order *order, uint64_t number, uint32_t chain_index)
{
	struct chain *chain = &order->chains[chain_index];

	if (chain_index != 0 && chain->needed_by == order->written + 1) {
		uint64_t *need = &g_array_index(order->needs, uint64_t, chain->need);

		*need = MAX(*need, number);
		return;
	}
	chain->needed_by = order->written + 1;
	chain->need = order->needs->len;
	g_array_append_val(order->needs, number);
}

static int write_node(struct weir_chakra_order *order, const struct node *node)
{
	struct recent written = {.id = node->record.node, .chain = node->chain};

	g_array_set_size(order->needs, 0);
	if (node->chain != 0)
		add_need(order, order->chains[node->chain].last, node->chain);
	for (size_t i = 0; i < node->dependency_count; i++) {
		const struct recent *other =
			g_hash_table_lookup(order->recent_by_id, KEY(node->dependencies[i]));

		if (other != NULL)
			add_need(order, other->number, other->chain);
	}

	const int rc = weir_trace_add_record(order->builder, node->record,
					     (uint64_t *)(void *)order->needs->data,
					     order->needs->len, &written.number);

	remember(order, written);
	return rc;
}

static bool is_ready(const struct weir_chakra_order *order, struct node *node)
{
	while (node->met < node->dependency_count &&
	       is_written(order, node->dependencies[node->met]))
		node->met++;
	return node->met == node->dependency_count;
}

static void await_next(struct weir_chakra_order *order, struct node *node)
{
	void *awaited = KEY(node->dependencies[node->met]);

	node->next = g_hash_table_lookup(order->waiters, awaited);
	g_hash_table_insert(order->waiters, awaited, node);
}

static int compare_turns(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	const uint64_t first = ((const struct node *)a)->turn;
	const uint64_t second = ((const struct node *)b)->turn;

	return (first > second) - (first < second);
}

/* Moves the nodes that waited for `id` to `ready`, or has them wait for something else. */
static void wake(struct weir_chakra_order *order, uint64_t id, GSequence *ready)
{
	struct node *next = g_hash_table_lookup(order->waiters, KEY(id));

	g_hash_table_remove(order->waiters, KEY(id));
	for (struct node *node = next; node != NULL; node = next) {
		next = node->next;
		if (is_ready(order, node))
			g_sequence_insert_sorted(ready, node, compare_turns, NULL);
		else
			await_next(order, node);
	}
}

/* Writes the nodes that were held for `id`, and those held for them, in the order of the file. */
static int release(struct weir_chakra_order *order, uint64_t id)
{
	g_autoptr(GSequence) ready = g_sequence_new(NULL);
	int rc = 0;

	for (wake(order, id, ready); rc == 0 && !g_sequence_is_empty(ready);) {
		GSequenceIter *first = g_sequence_get_begin_iter(ready);
		const struct node *node = g_sequence_get(first);

		g_sequence_remove(first);
		rc = write_node(order, node);
		wake(order, node->record.node, ready);
		g_hash_table_remove(order->held, KEY(node->record.node));
	}
	return rc;
}

static void keep_earliest(G_GNUC_UNUSED void *id, void *node, void *context)
{
	struct node **earliest = context;

	if (*earliest == NULL || compare_turns(node, *earliest, NULL) < 0)
		*earliest = node;
}

/* Follows what the first held node waits for, to a node that is missing or round a cycle. */
static int refuse_held(struct weir_chakra_order *order, const char *missing, uint64_t *blamed)
{
	struct node *next = NULL, *node;

	g_hash_table_foreach(order->held, keep_earliest, &next);
	do {
		node = next;
		node->is_visited = true;
		next = g_hash_table_lookup(order->held, KEY(node->dependencies[node->met]));
	} while (next != NULL && !next->is_visited);
	*blamed = node->record.node;
	return WEIR_FAIL(order->builder->err, EINVAL, "it depends on node %" PRIu64 ", which %s",
			 node->dependencies[node->met],
			 next != NULL ? "depends on it in turn: the trace has a cycle" : missing);
}

int weir_chakra_order_add(struct weir_chakra_order *order, const struct weir_trace_record *record,
			  uint32_t chain, const uint64_t *dependencies, size_t dependency_count,
			  uint64_t *blamed)
{
	struct node node = {*record, chain, dependencies, dependency_count, .turn = order->read++};
	const uint64_t id = record->node;

	*blamed = id;
	if (is_written(order, id) || g_hash_table_contains(order->held, KEY(id)))
		return WEIR_FAIL(order->builder->err, EINVAL, "an earlier node has the same id");
	if (is_ready(order, &node)) {
		const int rc = write_node(order, &node);

		return rc == 0 && g_hash_table_contains(order->waiters, KEY(id))
			       ? release(order, id)
			       : rc;
	}
	if (g_hash_table_size(order->held) == MAX_HELD)
		return refuse_held(order, "has not come after 262,144 nodes that wait for it",
				   blamed);

	struct node *held = g_memdup2(&node, sizeof(node));

	held->dependencies = held->own_dependencies =
		g_memdup2(dependencies, dependency_count * sizeof(*dependencies));
	g_hash_table_insert(order->held, KEY(id), held);
	await_next(order, held);
	return 0;
}

int weir_chakra_order_finish(struct weir_chakra_order *order, uint64_t *blamed)
{
	return g_hash_table_size(order->held) > 0 ? refuse_held(order, "is not in the file", blamed)
						  : 0;
}
