/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A replica's steps, in either pool. In an EP group, each layer of experts computes, dispatches and
 * combines. All of the group must take part, so a rank that has no request takes an empty step when
 * another's dispatch reaches it, and stays until a barrier shows that all have served theirs.
 */
#include <string.h>

#include "program/inference/replica.h"

/* The operations of a layer. */
enum {
	COMPUTE,
	DISPATCH,
	COMBINE,
	LAYER_OPS
};

static uint32_t layers_of(const struct weir_replica *replica)
{
	return replica->pool->ep > 1 ? replica->inference->plan.expert_layers : 1;
}

/* Each token goes to different experts, all equally likely. */
static void route_tokens(struct weir_replica *replica)
{
	const struct weir_inference_plan *plan = &replica->inference->plan;
	struct weir_experts *experts = &replica->experts;

	for (uint64_t token = 0; token < replica->step.tokens; token++) {
		for (uint32_t i = 0; i < plan->experts_per_token; i++) {
			const uint64_t drawn = i + weir_rng_below(&experts->rng, plan->experts - i);
			const uint32_t expert = experts->shuffled[drawn];

			experts->shuffled[drawn] = experts->shuffled[i];
			experts->shuffled[i] = expert;
			experts->splits[expert % replica->pool->ep] += plan->dispatch_bytes;
		}
	}
}

/* Each token that came in the dispatch goes back to its rank. */
static void return_tokens(struct weir_replica *replica)
{
	const struct weir_inference_plan *plan = &replica->inference->plan;
	uint64_t *splits = replica->experts.splits;

	weir_program_take_arrived(replica->rank, replica->experts.dispatch, splits);
	for (uint32_t i = 0; i < replica->pool->ep; i++)
		splits[i] = splits[i] / plan->dispatch_bytes * plan->combine_bytes;
}

static void add_step_op(struct weir_replica *replica)
{
	struct weir_batch_step *step = &replica->step;
	struct weir_experts *experts = &replica->experts;
	const uint32_t layer = step->next_op / LAYER_OPS, part = step->next_op % LAYER_OPS;
	struct weir_op op = {.kind = WEIR_OP_CALL, .tag = layer, .splits = experts->splits};

	if (part == COMPUTE) {
		op = (struct weir_op){.kind = WEIR_OP_COMPUTE,
				      .time_ps = step->compute_ps / (layers_of(replica) - layer),
				      .name = replica->role == &weir_prefill_role ? "prefill"
										  : "decode",
				      .tag = layer};
		step->compute_ps -= op.time_ps;
	} else if (part == DISPATCH) {
		memset(experts->splits, 0, replica->pool->ep * sizeof(*experts->splits));
		route_tokens(replica);
		op.communicator = experts->dispatch;
		op.name = "dispatch";
	} else {
		return_tokens(replica);
		op.communicator = experts->dispatch + 1;
		op.name = "combine";
	}
	step->has_open_op = true;
	weir_program_add(replica->rank, &op);
}

/* Returns false if there is no work for a step. */
static bool begin_step(struct weir_replica *replica, uint64_t now_ps)
{
	const struct weir_gpu_pool *pool = replica->pool;
	const uint64_t tokens = replica->role->admit(replica, now_ps);

	if (tokens == 0 &&
	    (pool->ep == 1 || !weir_program_is_called(replica->rank, replica->experts.dispatch)))
		return false;
	replica->step = (struct weir_batch_step){
		.is_open = true,
		.tokens = tokens,
		.compute_ps = tokens > 0 ? pool->step_ps + tokens * pool->token_ps : 0,
	};
	return true;
}

static uint32_t barrier_of(const struct weir_replica *replica)
{
	return replica->experts.dispatch + WEIR_EXCHANGE_COMMUNICATORS - 1;
}

enum weir_unfolded weir_replica_unfold(struct weir_program_rank *rank, uint64_t now_ps)
{
	struct weir_replica *replica = rank->state;
	struct weir_experts *experts = &replica->experts;

	if (replica->role->hand_over(replica, now_ps))
		return WEIR_UNFOLDED_SOME;
	if (replica->step.has_open_op)
		return WEIR_UNFOLDED_FOR_NOW;
	if (replica->step.is_open || begin_step(replica, now_ps)) {
		add_step_op(replica);
		return WEIR_UNFOLDED_SOME;
	}
	if (replica->done < replica->request_count)
		return WEIR_UNFOLDED_FOR_NOW;
	if (replica->pool->ep == 1 || experts->has_left_barrier)
		return WEIR_UNFOLDED_ALL;
	if (!experts->has_entered_barrier)
		weir_program_add(rank, &(struct weir_op){.kind = WEIR_OP_CALL,
							 .communicator = barrier_of(replica),
							 .name = "final barrier"});
	experts->has_entered_barrier = true;
	return WEIR_UNFOLDED_FOR_NOW;
}

static void finish_step_op(struct weir_replica *replica, uint64_t time_ps, uint64_t now_ps)
{
	struct weir_inference_figures *figures = replica->figures;
	struct weir_batch_step *step = &replica->step;
	const uint32_t part = step->next_op++ % LAYER_OPS;

	step->has_open_op = false;
	/* An empty step comes late to a dispatch and waits in a combine, which tells nothing. */
	if (part != COMPUTE && step->tokens > 0) {
		weir_histogram_add(part == DISPATCH ? &figures->dispatch_ps : &figures->combine_ps,
				   time_ps);
		step->exchange_ps += time_ps;
	}
	if (replica->pool->ep > 1 && step->next_op < layers_of(replica) * LAYER_OPS)
		return;
	step->is_open = false;
	if (replica->place == 0) {
		figures->steps += step->tokens > 0;
		figures->tokens += step->tokens;
	}
	replica->role->end_step(replica, now_ps);
}

void weir_replica_finished(struct weir_program_rank *rank, const struct weir_op *op,
			   uint64_t start_ps, uint64_t now_ps)
{
	struct weir_replica *replica = rank->state;

	if (op->kind == WEIR_OP_COMPUTE || op->splits != NULL)
		finish_step_op(replica, now_ps - start_ps, now_ps);
	else if (op->kind == WEIR_OP_CALL && replica->pool->ep > 1 &&
		 op->communicator == barrier_of(replica))
		replica->experts.has_left_barrier = true;
	else
		replica->role->handed_over(replica, op, now_ps);
}
