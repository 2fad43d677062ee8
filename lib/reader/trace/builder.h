/* SPDX-License-Identifier: BSD-3-Clause */
/* What the readers of all formats of trace share: they make records and communicators with it. */
#pragma once

#include "program/trace/trace.h"
#include "reader/data/lines.h"

#define WEIR_TRACE_MAX_CALL_BYTES (UINT64_C(1) << 40)
#define WEIR_TRACE_MAX_NODE_S 3600

/* The job's keys. */
struct weir_trace_settings {
	enum weir_algorithm algorithm;
	double compute_scale;
	double size_scale;
	double gpu_flops; /* or 0 */
	bool setup;
	uint32_t window;
};

struct weir_trace_builder {
	const struct weir_job_reader *reader;
	struct weir_trace_settings settings;
	struct weir_error *err;
	struct weir_trace *trace;
	uint64_t record_count;
	GHashTable *communicators; /* their numbers from 1, by what tells them apart */
	GHashTable *names; /* likewise */
	GHashTable *totals; /* likewise */
	GPtrArray *paths; /* by rank; or one for all */
	bool nodes_are_lines;
	bool ranks_differ; /* they do not all have the same records */
	uint64_t overlapping_records; /* of AICB's: those that later rows do not wait for */
	double bytes; /* more than an iteration sends */
};

void weir_trace_builder_init(struct weir_trace_builder *builder,
			     const struct weir_job_reader *reader);
void weir_trace_builder_free(struct weir_trace_builder *builder);

/* Gives the trace so many ranks, and leaves the job only its first so many. */
int weir_trace_set_rank_count(struct weir_trace_builder *builder, uint32_t count);

/*
 * Appends a record, scaled as the job says, and sets *number to its number, which counts from 1.
 * `needs` has such numbers, or zeros; any amount of them. It is used up.
 */
int weir_trace_add_record(struct weir_trace_builder *builder, struct weir_trace_record record,
			  uint64_t *needs, size_t need_count, uint64_t *number);
/* For a record's `name`. A trace with thousands of names goes without the later ones. */
uint16_t weir_trace_name(struct weir_trace_builder *builder, const char *name);

/*
 * Finds or makes the communicator with that pattern, group, root, members and `tag`. It is
 * WEIR_TRACE_NOBODY if it has only one member.
 */
int weir_trace_find_communicator(struct weir_trace_builder *builder,
				 const struct weir_communicator *wanted, int64_t tag,
				 uint32_t *number);
/* Notes that one member makes calls of `bytes` in all, and of at most `most_bytes`, unscaled. */
void weir_trace_use_communicator(struct weir_trace_builder *builder, uint32_t number, double bytes,
				 uint64_t most_bytes);
/* Returns the index of one of the trace's `totals`. `kind` must be static. */
uint32_t weir_trace_find_total(struct weir_trace_builder *builder, const char *group,
			       const char *kind);

/* Such as "x.3.et, node 7". The caller frees it. */
char *weir_trace_locate(const struct weir_trace_builder *builder, uint32_t rank, uint64_t node);

/* check_calls.c: refuses a trace whose ranks would wait for one another for ever. */
int weir_trace_check_calls(const struct weir_trace_builder *builder);

/* The formats. `path` is a file, or for Chakra also the common prefix of the ranks' files. */
int weir_read_chakra(struct weir_trace_builder *builder, const char *path);
int weir_read_aicb_text(struct weir_trace_builder *builder, struct weir_lines *lines);
int weir_read_aicb_csv(struct weir_trace_builder *builder, struct weir_lines *lines);
