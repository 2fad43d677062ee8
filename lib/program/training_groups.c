/* SPDX-License-Identifier: BSD-3-Clause */
/* Which GPUs of a training job exchange what, and how many bytes. */
#include <glib.h>

#include "program/training.h"

/* Of the parameters that a GPU's stage has, and that TP and `sharers` divide. */
static uint64_t own_parameters(const struct weir_training_plan *plan, uint32_t gpu, uint64_t all,
			       uint32_t sharers)
{
	const uint32_t stage = weir_training_place(plan, gpu, WEIR_AXIS_PP);

	return weir_muldiv(all, weir_training_stage_layers(plan, stage),
			   (uint64_t)plan->layers * plan->ways[WEIR_AXIS_TP] * sharers);
}

uint64_t weir_training_bytes(const struct weir_training_plan *plan, uint32_t gpu,
			     enum weir_exchange exchange)
{
	const uint32_t tp = plan->ways[WEIR_AXIS_TP], dp = plan->ways[WEIR_AXIS_DP];
	const uint32_t replica = weir_training_place(plan, gpu, WEIR_AXIS_DP);
	const uint64_t activations =
		(uint64_t)plan->micro_batch * plan->sequence * plan->hidden * plan->value_bytes;
	const uint64_t dense = own_parameters(plan, gpu, plan->dense_parameters, 1);
	const uint64_t expert = own_parameters(plan, gpu, plan->expert_parameters, plan->ep);

	switch (exchange) {
	case WEIR_EXCHANGE_TP_GATHER:
	case WEIR_EXCHANGE_TP_REDUCE:
		return activations;
	case WEIR_EXCHANGE_DISPATCH:
	case WEIR_EXCHANGE_COMBINE:
		return weir_even_split(activations * plan->experts_per_token, tp,
				       weir_training_place(plan, gpu, WEIR_AXIS_TP));
	case WEIR_EXCHANGE_DENSE_REDUCE:
		return dense * plan->gradient_bytes;
	case WEIR_EXCHANGE_DENSE_GATHER:
		return dense * plan->value_bytes;
	case WEIR_EXCHANGE_EXPERT_REDUCE:
		return expert * plan->gradient_bytes;
	case WEIR_EXCHANGE_EXPERT_GATHER:
		return expert * plan->value_bytes;
	case WEIR_EXCHANGE_CHECKPOINT:
		/* The GPUs that hold the same parameters each write a part of them. */
		return plan->checkpoint_bytes *
		       (weir_even_split(dense, dp, replica) +
			weir_even_split(expert, dp / plan->ep, replica / plan->ep));
	default:
		return weir_even_split(activations, tp,
				       weir_training_place(plan, gpu, WEIR_AXIS_TP));
	}
}

static double calls_in_step(const struct weir_training_plan *plan, uint32_t gpu,
			    enum weir_exchange exchange)
{
	const uint32_t stage = weir_training_place(plan, gpu, WEIR_AXIS_PP);
	const double layer_passes =
		2.0 * weir_training_stage_layers(plan, stage) * plan->micro_batches;

	switch (exchange) {
	case WEIR_EXCHANGE_TP_GATHER:
	case WEIR_EXCHANGE_TP_REDUCE:
		return 2 * layer_passes;
	case WEIR_EXCHANGE_DISPATCH:
	case WEIR_EXCHANGE_COMBINE:
		return plan->skew > 0 ? layer_passes : 2 * layer_passes;
	case WEIR_EXCHANGE_ACTIVATIONS_OUT:
	case WEIR_EXCHANGE_GRADIENTS_OUT:
		return plan->micro_batches;
	case WEIR_EXCHANGE_CHECKPOINT:
		return 1.0 / plan->checkpoint_steps;
	default:
		return 1;
	}
}

/* GPUs that are `stride` ranks apart, `count` at a time. */
struct grouping {
	const char *name;
	uint32_t stride;
	uint32_t count;
};

static void add_groups(struct weir_training *training, struct grouping grouping,
		       enum weir_exchange exchange, struct weir_communicator communicator)
{
	uint32_t *members = g_new(uint32_t, grouping.count);

	communicator.members = members;
	communicator.member_count = grouping.count;
	communicator.group = grouping.name;
	for (uint32_t first = 0; grouping.count > 1 && first < weir_training_gpus(&training->plan);
	     first++) {
		if (first / grouping.stride % grouping.count != 0)
			continue;
		for (uint32_t i = 0; i < grouping.count; i++)
			members[i] = first + i * grouping.stride;
		communicator.most_bytes = weir_training_bytes(&training->plan, first, exchange);
		communicator.expected_calls = calls_in_step(&training->plan, first, exchange);

		const uint32_t index =
			weir_program_add_communicator(&training->program, &communicator);

		for (uint32_t i = 0; i < grouping.count; i++)
			training->exchanges[members[i]][exchange] = index + 1;
	}
	g_free(members);
}

