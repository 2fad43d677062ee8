/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A step of training as a program, from a model's shape. The traffic is that of Narayanan et al.,
 * "Efficient Large-Scale Language Model Training on GPU Clusters Using Megatron-LM", SC 2021.
 */
#pragma once

#include "program/program.h"

enum weir_axis {
	WEIR_AXIS_TP,
	WEIR_AXIS_DP,
	WEIR_AXIS_PP,
	WEIR_AXES,
};

enum weir_optimizer {
	WEIR_OPTIMIZER_PLAIN,
	WEIR_OPTIMIZER_SHARDED,
};

struct weir_training_plan {
	uint32_t layers;
	uint32_t hidden;
	uint32_t value_bytes; /* of an activation or a weight */
	uint32_t gradient_bytes;
	uint64_t dense_parameters;
	uint64_t expert_parameters;
	uint32_t experts; /* in each layer; 0 in a dense model */
	uint32_t experts_per_token;
	bool fp8_dispatch;
	double skew; /* of the experts' popularity */

	uint32_t ways[WEIR_AXES];
	uint32_t strides[WEIR_AXES]; /* between the ranks of neighbours along each axis */
	uint32_t ep; /* so many neighbours along DP share the experts among them */
	bool sequence_parallel;

	uint32_t sequence;
	uint32_t micro_batch;
	uint32_t micro_batches;

	enum weir_optimizer optimizer;
	enum weir_algorithm algorithm; /* of the plain optimizer's all-reduce */
	bool overlap;
	double gpu_flops;
	struct weir_training_spec delays; /* stragglers and jitter; it borrows from the job */

	/* The job's ranks are the GPUs, and then so many that store checkpoints. */
	uint32_t storage_ranks;
	uint32_t checkpoint_steps;
	uint32_t checkpoint_bytes; /* for each parameter */
};

/* What a GPU exchanges. Each is a communicator, if the plan has any use for it. */
enum weir_exchange {
	WEIR_EXCHANGE_TP_GATHER,
	WEIR_EXCHANGE_TP_REDUCE,
	WEIR_EXCHANGE_DISPATCH,
	WEIR_EXCHANGE_COMBINE,
	WEIR_EXCHANGE_ACTIVATIONS_IN,
	WEIR_EXCHANGE_ACTIVATIONS_OUT,
	WEIR_EXCHANGE_GRADIENTS_IN,
	WEIR_EXCHANGE_GRADIENTS_OUT,
	WEIR_EXCHANGE_DENSE_REDUCE,
	WEIR_EXCHANGE_DENSE_GATHER,
	WEIR_EXCHANGE_EXPERT_REDUCE,
	WEIR_EXCHANGE_EXPERT_GATHER,
	WEIR_EXCHANGE_CHECKPOINT,
	WEIR_EXCHANGES,
};

struct weir_training {
	struct weir_program program;
	struct weir_training_plan plan;
	uint32_t (*exchanges)[WEIR_EXCHANGES]; /* by GPU: 1 + its communicator, or 0 */
};

/* training_groups.c */
/* The plan is complete and has been checked. */
struct weir_program *weir_training_create(const struct weir_training_plan *plan);
/* The size of a GPU's call, or of all its calls in a step where gradients go layer by layer. */
uint64_t weir_training_bytes(const struct weir_training_plan *plan, uint32_t gpu,
			     enum weir_exchange exchange);

/* training_step.c */
/* Gives the program its source and its window. */
void weir_training_describe_steps(struct weir_training *training);

/* training_times.c */
/* One layer's forward pass over one micro-batch. The backward pass takes twice as long. */
struct weir_layer_time {
	uint64_t attention_ps;
	uint64_t mlp_ps;
};

struct weir_layer_time weir_training_layer_time(const struct weir_training_plan *plan,
						uint64_t seed, uint32_t gpu, uint32_t iteration);
/* The time that a GPU of the longest stage computes in a step, without stragglers or jitter. */
double weir_training_compute_s(const struct weir_training_plan *plan);
/* How long the first so many steps would take together, if communication took no time. */
double weir_training_ideal_s(const struct weir_training_plan *plan, uint64_t seed, uint32_t steps);

struct weir_pass {
	uint32_t micro_batch;
	bool is_backward;
};

/* A stage's pass with this index, of twice `micro_batches`, in the 1F1B schedule. */
struct weir_pass weir_training_pass(const struct weir_training_plan *plan, uint32_t stage,
				    uint32_t index);

static inline const struct weir_training *weir_training_of(const struct weir_program *program)
{
	return (const struct weir_training *)program;
}

static inline uint32_t weir_training_gpus(const struct weir_training_plan *plan)
{
	return plan->ways[WEIR_AXIS_TP] * plan->ways[WEIR_AXIS_DP] * plan->ways[WEIR_AXIS_PP];
}

static inline uint32_t weir_training_place(const struct weir_training_plan *plan, uint32_t gpu,
					   enum weir_axis axis)
{
	return gpu / plan->strides[axis] % plan->ways[axis];
}

/* Where the stages do not divide the layers, the first ones have one more. */
static inline uint32_t weir_training_stage_layers(const struct weir_training_plan *plan,
						  uint32_t stage)
{
	return (uint32_t)weir_even_split(plan->layers, plan->ways[WEIR_AXIS_PP], stage);
}
