/* SPDX-License-Identifier: BSD-3-Clause */
#include "reader/trace/aicb.h"

#include "base/macros.h"

static const char *const group_names[] = {
	[WEIR_AICB_ALL] = "all",     [WEIR_AICB_TP] = "tp",
	[WEIR_AICB_DP] = "dp",	     [WEIR_AICB_EP] = "ep",
	[WEIR_AICB_DP_EP] = "dp_ep", [WEIR_AICB_EP_TP] = "ep_tp",
	[WEIR_AICB_PP] = "pp",	     [WEIR_AICB_EMBEDDING] = "embedding",
};

static bool is_same(const struct weir_aicb_call *a, const struct weir_aicb_call *b)
{
	return a->pattern == b->pattern && a->group == b->group && a->group_size == b->group_size &&
	       a->is_barrier == b->is_barrier && a->stage_step == b->stage_step &&
	       a->receives == b->receives;
}

static const char *kind_of(const struct weir_aicb_call *call)
{
	if (call->pattern == WEIR_PATTERN_SEND_RECEIVE)
		return call->receives ? "receive" : "send";
	return call->is_barrier ? "barrier" : weir_pattern_name(call->pattern);
}

int weir_aicb_add_call(struct weir_aicb_section *section, struct weir_aicb_call call,
		       struct weir_trace_record record, uint64_t *needs, size_t need_count,
		       uint64_t *number)
{
	struct weir_trace_builder *builder = section->builder;

	record.kind = WEIR_OP_CALL;
	while (record.call < section->call_count && !is_same(&section->calls[record.call], &call))
		record.call++;
	if (record.call == WEIR_DIM(section->calls))
		return WEIR_REFUSE_LINE(section->lines, (unsigned int)record.node,
					"the rows have more than %zu kinds of call and group",
					WEIR_DIM(section->calls));
	if (record.call == section->call_count) {
		call.line = (uint32_t)record.node;
		call.total =
			weir_trace_find_total(builder, group_names[call.group], kind_of(&call));
		section->calls[section->call_count++] = call;
	}

	struct weir_aicb_call *known = &section->calls[record.call];

	known->bytes += (double)record.amount;
	known->most_bytes = MAX(known->most_bytes, record.amount);
	builder->trace->totals[known->total].calls++;
	builder->trace->totals[known->total].bytes += record.amount;
	return weir_trace_add_record(builder, record, needs, need_count, number);
}

/* A group is `size` ranks that are `stride` apart, within a block of `span`. */
struct spacing {
	uint32_t size;
	uint32_t stride;
	uint32_t span;
};

static struct spacing spacing_of(const struct weir_aicb_call *call,
				 const struct weir_aicb_shape *shape)
{
	const uint32_t stage = shape->ranks / shape->stages, size = call->group_size;

	switch (call->group) {
	case WEIR_AICB_TP:
	case WEIR_AICB_EP_TP:
		return (struct spacing){size ?: shape->tp, 1, stage};
	case WEIR_AICB_DP:
	case WEIR_AICB_DP_EP:
		return size != 0 ? (struct spacing){size, MAX(stage / size, 1), stage}
				 : (struct spacing){MAX(stage / shape->tp, 1), shape->tp, stage};
	case WEIR_AICB_EP:
		return (struct spacing){size ?: MAX(stage / shape->tp, 1), shape->tp, stage};
	case WEIR_AICB_PP:
	case WEIR_AICB_EMBEDDING:
		/* A file without stages may still name this group, and give its size. */
		if (shape->stages == 1 && size > 1 && call->stage_step == 0)
			return (struct spacing){size, MAX(stage / size, 1), stage};
		return (struct spacing){shape->stages, stage, shape->ranks};
	default:
		return (struct spacing){shape->ranks, 1, shape->ranks};
	}
}

/* Lists the ranks with which `rank` makes a call. Returns their count, which is 0 for none. */
static uint32_t list_members(const struct weir_aicb_call *call, struct spacing spacing,
			     uint32_t rank, uint32_t *members)
{
	const uint32_t place = rank / spacing.stride % spacing.size;
	const uint32_t first = rank - place * spacing.stride;

	if (call->stage_step != 0) {
		const uint32_t other = place + (uint32_t)call->stage_step;

		members[call->receives] = rank;
		members[!call->receives] = first + other * spacing.stride;
		return other < spacing.size ? 2 : 0;
	}
	for (uint32_t i = 0; i < spacing.size; i++)
		members[i] = first + i * spacing.stride;
	if (call->group != WEIR_AICB_EMBEDDING || spacing.size <= 2)
		return spacing.size;
	members[1] = members[spacing.size - 1];
	return place == 0 || place == spacing.size - 1 ? 2 : 0;
}

static int assign_call(const struct weir_aicb_section *section, const struct weir_aicb_shape *shape,
		       uint32_t index, uint32_t first, uint32_t count, uint32_t *members)
{
	struct weir_trace_builder *builder = section->builder;
	const struct weir_aicb_call *call = &section->calls[index];
	const struct spacing spacing = spacing_of(call, shape);
	struct weir_trace_rank *ranks = builder->trace->ranks;
	struct weir_communicator wanted = {
		.pattern = call->pattern, .members = members, .group = group_names[call->group]};

	if (spacing.span % ((uint64_t)spacing.size * spacing.stride) != 0)
		return WEIR_REFUSE_LINE(section->lines, call->line,
					"%u ranks cannot be divided into %s groups of %u",
					spacing.span, wanted.group, spacing.size);
	for (uint32_t rank = first; rank < first + count; rank++) {
		uint32_t *communicator = &ranks[rank].communicators[index];

		/* So that a large group is listed only once. */
		if (rank >= first + spacing.stride && rank / spacing.stride % spacing.size != 0 &&
		    call->stage_step == 0 && call->group != WEIR_AICB_EMBEDDING) {
			*communicator = ranks[rank - spacing.stride].communicators[index];
		} else {
			wanted.member_count =
				call->is_ignored ? 0 : list_members(call, spacing, rank, members);
			if (weir_trace_find_communicator(builder, &wanted, 0, communicator) < 0)
				return -EINVAL;
		}
		weir_trace_use_communicator(builder, *communicator, call->bytes, call->most_bytes);
	}
	return 0;
}

int weir_aicb_assign(const struct weir_aicb_section *section, const struct weir_aicb_shape *shape,
		     uint32_t first, uint32_t count)
{
	uint32_t *members = g_new(uint32_t, shape->ranks + 1);
	int rc = 0;

	for (uint32_t rank = first; rank < first + count; rank++)
		section->builder->trace->ranks[rank] =
			(struct weir_trace_rank){section->first_record, section->record_count,
						 g_new0(uint32_t, section->call_count)};
	for (uint32_t i = 0; rc == 0 && i < section->call_count; i++)
		rc = assign_call(section, shape, i, first, count, members);
	g_free(members);
	return rc;
}
