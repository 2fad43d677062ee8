/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What AICB's two forms share. Their rows are those of many ranks, and name groups by their part in
 * the job. Ranks count through TP first, then DP, then the pipeline's stages.
 */
#pragma once

#include "reader/trace/builder.h"

enum weir_aicb_group {
	WEIR_AICB_ALL,
	WEIR_AICB_TP,
	WEIR_AICB_DP,
	WEIR_AICB_EP, /* ranks with the same place in neighbouring TP groups */
	WEIR_AICB_DP_EP, /* those of a DP group that hold the same experts */
	WEIR_AICB_EP_TP,
	WEIR_AICB_PP,
	WEIR_AICB_EMBEDDING, /* the first stage and the last */
};

/* One kind of call. */
struct weir_aicb_call {
	enum weir_pattern pattern;
	enum weir_aicb_group group;
	uint32_t group_size; /* 0: as the stages and TP make it */
	bool is_barrier;
	/* Of a send or a receive: the peer's stage less the rank's own, and which it is. */
	int stage_step;
	bool receives;
	bool is_ignored; /* it sends nothing */
	/* weir_aicb_add_call() sets the rest. */
	uint32_t line; /* where it first occurs */
	uint32_t total;
	double bytes;
	uint64_t most_bytes;
};

/* The rows of one stage, or of all. */
struct weir_aicb_section {
	struct weir_trace_builder *builder;
	const struct weir_lines *lines;
	uint64_t first_record;
	uint64_t record_count;
	struct weir_aicb_call calls[64];
	uint32_t call_count;
};

struct weir_aicb_shape {
	uint32_t ranks;
	uint32_t stages;
	uint32_t tp;
};

/*
 * Appends a call, whose record has its `node`, `name` and `amount`, as weir_trace_add_record()
 * does.
 */
int weir_aicb_add_call(struct weir_aicb_section *section, struct weir_aicb_call call,
		       struct weir_trace_record record, uint64_t *needs, size_t need_count,
		       uint64_t *number);
/* Gives a finished section to `count` ranks from `first` on, each with its own groups. */
int weir_aicb_assign(const struct weir_aicb_section *section, const struct weir_aicb_shape *shape,
		     uint32_t first, uint32_t count);
