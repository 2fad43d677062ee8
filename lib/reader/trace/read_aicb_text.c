/* SPDX-License-Identifier: BSD-3-Clause */
/* The form of AICB's workloads that SimAI reads: a line of settings, and a row for each layer. */
#include "base/macros.h"
#include "reader/trace/aicb.h"
#include "reader/trace/csv.h"

#define MAX_ROWS (1 << 20)
#define MAX_TIME_NS (WEIR_TRACE_MAX_NODE_S * UINT64_C(1000000000))
#define REFUSE(r, ...) WEIR_REFUSE_LINE((r)->lines, (r)->lines->number, __VA_ARGS__)

enum pass {
	FORWARD,
	INPUT_GRADIENT,
	WEIGHT_GRADIENT,
	PASSES
};

struct row {
	uint32_t line;
	uint16_t name;
	bool begins_micro_batch;
	uint64_t update_ns;
	struct work {
		uint64_t compute_ns;
		uint64_t bytes;
		bool has_call;
		enum weir_pattern pattern;
		enum weir_aicb_group group;
	} work[PASSES];
};

struct text_reader {
	struct weir_trace_builder *builder;
	struct weir_lines *lines;
	bool is_micro;
	uint64_t tp, ep, pp, vpp, ranks, pp_bytes, checkpoints;
	struct row *rows;
	uint32_t row_count;
	struct weir_aicb_section section;
	/* The latest records of the work that blocks a rank, and of its weights' collectives. */
	uint64_t last;
	uint64_t last_of_weights;
};

static int read_number(struct text_reader *r, const char *what, uint64_t min, uint64_t max,
		       uint64_t *value)
{
	return weir_lines_number(r->lines, what, weir_lines_word(r->lines), min, max, value);
}

static int read_setting(struct text_reader *r, const char *word)
{
	const struct {
		const char *name;
		uint64_t min, max, *value;
	} settings[] = {
		{"model_parallel_NPU_group", 1, WEIR_MAX_RANKS, &r->tp},
		{"ep", 1, WEIR_MAX_RANKS, &r->ep},
		{"pp", 1, WEIR_MAX_RANKS, &r->pp},
		{"vpp", 1, MAX_ROWS, &r->vpp},
		{"all_gpus", 1, WEIR_MAX_RANKS, &r->ranks},
		{"pp_comm", 0, WEIR_TRACE_MAX_CALL_BYTES, &r->pp_bytes},
		{"checkpoint_initiates", 0, MAX_ROWS, &r->checkpoints},
	};
	const size_t length = strcspn(word, ":");

	for (size_t i = 0; i < WEIR_DIM(settings); i++) {
		const char *name = settings[i].name;

		if (length != strlen(name) || strncmp(word, name, length) != 0)
			continue;
		word += length + (word[length] == ':');
		return weir_lines_number(r->lines, name, *word ? word : weir_lines_word(r->lines),
					 settings[i].min, settings[i].max, settings[i].value);
	}
	return 0;
}

static int read_settings(struct text_reader *r)
{
	const char *kind = weir_lines_word(r->lines);
	int rc = 0;

	r->is_micro = strcmp(kind, "MICRO") == 0;
	if (!r->is_micro && strcmp(kind, "DATA") != 0 &&
	    !g_str_has_prefix(kind, "HYBRID_TRANSFORMER"))
		return REFUSE(r,
			      "found \"%.40s\", but a trace is Chakra's .et, AICB's CSV, or AICB's "
			      "text that begins with MICRO, DATA or HYBRID_TRANSFORMER",
			      kind);
	for (const char *word; rc == 0 && (word = weir_lines_word(r->lines)) != NULL;)
		rc = read_setting(r, word);
	if (rc == 0 && r->checkpoints > 0)
		return REFUSE(r, "weir does not replay checkpoint_initiates; write the layers that "
				 "are computed again as rows");
	if (rc == 0 && r->ranks % (r->tp * r->pp * r->ep) != 0)
		return REFUSE(r, "%u ranks cannot be divided among TP %u, PP %u and EP %u",
			      (uint32_t)r->ranks, (uint32_t)r->tp, (uint32_t)r->pp,
			      (uint32_t)r->ep);
	return rc;
}

