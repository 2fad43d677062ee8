/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * htsim queues a connection's messages as they become ready, but an edge of a graph has its steps
 * in a fixed order. That order is known among messages with a start time, and can be foreseen among
 * those with a trigger. It is not known between the two kinds, so each has a connection of its own.
 */
#include "reader/data/connections.h"

#include <stdlib.h>

void weir_connections_init(struct weir_connections *connections, const struct weir_lines *lines,
			   struct weir_matrix_spec *matrix)
{
	*connections = (struct weir_connections){
		.lines = lines,
		.matrix = matrix,
		.timed = g_hash_table_new(NULL, NULL),
		.triggered = g_hash_table_new(NULL, NULL),
	};
}

void weir_connections_free(struct weir_connections *connections)
{
	g_hash_table_unref(connections->timed);
	g_hash_table_unref(connections->triggered);
}

static const struct weir_matrix_flow *find(const struct weir_matrix_spec *matrix, GHashTable *flows,
					   uint32_t id)
{
	const uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(flows, GUINT_TO_POINTER(id)));

	return number != 0 ? &matrix->flows[number - 1] : NULL;
}

int weir_connections_assign(struct weir_connections *connections, uint32_t id, bool is_message)
{
	struct weir_matrix_spec *matrix = connections->matrix;
	struct weir_matrix_flow *flow = &matrix->flows[matrix->flow_count - 1];
	GHashTable *alike = flow->trigger != 0 ? connections->triggered : connections->timed;
	GHashTable *unlike = flow->trigger != 0 ? connections->timed : connections->triggered;
	const struct weir_matrix_flow *before = NULL;

	if (is_message) {
		if (id == 0)
			return WEIR_REFUSE_LINE(connections->lines, flow->line,
						"a msg needs the id of its connection, from 1");
		before = find(matrix, alike, id);

		const struct weir_matrix_flow *other = before ?: find(matrix, unlike, id);

		if (other != NULL &&
		    (other->sender != flow->sender || other->receiver != flow->receiver))
			return WEIR_REFUSE_LINE(connections->lines, flow->line,
						"line %u already defines connection %u as %u->%u",
						other->line, id, other->sender, other->receiver);
	}
	flow->connection = before != NULL ? before->connection : matrix->connection_count++;
	g_hash_table_insert(alike, GUINT_TO_POINTER(id), GUINT_TO_POINTER(matrix->flow_count));
	return 0;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Triggered flows keep to their turns, so that none stands before one that it waits for. */
static int compare_flows(const void *left, const void *right)
{
	const struct weir_matrix_flow *a = left, *b = right;
	int order = compare_numbers(a->connection, b->connection);

	if (order == 0 && a->trigger == 0)
		order = compare_numbers(a->start_ps, b->start_ps);
	return order ?: compare_numbers(a->turn, b->turn);
}

void weir_connections_sort(struct weir_matrix_spec *matrix)
{
	if (matrix->connection_count < matrix->flow_count)
		qsort(matrix->flows, matrix->flow_count, sizeof(*matrix->flows), compare_flows);
	matrix->first_flows = g_new(uint32_t, matrix->connection_count + 1);
	matrix->first_flows[matrix->connection_count] = matrix->flow_count;
	for (uint32_t i = matrix->flow_count; i-- > 0;)
		matrix->first_flows[matrix->flows[i].connection] = i;
}
