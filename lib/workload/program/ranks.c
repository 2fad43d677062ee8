/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs one rank's graph: unfolds it, and starts each operation once its needs have finished. */
#include "base/macros.h"
#include "workload/program/engine.h"

static void push(struct weir_op_list *list, struct weir_op_slot *slot)
{
	slot->next = NULL;
	if (list->first == NULL)
		list->first = slot;
	else
		list->last->next = slot;
	list->last = slot;
}

static struct weir_op_slot *pop(struct weir_op_list *list)
{
	struct weir_op_slot *slot = list->first;

	if (slot != NULL)
		list->first = slot->next;
	return slot;
}

static struct weir_member *find_member(const struct weir_rank_run *rank, uint32_t communicator)
{
	uint32_t low = 0, high = rank->member_count;

	while (low < high) {
		const uint32_t middle = low + (high - low) / 2;

		if (weir_rank_member(rank, middle)->communicator < communicator)
			low = middle + 1;
		else
			high = middle;
	}
	WEIR_ASSERT(low < rank->member_count &&
		    weir_rank_member(rank, low)->communicator == communicator);
	return weir_rank_member(rank, low);
}

weir_op_id weir_program_add(struct weir_program_rank *rank, const struct weir_op *op)
{
	struct weir_rank_run *run = WEIR_CONTAINER(rank, struct weir_rank_run, view);
	struct weir_op_slot *slot = run->free_slots;

	WEIR_ASSERT(run->open_ops < rank->program->window);
	if (slot != NULL)
		run->free_slots = slot->next;
	else
		slot = &run->slots[run->open_ops];
	run->open_ops++;
	/* An ID names its slot, and no two are the same. */
	*slot = (struct weir_op_slot){
		.op = *op,
		.id = ++run->added_ops * rank->program->window + (uint64_t)(slot - run->slots),
		.rank = run,
	};
	if (op->kind == WEIR_OP_CALL) {
		struct weir_member *member = slot->member = find_member(run, op->communicator);

		if (member->first_call == NULL)
			member->first_call = slot;
		else
			member->last_call->next_call = slot;
		member->last_call = slot;
	}
	push(&run->to_check, slot);
	return slot->id;
}

static const struct weir_rank_run *run_of(const struct weir_program_rank *view)
{
	G_STATIC_ASSERT(offsetof(struct weir_rank_run, view) == 0);
	return (const void *)view;
}

bool weir_program_has_finished(const struct weir_program_rank *rank, weir_op_id id)
{
	return id == 0 || run_of(rank)->slots[id % rank->program->window].id != id;
}

bool weir_program_is_called(const struct weir_program_rank *rank, uint32_t communicator)
{
	const struct weir_member *member = find_member(run_of(rank), communicator);

	return member->called > member->entered;
}

void weir_program_take_arrived(struct weir_program_rank *rank, uint32_t communicator,
			       uint64_t *bytes)
{
	weir_member_take_arrived(find_member(run_of(rank), communicator), bytes);
}

void weir_program_fail(struct weir_program_rank *rank, const char *why)
{
	struct weir_rank_run *run = WEIR_CONTAINER(rank, struct weir_rank_run, view);

	run->is_running = false;
	weir_job_note_fault(run->job, run->worker, why, run->now_ps);
}

static void set_timer(struct weir_op_slot *slot, uint64_t due_ps)
{
	struct weir_workload_worker *worker =
		&slot->rank->job->workload->workers[slot->rank->worker];

	slot->due_ps = due_ps;
	weir_worker_set_timer(worker, &worker->op_timers, &slot->timer, due_ps);
}

static void finish_at(struct weir_op_slot *slot, uint64_t end_ps)
{
	slot->start_ps = slot->rank->now_ps;
	if (end_ps > slot->start_ps)
		set_timer(slot, end_ps);
	else
		push(&slot->rank->to_finish, slot);
}