static int read_collective(struct text_reader *r, struct work *work)
{
	static const struct {
		const char *name;
		enum weir_pattern pattern;
	} collectives[] = {
		{"ALLREDUCE", WEIR_PATTERN_ALLREDUCE},
		{"ALLGATHER", WEIR_PATTERN_ALL_GATHER},
		{"REDUCESCATTER", WEIR_PATTERN_REDUCE_SCATTER},
		{"ALLTOALL", WEIR_PATTERN_ALL_TO_ALL},
		{"BROADCAST", WEIR_PATTERN_BROADCAST},
	};
	const char *word = weir_lines_word(r->lines) ?: "";

	for (size_t i = 0; i < WEIR_DIM(collectives); i++) {
		if (!g_str_has_prefix(word, collectives[i].name))
			continue;

		const char *suffix = word + strlen(collectives[i].name);

		if (strcmp(suffix, "_EP") == 0)
			work->group = WEIR_AICB_EP;
		else if (strcmp(suffix, "_DP_EP") == 0)
			work->group = WEIR_AICB_DP_EP;
		else if (*suffix != '\0')
			break;
		work->pattern = collectives[i].pattern;
		work->has_call = true;
	}
	if (!work->has_call && strcmp(word, "NONE") != 0)
		return REFUSE(
			r, "\"%.40s\" is not a collective, such as ALLREDUCE, ALLTOALL_EP or NONE",
			word);
	return 0;
}

static int read_row(struct text_reader *r)
{
	const char *name = weir_lines_word(r->lines);
	struct row row = {
		.line = r->lines->number,
		.name = weir_trace_name(r->builder, name),
		.begins_micro_batch = strcmp(name, "embedding_layer") == 0,
		/* Older files have the optimizer's all-gather in the forward pass of this row. */
		.work = {{.group = strcmp(name, "grad_norm") == 0 ? WEIR_AICB_DP : WEIR_AICB_TP},
			 {.group = WEIR_AICB_TP},
			 {.group = WEIR_AICB_DP}},
	};
	int rc = 0;

	weir_lines_word(r->lines); /* always -1 */
	for (struct work *work = row.work; rc == 0 && work < row.work + PASSES; work++) {
		rc = read_number(r, "a compute time", 0, MAX_TIME_NS, &work->compute_ns);
		rc = rc ?: read_collective(r, work);
		rc = rc ?: read_number(r, "a size", 0, WEIR_TRACE_MAX_CALL_BYTES, &work->bytes);
	}
	WEIR_APPEND(r->rows, r->row_count, row);
	return rc
		       ?: read_number(r, "the update's time", 0, MAX_TIME_NS,
				      &r->rows[r->row_count - 1].update_ns);
}

static int read_rows(struct text_reader *r)
{
	uint64_t count = 0;
	int rc = weir_lines_next(r->lines)
			 ? read_number(r, "the count of rows", 1, MAX_ROWS, &count)
			 : REFUSE(r, "the file ends before its count of rows");

	while (rc == 0 && weir_lines_next(r->lines))
		rc = r->row_count < count ? read_row(r)
					  : REFUSE(r,
						   "the file has more than the %u rows that it "
						   "counts",
						   r->row_count);
	if (rc == 0 && r->row_count < count)
		return WEIR_REFUSE_LINE(r->lines, r->lines->number - 1,
					"the file ends after %u of its %u rows", r->row_count,
					(uint32_t)count);
	return rc;
}

