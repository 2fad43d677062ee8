/* SPDX-License-Identifier: BSD-3-Clause */
/* The form of AICB's workloads that it runs on GPUs: a row for each call, stage by stage. */
#include "base/macros.h"
#include "reader/trace/aicb.h"
#include "reader/trace/csv.h"

#define MAX_STAGES 1024
/* More than the largest file has, so only its counts can reach this. */
#define MAX_RECORDS 10000000
#define MAX_BATCH 4
#define REFUSE(r, ...) WEIR_REFUSE_LINE((r)->lines, (r)->lines->number, __VA_ARGS__)

enum {
	TYPE,
	GROUP,
	GROUP_SIZE,
	SIZE,
	STAGE,
	ADDITIONAL,
	COUNT,
};
static const char *const columns[] = {
	[TYPE] = "comm_type",
	[GROUP] = "comm_group",
	[GROUP_SIZE] = "comm_group_size",
	[SIZE] = "msg_size",
	[STAGE] = "stage",
	[ADDITIONAL] = "additional",
	[COUNT] = "count",
	NULL,
};

static const struct type {
	const char *name;
	struct weir_aicb_call call;
} types[] = {
	{"all_reduce", {.pattern = WEIR_PATTERN_ALLREDUCE}},
	{"all_gather", {.pattern = WEIR_PATTERN_ALL_GATHER}},
	{"all_gather_into_tensor", {.pattern = WEIR_PATTERN_ALL_GATHER}},
	{"reduce_scatter", {.pattern = WEIR_PATTERN_REDUCE_SCATTER}},
	{"reduce_scatter_tensor", {.pattern = WEIR_PATTERN_REDUCE_SCATTER}},
	{"all_to_all", {.pattern = WEIR_PATTERN_ALL_TO_ALL}},
	{"broadcast", {.pattern = WEIR_PATTERN_BROADCAST}},
	{"reduce", {.pattern = WEIR_PATTERN_REDUCE}},
	{"barrier", {.pattern = WEIR_PATTERN_ALLREDUCE, .is_barrier = true}},
	{"isend", {.pattern = WEIR_PATTERN_SEND_RECEIVE}},
	{"irecv", {.pattern = WEIR_PATTERN_SEND_RECEIVE, .receives = true}},
};

static const char *const groups[] = {
	[WEIR_AICB_ALL] = "all",	   [WEIR_AICB_TP] = "tp_group",
	[WEIR_AICB_DP] = "dp_group",	   [WEIR_AICB_EP] = "ep_group",
	[WEIR_AICB_DP_EP] = "ep_dp_group", [WEIR_AICB_EP_TP] = "ep_tp_group",
	[WEIR_AICB_PP] = "pp_group",	   [WEIR_AICB_EMBEDDING] = "embedding_group",
};

struct csv_reader {
	struct weir_trace_builder *builder;
	struct weir_lines *lines;
	struct weir_csv csv;
	struct weir_aicb_section *sections;
	uint32_t section_count;
	uint32_t stage_ranks; /* 0 if the file names none */
	uint32_t tp, dp; /* likewise */
	/* Of the present section: the records that the next row waits for. */
	uint64_t last[MAX_BATCH];
	unsigned int batched; /* how many of those are sends and receives, in a row */
	uint64_t before_batch[MAX_BATCH];
	bool skips_rows; /* those of the set-up, which the first epoch_end ends */
};

static struct weir_aicb_section *present_section(const struct csv_reader *r)
{
	return &r->sections[r->section_count - 1];
}

static void begin_section(struct csv_reader *r)
{
	const struct weir_aicb_section section = {r->builder, r->lines,
						  .first_record = r->builder->record_count};

	WEIR_APPEND(r->sections, r->section_count, section);
	memset(r->last, 0, sizeof(r->last));
	r->batched = 0;
	r->skips_rows = !r->builder->settings.setup;
}