/* A time that would overflow is one that no run reaches. */
static void finish_in(struct weir_op_slot *slot, uint64_t time_ps)
{
	const uint64_t now_ps = slot->rank->now_ps;

	if (time_ps > WEIR_NEVER / 2 - RTE_MIN(now_ps, WEIR_NEVER / 2))
		weir_program_fail(&slot->rank->view, "it would compute for more than 100 days");
	else
		finish_at(slot, now_ps + time_ps);
}

static void enter_if_first(struct weir_member *member, uint64_t now_ps)
{
	struct weir_op_slot *call = member->first_call;

	if (call == NULL || !call->is_ready)
		return;
	call->start_ps = call->rank->now_ps;
	call->rank->open_calls++;
	weir_member_enter(member, now_ps);
}

/* Starts an operation, or has it wait for the next of its needs. */
static void check(struct weir_rank_run *rank, struct weir_op_slot *slot, uint64_t now_ps)
{
	for (unsigned int i = 0; i < WEIR_OP_MAX_NEEDS; i++) {
		const weir_op_id need = slot->op.needs[i];

		if (!weir_program_has_finished(&rank->view, need)) {
			push(&rank->slots[need % rank->view.program->window].waiters, slot);
			return;
		}
	}
	slot->is_ready = true;
	switch (slot->op.kind) {
	case WEIR_OP_COMPUTE:
		push(&rank->to_compute, slot);
		break;
	case WEIR_OP_DELAY:
		finish_in(slot, slot->op.time_ps);
		break;
	case WEIR_OP_WAIT_UNTIL:
		finish_in(slot,
			  weir_time_before(slot->op.time_ps, rank->now_ps - rank->view.start_ps));
		break;
	case WEIR_OP_CALL:
		if (slot->member->first_call == slot)
			enter_if_first(slot->member, now_ps);
		break;
	}
}

static void count(struct weir_rank_run *rank, const struct weir_op_slot *slot)
{
	const struct weir_op *op = &slot->op;
	const uint64_t time_ps = rank->now_ps - slot->start_ps;
	struct weir_spans *spans = &rank->job->shards[rank->worker].spans;

	rank->figures.ops++;
	if (op->kind == WEIR_OP_COMPUTE) {
		rank->figures.compute_ops++;
		rank->figures.compute_ps += op->time_ps;
	} else if (op->kind == WEIR_OP_CALL) {
		slot->member->figures.calls++;
		slot->member->figures.bytes += slot->member->call_bytes;
		slot->member->figures.time_ps += time_ps;
	}
	if (unlikely(spans->at != NULL) &&
	    (op->kind == WEIR_OP_CALL || (op->kind == WEIR_OP_COMPUTE && time_ps > 0)))
		weir_spans_add(spans,
			       &(struct weir_span){
				       .start_ps = slot->start_ps,
				       .end_ps = rank->now_ps,
				       .bytes = slot->member != NULL ? slot->member->call_bytes : 0,
				       .tag = op->tag,
				       .name = op->name,
				       .rank = rank->view.index,
				       .track = slot->member != NULL ? op->communicator + 1
								     : WEIR_COMPUTE_TRACK,
			       });
}

static void finish(struct weir_rank_run *rank, struct weir_op_slot *slot, uint64_t now_ps)
{
	const struct weir_program_source *source = rank->view.program->source;
	struct weir_member *member = slot->member;

	count(rank, slot);
	if (source->finished != NULL)
		source->finished(&rank->view, &slot->op, slot->start_ps, rank->now_ps);
	if (rank->unfolded == WEIR_UNFOLDED_FOR_NOW)
		rank->unfolded = WEIR_UNFOLDED_SOME;
	for (struct weir_op_slot *waiter; (waiter = pop(&slot->waiters)) != NULL;)
		push(&rank->to_check, waiter);
	rank->is_computing &= slot->op.kind != WEIR_OP_COMPUTE;
	rank->open_ops--;
	slot->id = 0;
	slot->next = rank->free_slots;
	rank->free_slots = slot;
	if (member == NULL)
		return;
	rank->open_calls--;
	member->first_call = slot->next_call;
	enter_if_first(member, now_ps);
}

