/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/trace/builder.h"

#include <inttypes.h>
#include <math.h>

#include "text/escape.h"

#define MAX_NAMES 4096
#define NAME_BYTES 80

void weir_trace_builder_init(struct weir_trace_builder *builder,
			     const struct weir_job_reader *reader)
{
	*builder = (struct weir_trace_builder){
		.reader = reader,
		.err = reader->err,
		.trace = weir_trace_create(),
		.communicators = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
						       (GDestroyNotify)g_bytes_unref, NULL),
		.names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.paths = g_ptr_array_new_with_free_func(g_free),
	};
	reader->job->program = &builder->trace->program;
}

void weir_trace_builder_free(struct weir_trace_builder *builder)
{
	g_hash_table_unref(builder->communicators);
	g_hash_table_unref(builder->names);
	g_hash_table_unref(builder->totals);
	g_ptr_array_unref(builder->paths);
}

int weir_trace_set_rank_count(struct weir_trace_builder *builder, uint32_t count)
{
	struct weir_ranks *ranks = &builder->reader->job->from;

	if (count > ranks->count)
		return WEIR_REFUSE(weir_job_blame(builder->reader, "ranks", "file"), builder->err,
				   "the trace has %u ranks, but the job has only %u", count,
				   ranks->count);
	ranks->count = builder->trace->rank_count = count;
	builder->trace->ranks = g_new0(struct weir_trace_rank, count);
	return 0;
}

static uint64_t scale(uint64_t amount, double factor)
{
	return factor == 1 ? amount : (uint64_t)ceil((double)amount * factor);
}

static int append(struct weir_trace_builder *builder, struct weir_trace_record record,
		  const uint64_t *needs, size_t need_count)
{
	const uint64_t number = ++builder->record_count;

	for (size_t i = 0, kept = 0; i < need_count; i++) {
		if (number - needs[i] < WEIR_TRACE_REACH)
			record.needs[kept++] = (uint16_t)(number - needs[i]);
	}
	return weir_paged_file_append(builder->trace->file, &record, sizeof(record), builder->err);
}

int weir_trace_add_record(struct weir_trace_builder *builder, struct weir_trace_record record,
			  uint64_t *needs, size_t need_count, uint64_t *number)
{
	const struct weir_trace_record join = {.node = record.node, .kind = WEIR_OP_DELAY};
	size_t count = 0;
	int rc = 0;

	for (size_t i = 0; i < need_count; i++) {
		if (needs[i] != 0)
			needs[count++] = needs[i];
	}
	/* A record has room for a few needs. Others that take no time join the rest. */
	for (; rc == 0 && count > WEIR_OP_MAX_NEEDS; count -= WEIR_OP_MAX_NEEDS - 1) {
		rc = append(builder, join, &needs[count - WEIR_OP_MAX_NEEDS], WEIR_OP_MAX_NEEDS);
		needs[count - WEIR_OP_MAX_NEEDS] = builder->record_count;
	}
	record.amount =
		scale(record.amount, record.kind == WEIR_OP_CALL ? builder->settings.size_scale
								 : builder->settings.compute_scale);
	rc = rc ?: append(builder, record, needs, count);
	*number = builder->record_count;
	return rc;
}

uint16_t weir_trace_name(struct weir_trace_builder *builder, const char *name)
{
	GPtrArray *names = builder->trace->names;
	char start[NAME_BYTES];

	g_strlcpy(start, name, sizeof(start));

	const unsigned int known = GPOINTER_TO_UINT(g_hash_table_lookup(builder->names, start));

	if (known != 0 || names->len == MAX_NAMES || name[0] == '\0')
		return (uint16_t)known;
	g_hash_table_insert(builder->names, g_strdup(start), GUINT_TO_POINTER(names->len));
	g_ptr_array_add(names, weir_text_escape(start));
	return (uint16_t)(names->len - 1);
}

static GBytes *key_of(const struct weir_communicator *communicator, int64_t tag)
{
	GString *key = g_string_new(NULL);

	g_string_printf(key, "%s %u %u %" PRId64 " ", communicator->group, communicator->pattern,
			communicator->root, tag);
	g_string_append_len(key, (const char *)communicator->members,
			    (gssize)(communicator->member_count * sizeof(uint32_t)));
	return g_string_free_to_bytes(key);
}

int weir_trace_find_communicator(struct weir_trace_builder *builder,
				 const struct weir_communicator *wanted, int64_t tag,
				 uint32_t *number)
{
	struct weir_program *program = &builder->trace->program;
	g_autoptr(GBytes) key = key_of(wanted, tag);
	const unsigned int known =
		GPOINTER_TO_UINT(g_hash_table_lookup(builder->communicators, key));

	*number = known != 0 ? known - 1 : WEIR_TRACE_NOBODY;
	if (known != 0 || wanted->member_count < 2)
		return 0;
	if (program->communicator_count == WEIR_MAX_COMMUNICATORS)
		return WEIR_FAIL(builder->err, EINVAL,
				 "the trace has more than %d groups and pairs of ranks",
				 WEIR_MAX_COMMUNICATORS);
	*number = weir_program_add_communicator(program, wanted);
	if (wanted->pattern == WEIR_PATTERN_ALLREDUCE)
		program->communicators[*number].algorithm = builder->settings.algorithm;
	g_hash_table_insert(builder->communicators, g_steal_pointer(&key),
			    GUINT_TO_POINTER(*number + 1));
	return 0;
}

void weir_trace_use_communicator(struct weir_trace_builder *builder, uint32_t number, double bytes,
				 uint64_t most_bytes)
{
	if (number == WEIR_TRACE_NOBODY)
		return;

	struct weir_communicator *communicator = &builder->trace->program.communicators[number];

	communicator->most_bytes =
		MAX(communicator->most_bytes, scale(most_bytes, builder->settings.size_scale));
	builder->bytes += 2 * bytes * builder->settings.size_scale;
}

uint32_t weir_trace_find_total(struct weir_trace_builder *builder, const char *group,
			       const char *kind)
{
	struct weir_trace *trace = builder->trace;
	g_autofree char *key = g_strconcat(group, " ", kind, NULL);
	const unsigned int known = GPOINTER_TO_UINT(g_hash_table_lookup(builder->totals, key));

	if (known != 0)
		return known - 1;

	const struct weir_trace_total total = {.group = g_strdup(group), .kind = kind};

	WEIR_APPEND(trace->totals, trace->total_count, total);
	g_hash_table_insert(builder->totals, g_steal_pointer(&key),
			    GUINT_TO_POINTER(trace->total_count));
	return trace->total_count - 1;
}

char *weir_trace_locate(const struct weir_trace_builder *builder, uint32_t rank, uint64_t node)
{
	const char *path = builder->paths->pdata[builder->paths->len > 1 ? rank : 0];

	return g_strdup_printf("%.300s%s%" PRIu64, path, builder->nodes_are_lines ? ":" : ", node ",
			       node);
}
