/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Finds out before a run whether a trace's calls meet. It goes through the records without time: a
 * send passes at once, a receive once its send has, and a collective once all members have come to
 * it. A rank that is held up looks further ahead, as far as the job's window lets it in a run.
 */
#include <inttypes.h>

#include "reader/trace/builder.h"

#define REFUSE(check, rank, node, ...) \
	(weir_error_set((check)->builder->err, __VA_ARGS__), refuse_at((check), (rank), (node)))

/* A record that has been read, and has not passed. */
struct pending {
	struct weir_trace_record record;
	uint64_t number;
	uint32_t communicator;
	uint64_t call; /* of a collective that the rank has come to: its number there, from 1 */
};

struct rank {
	struct weir_trace_cursor cursor;
	GArray *pending;
	bool *has_passed; /* by record, modulo WEIR_TRACE_REACH */
	bool is_followed; /* in the search for a cycle */
};

struct exchange {
	uint64_t calls; /* the sends so far, or the collectives that all members have come to */
	uint64_t receives;
	uint32_t present; /* the members that have come to the next collective */
	uint32_t first_rank; /* the first of those, and its record */
	struct weir_trace_record first;
	uint64_t held_in; /* the latest visit in which one of its calls did not pass */
};

struct check {
	const struct weir_trace_builder *builder;
	const struct weir_trace *trace;
	struct rank *ranks;
	struct exchange *exchanges; /* by communicator */
	uint32_t look_ahead;
	uint64_t visit; /* counts the times that a rank is given its turn */
	bool has_moved;
};

static int refuse_at(const struct check *check, uint32_t rank, uint64_t node)
{
	g_autofree char *place = weir_trace_locate(check->builder, rank, node);

	weir_error_prefix(check->builder->err, "%s", place);
	return -EINVAL;
}

static const struct weir_communicator *communicator_of(const struct check *check, uint32_t number)
{
	return &check->trace->program.communicators[number];
}

static int join_collective(struct check *check, uint32_t rank, struct pending *pending)
{
	const struct weir_communicator *group = communicator_of(check, pending->communicator);
	struct exchange *exchange = &check->exchanges[pending->communicator];

	if (exchange->present == 0) {
		exchange->first = pending->record;
		exchange->first_rank = rank;
	} else if (pending->record.amount != exchange->first.amount &&
		   group->pattern != WEIR_PATTERN_ALL_TO_ALL) {
		g_autofree char *other = weir_trace_locate(check->builder, exchange->first_rank,
							   exchange->first.node);

		return REFUSE(check, rank, pending->record.node,
			      "this %s has %" PRIu64
			      " bytes, but the matching call (%s) has %" PRIu64,
			      weir_pattern_name(group->pattern), pending->record.amount, other,
			      exchange->first.amount);
	}
	pending->call = exchange->calls + 1;
	exchange->present = (exchange->present + 1) % group->member_count;
	exchange->calls += exchange->present == 0;
	check->has_moved = true;
	return 0;
}

/* These three return 1 if the record passes, 0 if it must wait, or an error. */
static int try_call(struct check *check, uint32_t rank, struct pending *pending)
{
	const struct weir_communicator *group = communicator_of(check, pending->communicator);
	struct exchange *exchange = &check->exchanges[pending->communicator];

	if (exchange->held_in == check->visit)
		return 0;
	if (group->pattern != WEIR_PATTERN_SEND_RECEIVE) {
		if (pending->call == 0 && join_collective(check, rank, pending) < 0)
			return -EINVAL;
		return pending->call <= exchange->calls;
	}
	if (rank == group->members[0])
		exchange->calls++;
	else if (exchange->receives < exchange->calls)
		exchange->receives++;
	else
		return 0;
	return 1;
}

static int try_needs(const struct rank *rank, const struct pending *pending)
{
	for (unsigned int i = 0; i < WEIR_OP_MAX_NEEDS && pending->record.needs[i] != 0; i++) {
		if (!rank->has_passed[(pending->number - pending->record.needs[i]) %
				      WEIR_TRACE_REACH])
			return 0;
	}
	return 1;
}

static int try_record(struct check *check, uint32_t index, struct pending *pending)
{
	struct rank *rank = &check->ranks[index];
	int rc = try_needs(rank, pending);

	if (pending->communicator != WEIR_TRACE_NOBODY) {
		rc = rc > 0 ? try_call(check, index, pending) : rc;
		if (rc == 0)
			check->exchanges[pending->communicator].held_in = check->visit;
	}
	rank->has_passed[pending->number % WEIR_TRACE_REACH] = rc > 0;
	check->has_moved |= rc > 0;
	return rc;
}

static struct pending *oldest(const struct rank *rank)
{
	return rank->pending->len > 0 ? &g_array_index(rank->pending, struct pending, 0) : NULL;
}

static bool may_read(const struct check *check, const struct rank *rank)
{
	return rank->cursor.next < rank->cursor.count && rank->pending->len < check->look_ahead &&
	       (oldest(rank) == NULL ||
		rank->cursor.next - oldest(rank)->number < WEIR_TRACE_REACH);
}

static int visit(struct check *check, uint32_t index)
{
	struct rank *rank = &check->ranks[index];
	struct pending *list = oldest(rank);
	unsigned int kept = 0;
	int rc = 0;

	check->visit++;
	for (unsigned int i = 0; rc >= 0 && i < rank->pending->len; i++) {
		if ((rc = try_record(check, index, &list[i])) == 0)
			list[kept++] = list[i];
	}
	g_array_set_size(rank->pending, kept);
	while (rc >= 0 && may_read(check, rank)) {
		struct pending next = {.number = rank->cursor.next};

		next.record = *weir_trace_take(&rank->cursor);
		next.communicator = weir_trace_communicator(check->trace, index, &next.record);
		if ((rc = try_record(check, index, &next)) == 0)
			g_array_append_val(rank->pending, next);
	}
	return MIN(rc, 0);
}

