/* SPDX-License-Identifier: BSD-3-Clause */
/* The keys of a training job. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "program/training.h"
#include "reader/key_tables.h"
#include "reader/profile_reader.h"

#define MAX_PARAMETERS 1e15
/* Of one call. A tree cuts it into 2^24 chunks at most. */
#define MAX_ACTIVATION_BYTES 0x1p40

/* The plan, and the keys from which parts of it follow. */
struct settings {
	struct weir_training_plan plan;
	double parameters;
	double expert_parameters;
	uint32_t order;
};

static const char *const orders[] = {"tp-dp-pp", "tp-pp-dp", "dp-tp-pp", "dp-pp-tp",
				     "pp-tp-dp", "pp-dp-tp", NULL};

#define OWN_KEY(key, kind, field) WEIR_KEY(key, kind, struct settings, field)
#define KEY(key, kind, field) OWN_KEY(key, kind, plan.field)
#define WAYS_KEY(key, field) KEY(key, INTEGER, field), .min = 1, .max = WEIR_MAX_RANKS

static const struct weir_key model_keys[] = {
	{KEY("layers", INTEGER, layers), .min = 1, .max = 1024, .required = true},
	{KEY("hidden", INTEGER, hidden), .min = 1, .max = 1 << 20, .required = true},
	{OWN_KEY("parameters", REAL, parameters), .low = 1, .high = MAX_PARAMETERS},
	{KEY("value_bytes", INTEGER, value_bytes), .preset = "2", .min = 1, .max = 8},
	{KEY("gradient_bytes", INTEGER, gradient_bytes), .preset = "4", .min = 1, .max = 8},
	{KEY("experts", INTEGER, experts), .preset = "0", .max = 1 << 16},
	{KEY("experts_per_token", INTEGER, experts_per_token), .min = 1, .max = 1 << 16},
	{OWN_KEY("expert_parameters", REAL, expert_parameters), .low = 1, .high = MAX_PARAMETERS},
	{KEY("fp8_dispatch", BOOL, fp8_dispatch), .preset = "false"},
	{KEY("skew", REAL, skew), .preset = "0", .high = 8},
	{0},
};

static const struct weir_key parallel_keys[] = {
	{WAYS_KEY("tp", ways[WEIR_AXIS_TP]), .preset = "1"},
	{WAYS_KEY("pp", ways[WEIR_AXIS_PP]), .preset = "1"},
	{WAYS_KEY("dp", ways[WEIR_AXIS_DP])},
	{WAYS_KEY("ep", ep), .preset = "1"},
	{KEY("sequence", BOOL, sequence_parallel), .preset = "false"},
	{OWN_KEY("order", CHOICE, order), .preset = "tp-dp-pp", .choices = orders},
	{0},
};

static const struct weir_key batch_keys[] = {
	{KEY("sequence", INTEGER, sequence), .min = 1, .max = 1 << 24, .required = true},
	{KEY("micro_batch", INTEGER, micro_batch), .preset = "1", .min = 1, .max = 1 << 16},
	{KEY("micro_batches", INTEGER, micro_batches), .preset = "1", .min = 1, .max = 4096},
	{0},
};

static const struct weir_key checkpoint_keys[] = {
	{.name = "to", .required = true},
	{KEY("every", INTEGER, checkpoint_steps), .preset = "1", .min = 1,
	 .max = WEIR_MAX_ITERATIONS},
	{KEY("bytes_per_parameter", INTEGER, checkpoint_bytes), .preset = "14", .min = 1,
	 .max = 64},
	{0},
};

const struct weir_key weir_training_step_keys[] = {
	{KEY("optimizer", CHOICE, optimizer), .preset = "plain",
	 .choices = WEIR_CHOICES("plain", "sharded")},
	{KEY("algorithm", CHOICE, algorithm), .preset = "ring",
	 .choices = WEIR_CHOICES("ring", "tree", "halving-doubling", "in-network")},
	{KEY("overlap", BOOL, overlap), .preset = "true"},
	{KEY("gpu_flops", REAL, gpu_flops), .low = 1e3, .high = 1e24, .required = true},
	{0},
};

/* Their values go into a plan, not into the job. */
const struct weir_key weir_training_keys[] = {
	{.name = "model", .required = true, .tables = WEIR_TABLES(model_keys)},
	{.name = "parallel", .tables = WEIR_TABLES(parallel_keys)},
	{.name = "batch", .required = true, .tables = WEIR_TABLES(batch_keys)},
	{.name = "checkpoint", .tables = WEIR_TABLES(checkpoint_keys)},
	{.name = "optimizer"},
	{.name = "algorithm"},
	{.name = "overlap"},
	{.name = "gpu_flops", .required = true},
	{0},
};