/* "[rank0 ~ rank127]", or "[ pp_stage1: [rank16, rank17, ...] ]". */
static int read_ranks(struct csv_reader *r)
{
	const char *at = strstr(r->lines->rest, "rank");
	const uint64_t first = at != NULL ? g_ascii_strtoull(at + 4, NULL, 10) : 1;
	const uint64_t last =
		at != NULL ? g_ascii_strtoull(g_strrstr(at, "rank") + 4, NULL, 10) : 0;

	if (r->section_count == 0)
		r->stage_ranks = (uint32_t)MIN(last, WEIR_MAX_RANKS) + 1;
	if (r->section_count == MAX_STAGES || last >= WEIR_MAX_RANKS ||
	    first != (uint64_t)r->section_count * r->stage_ranks ||
	    last + 1 != first + r->stage_ranks)
		return REFUSE(r,
			      "each stage must have as many ranks as the first, in order from 0, "
			      "as in [rank0 ~ rank127]");
	begin_section(r);
	return 0;
}

/* "CommType.all_reduce" without its prefix. */
static const char *bare(const char *cell)
{
	const char *dot = strchr(cell, '.');

	return dot != NULL ? dot + 1 : cell;
}

static int read_optional(struct csv_reader *r, const char *const *cells, unsigned int column,
			 uint64_t max, uint64_t *value)
{
	if (cells[column][0] == '\0' || strcmp(cells[column], "None") == 0)
		return 0;
	return weir_lines_number(r->lines, columns[column], cells[column], 1, max, value);
}

static int read_peer(struct csv_reader *r, const char *text, struct weir_aicb_call *call)
{
	const char *verb = call->receives ? "recv" : "send";

	call->group = WEIR_AICB_PP;
	call->stage_step = g_str_has_suffix(text, "_next") - g_str_has_suffix(text, "_prev");
	if (call->stage_step == 0 || !g_str_has_prefix(text, verb))
		return REFUSE(r, "this row names no peer: it needs %s_next or %s_prev in %s", verb,
			      verb, columns[ADDITIONAL]);
	return 0;
}

static int read_group(struct csv_reader *r, const char *const *cells, struct weir_aicb_call *call)
{
	uint64_t size = 0;

	while (call->group < WEIR_DIM(groups) &&
	       strcmp(groups[call->group], bare(cells[GROUP])) != 0)
		call->group++;
	if (call->group == WEIR_DIM(groups))
		return REFUSE(r, "\"%.40s\" is not a group, such as CommGroup.dp_group",
			      cells[GROUP]);

	const int rc = read_optional(r, cells, GROUP_SIZE, WEIR_MAX_RANKS, &size);

	call->group_size = (uint32_t)size;
	if (call->group == WEIR_AICB_TP)
		r->tp = r->tp ?: call->group_size;
	if (call->group == WEIR_AICB_DP)
		r->dp = r->dp ?: call->group_size;
	return rc;
}

static int read_call(struct csv_reader *r, const char *const *cells, struct weir_aicb_call *call)
{
	for (size_t i = 0; i < WEIR_DIM(types); i++) {
		if (strcmp(types[i].name, bare(cells[TYPE])) != 0)
			continue;
		*call = types[i].call;
		return call->pattern == WEIR_PATTERN_SEND_RECEIVE
			       ? read_peer(r, cells[ADDITIONAL], call)
			       : read_group(r, cells, call);
	}
	return REFUSE(r, "\"%.40s\" is not a comm_type, such as CommType.all_reduce", cells[TYPE]);
}

/*
 * A row waits for the one before. But Megatron begins a send and a receive together, and AICB
 * writes those as neighbours, so such a batch waits for the row before it. `call` may be NULL.
 */
static int add_row(struct csv_reader *r, const struct weir_aicb_call *call,
		   struct weir_trace_record record)
{
	const bool is_pair = call != NULL && call->pattern == WEIR_PATTERN_SEND_RECEIVE;
	uint64_t needs[MAX_BATCH];

	if (r->builder->record_count >= MAX_RECORDS)
		return REFUSE(r, "with their counts, the file has over %d rows", MAX_RECORDS);
	if (!is_pair || r->batched % MAX_BATCH == 0) {
		memcpy(r->before_batch, r->last, sizeof(r->last));
		memset(r->last, 0, sizeof(r->last));
		r->batched = 0;
	}
	memcpy(needs, r->before_batch, sizeof(needs));

	uint64_t *number = &r->last[r->batched];

	r->batched += is_pair;
	return call != NULL ? weir_aicb_add_call(present_section(r), *call, record, needs,
						 MAX_BATCH, number)
			    : weir_trace_add_record(r->builder, record, needs, MAX_BATCH, number);
}