static void finish_iteration(struct weir_rank_run *rank)
{
	if (rank->unfolded != WEIR_UNFOLDED_ALL) {
		weir_program_fail(&rank->view, "a rank has nothing to wait for, but is not done");
		return;
	}
	rank->is_running = false;
	rank->figures.time_ps += rank->now_ps - rank->view.start_ps;
	weir_job_task_finished(rank->job, rank->worker, rank->now_ps);
}

/* Does one thing that takes no time. Returns false if there is none. */
static bool take_step(struct weir_rank_run *rank, uint64_t now_ps)
{
	const struct weir_program *program = rank->view.program;
	struct weir_op_slot *slot;

	if ((slot = pop(&rank->to_finish)) != NULL) {
		finish(rank, slot, now_ps);
	} else if ((slot = pop(&rank->to_check)) != NULL) {
		check(rank, slot, now_ps);
	} else if (!rank->is_computing && (slot = pop(&rank->to_compute)) != NULL) {
		rank->is_computing = true;
		finish_in(slot, slot->op.time_ps);
	} else if (rank->unfolded == WEIR_UNFOLDED_SOME &&
		   rank->open_ops + program->batch <= program->window) {
		rank->unfolded = program->source->unfold(&rank->view, rank->now_ps);
	} else {
		if (rank->open_ops == 0)
			finish_iteration(rank);
		return false;
	}
	return true;
}

/* Does all that follows from something that happened at `event_ps`. */
static void advance(struct weir_rank_run *rank, uint64_t event_ps, uint64_t now_ps)
{
	if (rank->is_advancing || rank->job->shards[rank->worker].is_stopped)
		return;
	if (rank->open_calls > 0 && !rank->is_computing)
		rank->figures.waiting_ps += weir_time_before(event_ps, rank->now_ps);
	rank->now_ps = RTE_MAX(rank->now_ps, event_ps);
	rank->is_advancing = true;
	while (rank->is_running && take_step(rank, now_ps))
		;
	rank->is_advancing = false;
}

void weir_rank_finish_call(struct weir_op_slot *call, uint64_t now_ps)
{
	push(&call->rank->to_finish, call);
	advance(call->rank, now_ps, now_ps);
}

void weir_rank_ask_again(struct weir_rank_run *rank, uint64_t now_ps)
{
	if (!rank->is_running || rank->unfolded != WEIR_UNFOLDED_FOR_NOW)
		return;
	rank->unfolded = WEIR_UNFOLDED_SOME;
	advance(rank, now_ps, now_ps);
}

static void begin_iteration(struct weir_rank_run *rank)
{
	const struct weir_job_shard *shard = &rank->job->shards[rank->worker];

	rank->view.iteration = shard->begun - 1;
	rank->view.start_ps = shard->start_ps;
	rank->unfolded = WEIR_UNFOLDED_SOME;
	rank->is_running = true;
	if (rank->view.program->source->begin != NULL)
		rank->view.program->source->begin(&rank->view);
}

void weir_program_wake(struct weir_timer *timer, uint64_t now_ps)
{
	struct weir_op_slot *slot = WEIR_CONTAINER(timer, struct weir_op_slot, timer);
	struct weir_rank_run *rank = slot->rank;

	if (slot == &rank->starter)
		begin_iteration(rank);
	else
		push(&rank->to_finish, slot);
	advance(rank, slot->due_ps, now_ps);
}

void weir_program_start(const struct weir_job_shard *shard)
{
	for (struct weir_rank_run *rank = shard->ranks; rank != NULL; rank = rank->next_of_worker)
		set_timer(&rank->starter, shard->start_ps);
}
