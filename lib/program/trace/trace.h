/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A trace of any format, as a program. Its reader turns it into records, one for each operation, in
 * an order in which each needs only earlier ones. A rank adds them to its graph in that order.
 */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "os/paged_file.h"
#include "program/program.h"

/* A record is added only once the one so many before it has finished, so none need name that. */
#define WEIR_TRACE_REACH 65536
/* In place of a communicator: the rank is alone in that group, or has no such neighbour. */
#define WEIR_TRACE_NOBODY UINT32_MAX

struct weir_trace_record {
	uint64_t node; /* its id, or its line, in the file */
	uint64_t amount; /* the bytes of a call, or else a time in ps */
	uint32_t call; /* of a call: an index into the rank's `communicators` */
	uint16_t needs[WEIR_OP_MAX_NEEDS]; /* each is so many records before this one; 0 is none */
	uint16_t name; /* an index into the trace's `names` */
	uint16_t kind; /* an enum weir_op_kind */
};

/* Ranks that the file describes together share their records. */
struct weir_trace_rank {
	uint64_t first_record;
	uint64_t record_count;
	uint32_t *communicators;
};

/* The calls of one kind in one group, counted once in each file, with the sizes that it gives. */
struct weir_trace_total {
	char *group;
	const char *kind;
	uint64_t calls;
	uint64_t bytes;
};

struct weir_trace {
	struct weir_program program;
	struct weir_paged_file *file;
	const struct weir_trace_record *records;
	struct weir_trace_rank *ranks;
	uint32_t rank_count;
	GPtrArray *names;
	/* What the files hold. */
	const char *format;
	uint64_t nodes;
	uint64_t dependencies;
	struct weir_trace_total *totals;
	uint32_t total_count;
};

/* An empty one. weir_program_free() frees it. */
struct weir_trace *weir_trace_create(void);
/* What its files hold, for `weir check` and for a result. */
json_t *weir_trace_describe(const struct weir_program *program);

/* A rank's place in its records. */
struct weir_trace_cursor {
	struct weir_paged_reader reader;
	const struct weir_trace_record *records;
	uint64_t count;
	uint64_t next;
};

/* On the main thread. The cursor must not move in memory until it is closed. */
void weir_trace_cursor_open(struct weir_trace_cursor *cursor, const struct weir_trace *trace,
			    uint32_t rank);
void weir_trace_cursor_close(struct weir_trace_cursor *cursor, const struct weir_trace *trace);

static inline const struct weir_trace_record *weir_trace_take(struct weir_trace_cursor *cursor)
{
	atomic_store_explicit(&cursor->reader.at,
			      cursor->reader.first + cursor->next * sizeof(*cursor->records),
			      memory_order_relaxed);
	return &cursor->records[cursor->next++];
}

static inline uint32_t weir_trace_communicator(const struct weir_trace *trace, uint32_t rank,
					       const struct weir_trace_record *record)
{
	return record->kind == WEIR_OP_CALL ? trace->ranks[rank].communicators[record->call]
					    : WEIR_TRACE_NOBODY;
}