/* Its size is a time in ns, or else the shapes of two matrices, which tell no time. */
static int read_computation(struct csv_reader *r, const char *size,
			    struct weir_trace_record *record)
{
	const int rc = g_ascii_isdigit(size[0])
			       ? weir_lines_number(r->lines, columns[SIZE], size, 0,
						   WEIR_TRACE_MAX_NODE_S * (WEIR_S / WEIR_NS),
						   &record->amount)
			       : 0;

	record->kind = WEIR_OP_COMPUTE;
	record->amount *= WEIR_NS;
	return rc;
}

static int read_row(struct csv_reader *r)
{
	const char *cells[WEIR_DIM(columns)];
	struct weir_trace_record record = {.node = r->lines->number};
	struct weir_aicb_call call = {0};
	uint64_t count = 1;

	weir_csv_row(&r->csv, r->lines, cells);
	r->builder->trace->nodes++;
	if (strcmp(bare(cells[TYPE]), "epoch_end") == 0) {
		r->skips_rows = false;
		return 0;
	}
	if (r->skips_rows)
		return 0;
	record.name = weir_trace_name(r->builder, cells[STAGE]);

	const bool computes = strcmp(bare(cells[TYPE]), "computation") == 0;
	int rc = computes ? read_computation(r, cells[SIZE], &record) : read_call(r, cells, &call);

	rc = rc ?: read_optional(r, cells, COUNT, 1 << 16, &count);
	if (rc == 0 && !computes && !call.is_barrier)
		rc = weir_lines_number(r->lines, columns[SIZE], cells[SIZE], 0,
				       WEIR_TRACE_MAX_CALL_BYTES, &record.amount);
	while (rc == 0 && count-- > 0)
		rc = add_row(r, computes ? NULL : &call, record);
	return rc;
}

static int read_line(struct csv_reader *r)
{
	if (r->lines->rest[strspn(r->lines->rest, " \t\"")] == '[')
		return read_ranks(r);
	/* Any other line above the first header is a title. */
	if (weir_csv_header(&r->csv, r->lines, columns) || r->csv.wanted == 0)
		return 0;
	if (r->section_count == 0)
		begin_section(r);

	const int rc = read_row(r);
	struct weir_aicb_section *section = present_section(r);

	section->record_count = r->builder->record_count - section->first_record;
	return rc;
}

/* Returns whether the section has calls of the embedding's group. */
static bool mark_embedding(struct weir_aicb_section *section, bool is_ignored)
{
	bool has_any = false;

	for (uint32_t i = 0; i < section->call_count; i++) {
		if (section->calls[i].group == WEIR_AICB_EMBEDDING) {
			section->calls[i].is_ignored = is_ignored;
			has_any = true;
		}
	}
	return has_any;
}

static int assign(const struct csv_reader *r)
{
	const uint32_t stage_ranks = r->stage_ranks ?: r->builder->reader->job->from.count;
	const struct weir_aicb_shape shape = {
		.ranks = stage_ranks * r->section_count,
		.stages = r->section_count,
		.tp = r->tp ?: MAX(stage_ranks / (r->dp ?: stage_ranks), 1),
	};
	int rc = weir_trace_set_rank_count(r->builder, shape.ranks);

	/* AICB writes the embedding's set-up for the last stage, but not for the first. */
	mark_embedding(present_section(r), !mark_embedding(r->sections, false));
	r->builder->ranks_differ = shape.stages > 1;
	for (uint32_t i = 0; rc == 0 && i < shape.stages; i++)
		rc = weir_aicb_assign(&r->sections[i], &shape, i * stage_ranks, stage_ranks);
	return rc;
}

int weir_read_aicb_csv(struct weir_trace_builder *builder, struct weir_lines *lines)
{
	struct csv_reader r = {.builder = builder, .lines = lines};
	int rc;

	builder->trace->format = "aicb-csv";
	do {
		rc = read_line(&r);
	} while (rc == 0 && weir_lines_next(lines));
	if (rc == 0 && builder->trace->nodes == 0)
		rc = WEIR_REFUSE_LINE(lines, 1,
				      "the file has no rows under a header with comm_type");
	rc = rc ?: assign(&r);
	g_free(r.sections);
	return rc;
}