static int add_time(struct text_reader *r, const struct row *row, enum weir_op_kind kind,
		    uint64_t time_ns, uint64_t *last)
{
	const struct weir_trace_record record = {
		.node = row->line, .amount = time_ns * WEIR_NS, .name = row->name, .kind = kind};

	return time_ns > 0 ? weir_trace_add_record(r->builder, record, &(uint64_t){*last}, 1, last)
			   : 0;
}

/* A rank waits for the collectives of activations, and goes on beside those of weights. */
static int add_work(struct text_reader *r, const struct row *row, enum pass pass)
{
	const struct work *work = &row->work[pass];
	const uint64_t dp = r->ranks / r->tp / r->pp;
	const struct weir_aicb_call call = {
		.pattern = work->pattern,
		.group = work->group,
		.group_size = (uint32_t)(work->group == WEIR_AICB_EP	  ? r->ep
					 : work->group == WEIR_AICB_DP_EP ? dp / r->ep
									  : 0),
	};
	const struct weir_trace_record record = {
		.node = row->line, .amount = work->bytes, .name = row->name};
	const int rc = add_time(r, row, WEIR_OP_COMPUTE, work->compute_ns, &r->last);
	uint64_t needs[] = {r->last, r->last_of_weights};

	if (rc < 0 || !work->has_call)
		return rc;
	if (pass != WEIGHT_GRADIENT)
		return weir_aicb_add_call(&r->section, call, record, needs, 1, &r->last);
	r->builder->overlapping_records += 2;
	return weir_aicb_add_call(&r->section, call, record, needs, 2, &r->last_of_weights)
		       ?: add_time(r, row, WEIR_OP_DELAY, row->update_ns, &r->last_of_weights);
}

/* The file has no rows for these, but gives their size. A rank does not wait for its sends. */
static int add_handover(struct text_reader *r, const struct row *row, int stage_step, bool receives)
{
	const struct weir_aicb_call call = {.pattern = WEIR_PATTERN_SEND_RECEIVE,
					    .group = WEIR_AICB_PP,
					    .stage_step = stage_step,
					    .receives = receives};
	const struct weir_trace_record record = {.node = row->line, .amount = r->pp_bytes};
	uint64_t sent;

	if (r->pp == 1 || r->pp_bytes == 0)
		return 0;
	r->builder->overlapping_records += !receives;
	return weir_aicb_add_call(&r->section, call, record, &(uint64_t){r->last}, 1,
				  receives ? &r->last : &sent);
}

/*
 * Hands a model chunk's data to the next stage in the direction of `step`, or takes it from the one
 * before. Between chunks it also `wraps` from one end of the pipeline to the other.
 */
static int hand_over(struct text_reader *r, const struct row *row, int step, bool wraps,
		     bool receives)
{
	const int towards_peer = receives ? -step : step;
	const int rc = add_handover(r, row, towards_peer, receives);

	return rc == 0 && wraps ? add_handover(r, row, -towards_peer * (int)(r->pp - 1), receives)
				: rc;
}

/* Some rows that follow each other. */
struct rows {
	const struct row *first;
	uint32_t count;
};

static int add_forward(struct text_reader *r, struct rows rows)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < rows.count; i++)
		rc = add_work(r, &rows.first[i], FORWARD);
	return rc;
}

static int add_backward(struct text_reader *r, struct rows rows)
{
	int rc = 0;

	for (uint32_t i = rows.count; rc == 0 && i-- > 0;)
		rc = add_work(r, &rows.first[i], INPUT_GRADIENT)
			     ?: add_work(r, &rows.first[i], WEIGHT_GRADIENT);
	return rc;
}

