/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Unfolds a GPU's step a layer at a time. Its operations form one chain, but for those that overlap
 * computing: the sends to other stages, and the reduction of gradients.
 */
#include <glib.h>

#include "program/training.h"

/* A layer's two blocks, a receive and a send, and two reductions. */
#define BATCH_OPS 16

/* Gradients of the dense parameters, and of the experts. */
#define KINDS 2

static const enum weir_exchange reductions[KINDS] = {WEIR_EXCHANGE_DENSE_REDUCE,
						     WEIR_EXCHANGE_EXPERT_REDUCE};
static const enum weir_exchange gathers[KINDS] = {WEIR_EXCHANGE_DENSE_GATHER,
						  WEIR_EXCHANGE_EXPERT_GATHER};

struct progress {
	uint32_t pass; /* of a rank that stores checkpoints: how many it has asked for */
	uint32_t layer; /* of that pass */
	struct weir_layer_time time;
	weir_op_id last; /* of the chain */
	weir_op_id reduced[KINDS];
};

static const struct weir_training_plan *plan_of(const struct weir_program_rank *rank)
{
	return &weir_training_of(rank->program)->plan;
}

static uint64_t bytes_of(const struct weir_program_rank *rank, enum weir_exchange exchange)
{
	return weir_training_bytes(plan_of(rank), rank->index, exchange);
}

/* Adds an operation that needs the chain so far, and has the micro-batch as its tag. */
static weir_op_id branch(struct weir_program_rank *rank, struct weir_op op)
{
	const struct weir_training_plan *plan = plan_of(rank);
	const struct progress *progress = rank->state;
	const uint32_t stage = weir_training_place(plan, rank->index, WEIR_AXIS_PP);

	op.needs[0] = progress->last;
	op.tag = weir_training_pass(plan, stage, MIN(progress->pass, 2 * plan->micro_batches - 1))
			 .micro_batch;
	return weir_program_add(rank, &op);
}

/* A call that the chain does not wait for. Returns 0 if the GPU has no such exchange. */
static weir_op_id start_call(struct weir_program_rank *rank, enum weir_exchange exchange,
			     uint64_t bytes, const char *name)
{
	const uint32_t number = weir_training_of(rank->program)->exchanges[rank->index][exchange];

	if (number == 0)
		return 0;
	return branch(rank, (struct weir_op){.kind = WEIR_OP_CALL,
					     .communicator = number - 1,
					     .bytes = bytes,
					     .name = name});
}

static void call_with(struct weir_program_rank *rank, enum weir_exchange exchange, uint64_t bytes,
		      const char *name)
{
	struct progress *progress = rank->state;

	progress->last = start_call(rank, exchange, bytes, name) ?: progress->last;
}

static void call(struct weir_program_rank *rank, enum weir_exchange exchange, const char *name)
{
	call_with(rank, exchange, bytes_of(rank, exchange), name);
}

/* FP8 has a byte for each value, and a scale of 4 bytes for every 128. */
static uint64_t dispatch_bytes(const struct weir_program_rank *rank, bool is_backward)
{
	const struct weir_training_plan *plan = plan_of(rank);
	const uint64_t bytes = bytes_of(rank, WEIR_EXCHANGE_DISPATCH);

	return plan->fp8_dispatch && !is_backward
		       ? weir_muldiv(bytes, 128 + 4, UINT64_C(128) * plan->value_bytes)
		       : bytes;
}

/* A layer's attention or its MLP, with the collectives around it. */
static void add_block(struct weir_program_rank *rank, bool is_mlp, bool is_backward)
{
	static const char *const names[2][2] = {{"attention", "attention, backward"},
						{"MLP", "MLP, backward"}};
	struct progress *progress = rank->state;
	const uint64_t time_ps = is_mlp ? progress->time.mlp_ps : progress->time.attention_ps;

	call(rank, WEIR_EXCHANGE_TP_GATHER, NULL);
	if (is_mlp)
		call_with(rank, WEIR_EXCHANGE_DISPATCH, dispatch_bytes(rank, is_backward),
			  "dispatch");
	progress->last = branch(rank, (struct weir_op){.kind = WEIR_OP_COMPUTE,
						       .time_ps = time_ps * (is_backward ? 2 : 1),
						       .name = names[is_mlp][is_backward]});
	if (is_mlp)
		call(rank, WEIR_EXCHANGE_COMBINE, "combine");
	call(rank, WEIR_EXCHANGE_TP_REDUCE, NULL);
}

/* Starts to reduce one of `buckets` equal parts of the gradients. */
static void reduce_gradients(struct weir_program_rank *rank, uint32_t buckets, uint32_t bucket)
{
	struct progress *progress = rank->state;

	for (unsigned int kind = 0; kind < KINDS; kind++)
		progress->reduced[kind] = start_call(
			rank, reductions[kind],
			weir_even_split(bytes_of(rank, reductions[kind]), buckets, bucket), NULL);
}