/* Whether the rank has a record that it has not come to on that communicator. */
static bool will_call(const struct check *check, uint32_t index, uint32_t communicator)
{
	struct rank *rank = &check->ranks[index];
	const uint64_t next = rank->cursor.next;
	bool found = false;

	for (unsigned int i = 0; i < rank->pending->len; i++)
		found |= oldest(rank)[i].communicator == communicator;
	while (!found && rank->cursor.next < rank->cursor.count)
		found = weir_trace_communicator(check->trace, index,
						weir_trace_take(&rank->cursor)) == communicator;
	rank->cursor.next = next;
	return found;
}

static bool has_come(const struct rank *rank, uint32_t communicator)
{
	for (unsigned int i = 0; i < rank->pending->len; i++) {
		if (oldest(rank)[i].communicator == communicator && oldest(rank)[i].call != 0)
			return true;
	}
	return false;
}

/* The rank for which another's oldest record, which is a call, waits. */
static uint32_t awaited_by(const struct check *check, uint32_t index)
{
	const uint32_t communicator = oldest(&check->ranks[index])->communicator;
	const uint32_t *member = communicator_of(check, communicator)->members;

	while (has_come(&check->ranks[*member], communicator))
		member++;
	return *member;
}

/* Follows the ranks that wait for one another to one whose peer never calls, or round a cycle. */
static int refuse_wait(const struct check *check, uint32_t index)
{
	for (;; index = awaited_by(check, index)) {
		const struct pending *call = oldest(&check->ranks[index]);
		const struct weir_communicator *group = communicator_of(check, call->communicator);
		const bool is_pair = group->pattern == WEIR_PATTERN_SEND_RECEIVE;
		const char *kind = is_pair ? "receive" : weir_pattern_name(group->pattern);
		const uint32_t other = awaited_by(check, index);

		if (!will_call(check, other, call->communicator))
			return REFUSE(check, index, call->record.node,
				      "rank %u has no %s to match this %s", other,
				      is_pair ? "send" : kind, kind);
		if (!check->ranks[index].is_followed) {
			check->ranks[index].is_followed = true;
			continue;
		}

		const struct rank *peer = &check->ranks[other];
		g_autofree char *place =
			weir_trace_locate(check->builder, other, oldest(peer)->record.node);

		return REFUSE(check, index, call->record.node,
			      "the ranks wait for one another in a cycle: this %s waits for rank "
			      "%u, which is held at %s%s",
			      kind, other, place,
			      peer->cursor.next < peer->cursor.count
				      ? "; if a later node would free it, raise the job's window"
				      : "");
	}
}

static int refuse_unreceived(const struct check *check, uint32_t communicator)
{
	const uint32_t *members = communicator_of(check, communicator)->members;
	struct weir_trace_cursor *cursor = &check->ranks[members[0]].cursor;
	const struct weir_trace_record *record;
	uint64_t sends = 0;

	cursor->next = 0;
	do {
		record = weir_trace_take(cursor);
		sends += weir_trace_communicator(check->trace, members[0], record) == communicator;
	} while (sends <= check->exchanges[communicator].receives);
	return REFUSE(check, members[0], record->node, "rank %u has no receive to match this send",
		      members[1]);
}

static int walk(struct check *check)
{
	const struct weir_program *program = &check->trace->program;
	int rc = 0;

	for (bool is_widest = false; rc == 0 && (check->has_moved || !is_widest);) {
		if (!check->has_moved)
			check->look_ahead = MIN(2 * check->look_ahead, program->window);
		is_widest = check->look_ahead == program->window;
		check->has_moved = false;
		for (uint32_t i = 0; rc == 0 && i < check->trace->rank_count; i++)
			rc = visit(check, i);
	}
	for (uint32_t i = 0; rc == 0 && i < check->trace->rank_count; i++) {
		if (oldest(&check->ranks[i]) != NULL)
			rc = refuse_wait(check, i);
	}
	for (uint32_t i = 0; rc == 0 && i < program->communicator_count; i++) {
		if (program->communicators[i].pattern == WEIR_PATTERN_SEND_RECEIVE &&
		    check->exchanges[i].receives < check->exchanges[i].calls)
			rc = refuse_unreceived(check, i);
	}
	return rc;
}

int weir_trace_check_calls(const struct weir_trace_builder *builder)
{
	const struct weir_trace *trace = builder->trace;
	g_autofree struct rank *ranks = g_new0(struct rank, trace->rank_count);
	g_autofree struct exchange *exchanges =
		g_new0(struct exchange, trace->program.communicator_count);
	struct check check = {builder, trace, ranks, exchanges, .look_ahead = 1, .has_moved = true};

	for (uint32_t i = 0; i < trace->rank_count; i++) {
		weir_trace_cursor_open(&ranks[i].cursor, trace, i);
		ranks[i].pending = g_array_new(false, false, sizeof(struct pending));
		ranks[i].has_passed = g_new0(bool, MIN(ranks[i].cursor.count, WEIR_TRACE_REACH));
	}

	const int rc = walk(&check);

	for (uint32_t i = 0; i < trace->rank_count; i++) {
		weir_trace_cursor_close(&ranks[i].cursor, trace);
		g_array_unref(ranks[i].pending);
		g_free(ranks[i].has_passed);
	}
	return rc;
}
