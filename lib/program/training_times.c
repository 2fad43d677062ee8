/* SPDX-License-Identifier: BSD-3-Clause */
/* How long a training job's GPUs compute, and how long their pipeline takes by itself. */
#include <glib.h>
#include <math.h>

#include "base/rng.h"
#include "program/training.h"

/* Of a dense layer's 12 h^2 parameters, attention has 4. */
#define ATTENTION_SHARE (1.0 / 3)

/* A forward pass is a multiplication and an addition for each parameter that a token meets. */
static double layer_s(const struct weir_training_plan *plan, double parameters)
{
	return 2 * parameters / plan->layers * plan->micro_batch * plan->sequence /
	       (plan->ways[WEIR_AXIS_TP] * plan->gpu_flops);
}

static double attention_s(const struct weir_training_plan *plan)
{
	return layer_s(plan,
		       (double)plan->dense_parameters * (plan->experts > 0 ? 1 : ATTENTION_SHARE));
}

static double mlp_s(const struct weir_training_plan *plan)
{
	if (plan->experts == 0)
		return layer_s(plan, (double)plan->dense_parameters * (1 - ATTENTION_SHARE));
	return layer_s(plan,
		       (double)plan->expert_parameters * plan->experts_per_token / plan->experts);
}

static double stage_s(const struct weir_training_plan *plan, uint32_t stage)
{
	return 3 * (attention_s(plan) + mlp_s(plan)) * weir_training_stage_layers(plan, stage) *
	       plan->micro_batches;
}

double weir_training_compute_s(const struct weir_training_plan *plan)
{
	return stage_s(plan, 0);
}

struct weir_layer_time weir_training_layer_time(const struct weir_training_plan *plan,
						uint64_t seed, uint32_t gpu, uint32_t iteration)
{
	const struct weir_training_spec *delays = &plan->delays;
	struct weir_rng rng = weir_rng_seed(seed, WEIR_RNG_JOB, (uint64_t)gpu << 32 | iteration);
	const bool straggles = delays->straggles != NULL && delays->straggles[gpu];
	/* The step's jitter is spread over all of its layers. */
	const double factor = (straggles ? delays->straggler_factor : 1) +
			      weir_seconds(weir_rng_below(&rng, delays->jitter_ps)) /
				      stage_s(plan, weir_training_place(plan, gpu, WEIR_AXIS_PP));

	return (struct weir_layer_time){(uint64_t)llround(factor * attention_s(plan) * WEIR_S),
					(uint64_t)llround(factor * mlp_s(plan) * WEIR_S)};
}

struct weir_pass weir_training_pass(const struct weir_training_plan *plan, uint32_t stage,
				    uint32_t index)
{
	const uint32_t count = plan->micro_batches;
	/* A stage first fills the stages after it, and then goes forward and backward in turn. */
	const uint32_t ahead = MIN(plan->ways[WEIR_AXIS_PP] - 1 - stage, count);

	if (index < ahead)
		return (struct weir_pass){index, false};
	if (index >= 2 * count - ahead)
		return (struct weir_pass){index - count, true};
	index -= ahead;
	return index % 2 == 0 ? (struct weir_pass){ahead + index / 2, false}
			      : (struct weir_pass){index / 2, true};
}

struct stage {
	uint64_t forward_ps;
	uint64_t free_ps; /* when its latest pass ended */
	uint32_t passes;
	uint32_t done[2]; /* micro-batches, forward and backward */
};

/* `ends_ps` is by stage, direction and micro-batch. Returns whether the stage ran any pass. */
static bool run_stage(const struct weir_training_plan *plan, struct stage *stages, uint32_t index,
		      uint64_t *ends_ps)
{
	struct stage *stage = &stages[index];
	const size_t count = plan->micro_batches;
	const uint32_t before = stage->passes;

	for (; stage->passes < 2 * count; stage->passes++) {
		const struct weir_pass pass = weir_training_pass(plan, index, stage->passes);
		const size_t at = pass.is_backward * count + pass.micro_batch;
		const uint32_t source = pass.is_backward ? index + 1 : index - 1;

		if (source < plan->ways[WEIR_AXIS_PP]) {
			if (stages[source].done[pass.is_backward] <= pass.micro_batch)
				break;
			stage->free_ps = MAX(stage->free_ps, ends_ps[2 * count * source + at]);
		}
		stage->free_ps += stage->forward_ps * (pass.is_backward ? 2 : 1);
		ends_ps[2 * count * index + at] = stage->free_ps;
		stage->done[pass.is_backward]++;
	}
	return stage->passes != before;
}

/* TP and EP keep their GPUs in step, so a stage of such a pipeline is as slow as its slowest. */
static uint64_t ideal_step_ps(const struct weir_training_plan *plan, uint64_t seed,
			      uint32_t iteration, uint64_t *ends_ps)
{
	const uint32_t count = plan->ways[WEIR_AXIS_PP];
	const size_t pipelines = plan->ways[WEIR_AXIS_DP] / plan->ep;
	g_autofree struct stage *all = g_new0(struct stage, pipelines * count);
	uint64_t longest_ps = 0;

	for (uint32_t gpu = 0; gpu < weir_training_gpus(plan); gpu++) {
		const struct weir_layer_time time =
			weir_training_layer_time(plan, seed, gpu, iteration);
		const uint32_t index = weir_training_place(plan, gpu, WEIR_AXIS_PP);
		struct stage *stage =
			&all[weir_training_place(plan, gpu, WEIR_AXIS_DP) / plan->ep * count +
			     index];

		stage->forward_ps =
			MAX(stage->forward_ps, (time.attention_ps + time.mlp_ps) *
						       weir_training_stage_layers(plan, index));
	}
	for (struct stage *stages = all; stages < all + pipelines * count; stages += count) {
		for (bool has_run = true; has_run;) {
			has_run = false;
			for (uint32_t index = 0; index < count; index++)
				has_run |= run_stage(plan, stages, index, ends_ps);
		}
		longest_ps = MAX(longest_ps, stages[0].free_ps);
	}
	return longest_ps;
}

double weir_training_ideal_s(const struct weir_training_plan *plan, uint64_t seed, uint32_t steps)
{
	uint64_t *ends_ps =
		g_new(uint64_t, (size_t)2 * plan->micro_batches * plan->ways[WEIR_AXIS_PP]);
	uint64_t sum_ps = 0;

	if (plan->delays.jitter_ps == 0)
		sum_ps = steps * ideal_step_ps(plan, seed, 0, ends_ps);
	for (uint32_t i = 0; plan->delays.jitter_ps > 0 && i < steps; i++)
		sum_ps += ideal_step_ps(plan, seed, i, ends_ps);
	g_free(ends_ps);
	return weir_seconds(sum_ps);
}