static void add_layer(struct weir_program_rank *rank)
{
	const struct weir_training_plan *plan = plan_of(rank);
	struct progress *progress = rank->state;
	const uint32_t stage = weir_training_place(plan, rank->index, WEIR_AXIS_PP);
	const uint32_t layers = weir_training_stage_layers(plan, stage);
	const bool is_backward = weir_training_pass(plan, stage, progress->pass).is_backward;
	const enum weir_exchange in =
		is_backward ? WEIR_EXCHANGE_GRADIENTS_IN : WEIR_EXCHANGE_ACTIVATIONS_IN;
	const enum weir_exchange out =
		is_backward ? WEIR_EXCHANGE_GRADIENTS_OUT : WEIR_EXCHANGE_ACTIVATIONS_OUT;

	if (progress->layer == 0)
		call(rank, in, is_backward ? "receive gradients" : "receive activations");
	add_block(rank, is_backward, is_backward);
	add_block(rank, !is_backward, is_backward);
	if (progress->layer == layers - 1)
		start_call(rank, out, bytes_of(rank, out),
			   is_backward ? "send gradients" : "send activations");
	/* A layer's gradients are whole only once the last micro-batch has been through it. */
	if (plan->overlap && progress->pass == 2 * plan->micro_batches - 1)
		reduce_gradients(rank, layers, progress->layer);
	if (++progress->layer == layers) {
		progress->layer = 0;
		progress->pass++;
	}
}

static bool has_checkpoint(const struct weir_program_rank *rank)
{
	return plan_of(rank)->storage_ranks > 0 &&
	       (rank->iteration + 1) % plan_of(rank)->checkpoint_steps == 0;
}

/* The optimizer needs all gradients, and takes no time. */
static void add_update(struct weir_program_rank *rank)
{
	struct progress *progress = rank->state;

	if (!plan_of(rank)->overlap)
		reduce_gradients(rank, 1, 0);
	progress->last = branch(
		rank, (struct weir_op){.kind = WEIR_OP_DELAY,
				       .needs = {0, progress->reduced[0], progress->reduced[1]}});
	for (unsigned int kind = 0; kind < KINDS; kind++)
		call(rank, gathers[kind], NULL);
	if (has_checkpoint(rank))
		call(rank, WEIR_EXCHANGE_CHECKPOINT, "write checkpoint");
}

static enum weir_unfolded store_checkpoints(struct weir_program_rank *rank)
{
	const struct weir_training *training = weir_training_of(rank->program);
	const uint32_t gpus = weir_training_gpus(&training->plan);
	struct progress *progress = rank->state;
	const uint32_t gpu = rank->index - gpus + progress->pass++ * training->plan.storage_ranks;

	if (!has_checkpoint(rank) || gpu >= gpus)
		return WEIR_UNFOLDED_ALL;
	weir_program_add(
		rank,
		&(struct weir_op){
			.kind = WEIR_OP_CALL,
			.communicator = training->exchanges[gpu][WEIR_EXCHANGE_CHECKPOINT] - 1,
			.bytes =
				weir_training_bytes(&training->plan, gpu, WEIR_EXCHANGE_CHECKPOINT),
			.name = "store checkpoint"});
	return WEIR_UNFOLDED_SOME;
}

static enum weir_unfolded unfold(struct weir_program_rank *rank, G_GNUC_UNUSED uint64_t now_ps)
{
	const struct progress *progress = rank->state;

	if (rank->index >= weir_training_gpus(plan_of(rank)))
		return store_checkpoints(rank);
	if (progress->pass < 2 * plan_of(rank)->micro_batches) {
		add_layer(rank);
		return WEIR_UNFOLDED_SOME;
	}
	add_update(rank);
	return WEIR_UNFOLDED_ALL;
}

static void begin(struct weir_program_rank *rank)
{
	struct progress *progress = rank->state;

	*progress = (struct progress){0};
	if (rank->index < weir_training_gpus(plan_of(rank)))
		progress->time = weir_training_layer_time(plan_of(rank), rank->seed, rank->index,
							  rank->iteration);
}

static void free_training(struct weir_program *program)
{
	g_free(weir_training_of(program)->exchanges);
	g_free(program);
}

void weir_training_describe_steps(struct weir_training *training)
{
	static const struct weir_program_source source = {
		.begin = begin, .unfold = unfold, .free = free_training};
	const struct weir_training_plan *plan = &training->plan;
	const uint32_t stages = plan->ways[WEIR_AXIS_PP];
	const uint64_t tp_calls = plan->ways[WEIR_AXIS_TP] > 1 ? 2 << plan->sequence_parallel : 0;
	const uint64_t layer_ops = 2 + tp_calls + (plan->ep > 1 ? 2 : 0);

	training->program = (struct weir_program){
		.source = &source,
		.state_bytes = sizeof(struct progress),
		.batch = BATCH_OPS,
		/* Computing must not stall while reductions and a pipeline's sends are open. */
		.window = 2 * BATCH_OPS + KINDS * weir_training_stage_layers(plan, 0) + 2 * stages,
		.expected_ops = layer_ops * plan->layers * 2 * plan->micro_batches *
				weir_training_gpus(plan) / stages,
	};
}