static int read_keys(const struct weir_job_reader *reader, struct settings *s)
{
	const struct weir_setting *checkpoint = weir_job_given(reader, "checkpoint");
	struct weir_error *err = reader->err;
	int rc = weir_keys_load(weir_job_given(reader, "model"), model_keys, s, err);

	rc = rc ?: weir_keys_load(weir_job_given(reader, "parallel"), parallel_keys, s, err);
	rc = rc ?: weir_keys_load(weir_job_given(reader, "batch"), batch_keys, s, err);
	if (rc == 0 && checkpoint != NULL)
		rc = weir_keys_load(checkpoint, checkpoint_keys, s, err);
	rc = rc ?: weir_keys_inherit(NULL, reader->group, weir_training_step_keys, s, err);
	if (rc == 0 && s->plan.optimizer == WEIR_OPTIMIZER_SHARDED &&
	    s->plan.algorithm != WEIR_ALGORITHM_RING)
		return WEIR_REFUSE(weir_job_blame(reader, "algorithm", "optimizer"), err,
				   "the sharded optimizer has no all-reduce, and uses rings");
	return rc;
}

static int check_dense(const struct weir_job_reader *reader, const struct weir_training_plan *plan)
{
	static const char *const keys[] = {"model.experts_per_token", "model.expert_parameters",
					   "model.fp8_dispatch", "model.skew"};
	const struct weir_setting *given =
		plan->ep > 1 ? weir_job_given(reader, "parallel.ep") : NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		given = given ?: weir_job_given(reader, keys[i]);
	if (given != NULL)
		return WEIR_REFUSE(given, reader->err,
				   "this key is for a mixture of experts, and model.experts is 0");
	return 0;
}

/* By default a layer has 4 h^2 parameters for attention, and 8 h^2 for its MLP or each expert. */
static int settle_model(const struct weir_job_reader *reader, struct settings *s)
{
	struct weir_training_plan *plan = &s->plan;
	const double mlps = MAX(plan->experts, 1);

	if (s->parameters == 0)
		s->parameters = (4 + 8 * mlps) * plan->layers * pow(plan->hidden, 2);
	if (s->parameters > MAX_PARAMETERS)
		return WEIR_REFUSE(weir_job_given(reader, "model"), reader->err,
				   "the model would have more than 10^15 parameters");
	if (s->expert_parameters == 0 && plan->experts > 0)
		s->expert_parameters = floor(s->parameters * 8 * mlps / (4 + 8 * mlps));
	if (s->expert_parameters >= s->parameters)
		return WEIR_REFUSE(
			weir_job_blame(reader, "model.expert_parameters", "model.parameters"),
			reader->err, "the experts' parameters must be a part of the model's %.0f",
			s->parameters);
	plan->expert_parameters = (uint64_t)s->expert_parameters;
	plan->dense_parameters = (uint64_t)s->parameters - plan->expert_parameters;
	if (plan->experts == 0)
		return check_dense(reader, plan);
	plan->experts_per_token = plan->experts_per_token ?: MIN(2, plan->experts);
	if (plan->experts_per_token > plan->experts)
		return WEIR_REFUSE(
			weir_job_blame(reader, "model.experts_per_token", "model.experts"),
			reader->err, "a token cannot go to %u of %u experts",
			plan->experts_per_token, plan->experts);
	if (plan->experts % plan->ep != 0)
		return WEIR_REFUSE(weir_job_blame(reader, "parallel.ep", "model.experts"),
				   reader->err, "ep (%u) must divide the experts (%u)", plan->ep,
				   plan->experts);
	return 0;
}

static void settle_strides(struct weir_training_plan *plan, const char *order)
{
	static const char initials[WEIR_AXES] = {
		[WEIR_AXIS_TP] = 't', [WEIR_AXIS_DP] = 'd', [WEIR_AXIS_PP] = 'p'};
	uint32_t stride = 1;

	for (size_t at = 0; at < strlen(order); at += strlen("tp-")) {
		const char *axis = memchr(initials, order[at], WEIR_AXES);

		plan->strides[axis - initials] = stride;
		stride *= plan->ways[axis - initials];
	}
}