/* An all-reduce; or if `is_split` a reduce-scatter, and the all-gather that goes with it. */
static void add_reduction(struct weir_training *training, struct grouping grouping, bool is_split,
			  enum weir_algorithm algorithm, enum weir_exchange reduce,
			  enum weir_exchange gather)
{
	add_groups(training, grouping, reduce,
		   (struct weir_communicator){.pattern = is_split ? WEIR_PATTERN_REDUCE_SCATTER
								  : WEIR_PATTERN_ALLREDUCE,
					      .algorithm = algorithm});
	if (is_split)
		add_groups(training, grouping, gather,
			   (struct weir_communicator){.pattern = WEIR_PATTERN_ALL_GATHER});
}

/* Returns what `exchanges` is to hold for the pair. */
static uint32_t add_pair(struct weir_training *training, const char *group, uint32_t from,
			 uint32_t to, enum weir_exchange exchange)
{
	const struct weir_communicator pair = {
		.pattern = WEIR_PATTERN_SEND_RECEIVE,
		.members = (const uint32_t[]){from, to},
		.member_count = 2,
		.most_bytes = weir_training_bytes(&training->plan, from, exchange),
		.expected_calls = calls_in_step(&training->plan, from, exchange),
		.group = group,
	};

	return training->exchanges[from][exchange] =
		       weir_program_add_communicator(&training->program, &pair) + 1;
}

static void add_pairs(struct weir_training *training)
{
	const struct weir_training_plan *plan = &training->plan;
	const uint32_t gpus = weir_training_gpus(plan);

	for (uint32_t gpu = 0; gpu < gpus; gpu++) {
		const uint32_t before = gpu - plan->strides[WEIR_AXIS_PP];

		if (weir_training_place(plan, gpu, WEIR_AXIS_PP) == 0)
			continue;
		training->exchanges[gpu][WEIR_EXCHANGE_ACTIVATIONS_IN] =
			add_pair(training, "pp", before, gpu, WEIR_EXCHANGE_ACTIVATIONS_OUT);
		training->exchanges[before][WEIR_EXCHANGE_GRADIENTS_IN] =
			add_pair(training, "pp", gpu, before, WEIR_EXCHANGE_GRADIENTS_OUT);
	}
	for (uint32_t gpu = 0; plan->storage_ranks > 0 && gpu < gpus; gpu++)
		add_pair(training, "checkpoint", gpu, gpus + gpu % plan->storage_ranks,
			 WEIR_EXCHANGE_CHECKPOINT);
}

/* A combine takes each token back to its GPU. Without a skew it is just like the dispatch. */
static void add_experts(struct weir_training *training)
{
	const struct weir_training_plan *plan = &training->plan;
	const struct grouping grouping = {"ep", plan->strides[WEIR_AXIS_DP], plan->ep};
	struct weir_communicator all_to_all = {.pattern = WEIR_PATTERN_ALL_TO_ALL,
					       .skew = plan->skew};

	add_groups(training, grouping, WEIR_EXCHANGE_DISPATCH, all_to_all);
	if (plan->skew > 0) {
		all_to_all.is_return = true;
		add_groups(training, grouping, WEIR_EXCHANGE_COMBINE, all_to_all);
		return;
	}
	for (uint32_t gpu = 0; gpu < weir_training_gpus(plan); gpu++)
		training->exchanges[gpu][WEIR_EXCHANGE_COMBINE] =
			training->exchanges[gpu][WEIR_EXCHANGE_DISPATCH];
}

static void add_collectives(struct weir_training *training)
{
	const struct weir_training_plan *plan = &training->plan;
	const uint32_t dp = plan->ways[WEIR_AXIS_DP], dp_stride = plan->strides[WEIR_AXIS_DP];
	const bool is_sharded = plan->optimizer == WEIR_OPTIMIZER_SHARDED;

	add_reduction(
		training,
		(struct grouping){"tp", plan->strides[WEIR_AXIS_TP], plan->ways[WEIR_AXIS_TP]},
		plan->sequence_parallel, WEIR_ALGORITHM_RING, WEIR_EXCHANGE_TP_REDUCE,
		WEIR_EXCHANGE_TP_GATHER);
	add_reduction(training, (struct grouping){"dp", dp_stride, dp}, is_sharded, plan->algorithm,
		      WEIR_EXCHANGE_DENSE_REDUCE, WEIR_EXCHANGE_DENSE_GATHER);
	if (plan->experts == 0)
		return;
	/* An expert's gradients are reduced among the GPUs that hold that same expert. */
	add_reduction(training, (struct grouping){"dp", dp_stride * plan->ep, dp / plan->ep},
		      is_sharded, plan->algorithm, WEIR_EXCHANGE_EXPERT_REDUCE,
		      WEIR_EXCHANGE_EXPERT_GATHER);
	add_experts(training);
}

struct weir_program *weir_training_create(const struct weir_training_plan *plan)
{
	struct weir_training *training = g_new0(struct weir_training, 1);

	training->plan = *plan;
	training->exchanges = g_malloc0_n(weir_training_gpus(plan), sizeof(*training->exchanges));
	weir_training_describe_steps(training);
	add_collectives(training);
	add_pairs(training);
	return &training->program;
}
