/* SPDX-License-Identifier: BSD-3-Clause */
#include "program/trace/trace.h"

#include <stdlib.h>

#include "base/alloc.h"

struct replay {
	struct weir_trace_cursor cursor;
	weir_op_id *ids; /* of the latest records, by their numbers modulo WEIR_TRACE_REACH */
};

static const struct weir_trace *trace_of(const struct weir_program_rank *rank)
{
	return (const struct weir_trace *)rank->program;
}

void weir_trace_cursor_open(struct weir_trace_cursor *cursor, const struct weir_trace *trace,
			    uint32_t rank)
{
	const uint64_t first = trace->ranks[rank].first_record;

	cursor->records = trace->records + first;
	cursor->count = trace->ranks[rank].record_count;
	cursor->next = 0;
	cursor->reader.first = first * sizeof(*cursor->records);
	cursor->reader.end = (first + cursor->count) * sizeof(*cursor->records);
	weir_paged_file_enter(trace->file, &cursor->reader);
}

void weir_trace_cursor_close(struct weir_trace_cursor *cursor, const struct weir_trace *trace)
{
	weir_paged_file_leave(trace->file, &cursor->reader);
}

static int open_rank(struct weir_program_rank *rank, struct weir_error *err)
{
	struct replay *replay = rank->state;

	weir_trace_cursor_open(&replay->cursor, trace_of(rank), rank->index);
	replay->ids =
		weir_alloc_lines(MIN(replay->cursor.count, WEIR_TRACE_REACH), sizeof(weir_op_id));
	return replay->ids != NULL ? 0 : WEIR_NO_MEMORY(err);
}

static void close_rank(struct weir_program_rank *rank)
{
	struct replay *replay = rank->state;

	weir_trace_cursor_close(&replay->cursor, trace_of(rank));
	free(replay->ids);
}

static void begin(struct weir_program_rank *rank)
{
	((struct replay *)rank->state)->cursor.next = 0;
}

static enum weir_unfolded unfold(struct weir_program_rank *rank, G_GNUC_UNUSED uint64_t now_ps)
{
	const struct weir_trace *trace = trace_of(rank);
	struct replay *replay = rank->state;
	const uint64_t number = replay->cursor.next;
	weir_op_id *id = &replay->ids[number % WEIR_TRACE_REACH];

	if (number == replay->cursor.count)
		return WEIR_UNFOLDED_ALL;
	if (number >= WEIR_TRACE_REACH && !weir_program_has_finished(rank, *id))
		return WEIR_UNFOLDED_FOR_NOW;

	const struct weir_trace_record *record = weir_trace_take(&replay->cursor);
	struct weir_op op = {
		.kind = record->kind,
		.communicator = weir_trace_communicator(trace, rank->index, record),
		.name = trace->names->pdata[record->name],
		.tag = record->node,
	};

	if (op.kind != WEIR_OP_CALL)
		op.time_ps = record->amount;
	else if (op.communicator != WEIR_TRACE_NOBODY)
		op.bytes = record->amount;
	else
		op.kind = WEIR_OP_DELAY;
	for (unsigned int i = 0; i < WEIR_OP_MAX_NEEDS && record->needs[i] != 0; i++)
		op.needs[i] = replay->ids[(number - record->needs[i]) % WEIR_TRACE_REACH];
	*id = weir_program_add(rank, &op);
	return WEIR_UNFOLDED_SOME;
}

static void free_trace(struct weir_program *program)
{
	struct weir_trace *trace = (struct weir_trace *)program;

	for (uint32_t i = 0; i < trace->rank_count; i++)
		g_free(trace->ranks[i].communicators);
	for (uint32_t i = 0; i < trace->total_count; i++)
		g_free(trace->totals[i].group);
	g_free(trace->ranks);
	g_free(trace->totals);
	g_ptr_array_unref(trace->names);
	weir_paged_file_destroy(trace->file);
	g_free(trace);
}

struct weir_trace *weir_trace_create(void)
{
	static const struct weir_program_source source = {
		.open = open_rank,
		.close = close_rank,
		.begin = begin,
		.unfold = unfold,
		.free = free_trace,
	};
	struct weir_trace *trace = g_new0(struct weir_trace, 1);

	trace->program = (struct weir_program){
		.source = &source, .state_bytes = sizeof(struct replay), .batch = 1};
	trace->file = weir_paged_file_create();
	trace->names = g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(trace->names, NULL);
	return trace;
}

json_t *weir_trace_describe(const struct weir_program *program)
{
	const struct weir_trace *trace = (const struct weir_trace *)program;
	json_t *groups = json_object();

	for (uint32_t i = 0; i < trace->total_count; i++) {
		const struct weir_trace_total *total = &trace->totals[i];

		if (json_object_get(groups, total->group) == NULL)
			json_object_set_new(groups, total->group, json_object());
		json_object_set_new(json_object_get(groups, total->group), total->kind,
				    json_pack("{s:I, s:I}", "calls", (json_int_t)total->calls,
					      "size_bytes", (json_int_t)total->bytes));
	}
	return json_pack("{s:s, s:I, s:I, s:o}", "format", trace->format, "nodes",
			 (json_int_t)trace->nodes, "dependencies", (json_int_t)trace->dependencies,
			 "groups", groups);
}