static int settle_ways(const struct weir_job_reader *reader, struct settings *s)
{
	struct weir_training_plan *plan = &s->plan;
	const uint32_t ranks = reader->job->from.count;
	const uint32_t tp = plan->ways[WEIR_AXIS_TP], pp = plan->ways[WEIR_AXIS_PP];
	const uint64_t replica = (uint64_t)tp * pp;
	const uint32_t dp = plan->ways[WEIR_AXIS_DP] ?: (uint32_t)MAX(ranks / replica, 1);

	if (replica * dp != ranks)
		return WEIR_REFUSE(weir_job_blame(reader, "parallel", "ranks"), reader->err,
				   "tp %u x pp %u x dp %u needs %.0f ranks, and the job has %u", tp,
				   pp, dp, (double)replica * dp, ranks);
	if (pp > plan->layers)
		return WEIR_REFUSE(
			weir_job_blame(reader, "parallel.pp", "model.layers"), reader->err,
			"%u pipeline stages need at least as many layers, and the model has %u", pp,
			plan->layers);
	if (dp % plan->ep != 0)
		return WEIR_REFUSE(
			weir_job_blame(reader, "parallel.ep", "parallel.dp"), reader->err,
			"ep (%u) must divide dp (%u), whose ranks it groups", plan->ep, dp);
	plan->ways[WEIR_AXIS_DP] = dp;
	settle_strides(plan, orders[s->order]);
	return 0;
}

static int check_limits(const struct weir_job_reader *reader, const struct settings *s)
{
	const struct weir_training_plan *plan = &s->plan;
	const struct weir_training_spec *delays = &plan->delays;
	const double steps = reader->job->messages.iterations, gpus = weir_training_gpus(plan);
	const double layer_passes = 2.0 * plan->layers * plan->micro_batches;
	const double call_bytes = (double)plan->micro_batch * plan->sequence * plan->hidden *
				  plan->value_bytes * MAX(plan->experts_per_token, 1);
	const double stage_s = weir_training_compute_s(plan) *
				       (delays->straggles != NULL ? delays->straggler_factor : 1) +
			       weir_seconds(delays->jitter_ps);
	const double stretch = 1 + (plan->ways[WEIR_AXIS_PP] - 1.0) / plan->micro_batches;

	if (call_bytes > MAX_ACTIVATION_BYTES)
		return WEIR_REFUSE(weir_job_blame(reader, "batch", "model"), reader->err,
				   "a micro-batch's activations would be over 2^40 bytes");
	if (steps * stage_s * stretch > weir_seconds(WEIR_MAX_TIME_PS))
		return WEIR_REFUSE(weir_job_blame(reader, "gpu_flops", "iterations"), reader->err,
				   "the job would compute for more than 30 days");
	if (2 * steps * layer_passes > UINT32_MAX)
		return WEIR_REFUSE(weir_job_blame(reader, "iterations", "batch"), reader->err,
				   "a GPU would make more than 2^32 calls");
	/* An upper bound on a step's bytes: six calls in each pass, and the parameters. */
	return weir_check_limits(
		reader,
		6 * gpus * layer_passes * call_bytes / plan->ways[WEIR_AXIS_PP] +
			s->parameters * (plan->checkpoint_bytes +
					 2.0 * plan->ways[WEIR_AXIS_DP] *
						 MAX(plan->gradient_bytes, plan->value_bytes)));
}

/* The ranks that store checkpoints follow the GPUs in the job's own. */
static int add_storage(const struct weir_job_reader *reader, struct weir_training_plan *plan)
{
	const struct weir_setting *to = weir_job_given(reader, "checkpoint.to");
	struct weir_job_spec *job = reader->job;
	struct weir_ranks storage = {0};

	if (to == NULL)
		return 0;

	int rc = weir_read_ranks(reader->lab, to, &storage, reader->err);

	rc = rc ?: weir_check_marking(reader, &storage, job->priority, job->dscp, to);
	plan->storage_ranks = storage.count;
	for (uint32_t i = 0; i < storage.count; i++)
		WEIR_APPEND(job->from.at, job->from.count, storage.at[i]);
	free(storage.at);
	return rc;
}

int weir_finish_training(const struct weir_job_reader *reader)
{
	struct settings s = {0};
	int rc = read_keys(reader, &s) ?: settle_model(reader, &s) ?: settle_ways(reader, &s);

	rc = rc ?: weir_read_stragglers(reader);
	s.plan.delays = reader->job->training;
	rc = rc ?: check_limits(reader, &s) ?: add_storage(reader, &s.plan);
	if (rc != 0)
		return rc;
	reader->job->program = weir_training_create(&s.plan);
	return weir_finish_program(reader);
}