/* One pass of a micro-batch through one of a stage's `vpp` model chunks. */
static int add_chunk(struct text_reader *r, struct rows micro_batch, uint32_t chunk,
		     bool is_forward)
{
	const uint32_t from = (uint32_t)((uint64_t)micro_batch.count * chunk / r->vpp);
	const uint32_t to = (uint32_t)((uint64_t)micro_batch.count * (chunk + 1) / r->vpp);
	const struct rows rows = {micro_batch.first + from, to - from};
	const struct row *last = &rows.first[rows.count - 1];
	const bool has_earlier = chunk > 0, has_later = chunk + 1 < r->vpp;

	if (is_forward)
		return hand_over(r, rows.first, 1, has_earlier, true) ?: add_forward(r, rows) ?: hand_over(r, last, 1, has_later, false);
	return hand_over(r, last, -1, has_later, true) ?: add_backward(r, rows) ?: hand_over(r, rows.first, -1, has_earlier, false);
}

/* Without a row that begins one, all the rows are one micro-batch. */
static GArray *list_micro_batches(const struct text_reader *r)
{
	GArray *all = g_array_new(false, false, sizeof(struct rows));

	for (const struct row *row = r->rows; row < r->rows + r->row_count; row++) {
		if (row->begins_micro_batch)
			g_array_append_vals(all, &(struct rows){row, 0}, 1);
		if (all->len > 0)
			g_array_index(all, struct rows, all->len - 1).count++;
	}
	if (all->len == 0)
		g_array_append_vals(all, &(struct rows){r->rows, r->row_count}, 1);
	return all;
}

static int check_chunks(struct text_reader *r, const struct rows *micro_batches, uint32_t count)
{
	/* Without traffic between stages, there is nothing to interleave. */
	if (r->pp == 1 || r->pp_bytes == 0)
		r->vpp = 1;
	for (uint32_t i = 0; i < count; i++) {
		if (micro_batches[i].count < r->vpp)
			return WEIR_REFUSE_LINE(r->lines, micro_batches[i].first->line,
						"this micro-batch has %u rows, which cannot be "
						"divided among the %u model chunks of vpp",
						micro_batches[i].count, (uint32_t)r->vpp);
	}
	return 0;
}

/* Every micro-batch goes through one model chunk before any goes through the next. */
static int add_step(struct text_reader *r)
{
	g_autoptr(GArray) list = list_micro_batches(r);
	const struct rows *micro_batches = &g_array_index(list, struct rows, 0);
	/* The rows before the first micro-batch are the step's own. */
	const struct rows own = {r->rows, (uint32_t)(micro_batches->first - r->rows)};
	int rc = check_chunks(r, micro_batches, list->len) ?: add_forward(r, own);
	const uint32_t passes = (uint32_t)r->vpp * list->len;

	for (uint32_t i = 0; rc == 0 && i < passes; i++)
		rc = add_chunk(r, micro_batches[i % list->len], i / list->len, true);
	for (uint32_t i = passes; rc == 0 && i-- > 0;)
		rc = add_chunk(r, micro_batches[i % list->len], i / list->len, false);
	return rc ?: add_backward(r, own);
}

/* A microbenchmark has no backward pass: its rows run from the top. */
static int add_micro(struct text_reader *r)
{
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < r->row_count * PASSES; i++)
		rc = add_work(r, &r->rows[i / PASSES], i % PASSES);
	return rc;
}

int weir_read_aicb_text(struct weir_trace_builder *builder, struct weir_lines *lines)
{
	struct text_reader r = {
		builder,
		lines,
		.tp = 1,
		.ep = 1,
		.pp = 1,
		.vpp = 1,
		.ranks = builder->reader->job->from.count,
		.section = {.builder = builder, .lines = lines},
	};
	int rc = read_settings(&r) ?: read_rows(&r);
	const struct weir_aicb_shape shape = {(uint32_t)r.ranks, (uint32_t)r.pp, (uint32_t)r.tp};

	builder->trace->format = "aicb-text";
	builder->trace->nodes = r.row_count;
	rc = rc ?: weir_trace_set_rank_count(builder, shape.ranks);
	rc = rc ?: (r.is_micro ? add_micro : add_step)(&r);
	r.section.record_count = builder->record_count;
	g_free(r.rows);
	return rc ?: weir_aicb_assign(&r.section, &shape, 0, shape.ranks);
}
