/* SPDX-License-Identifier: BSD-3-Clause */
/* The figures of a job whose ranks each run a graph: its steps, and its groups of ranks. */
#include "program/trace/trace.h"
#include "program/training.h"
#include "result/collector.h"

/* The communicators of one name. */
struct group {
	const char *name;
	uint32_t ranks; /* of the largest */
	uint64_t calls;
	uint64_t offered_bytes;
	uint64_t local_bytes;
	double bus_bits;
	double time_s;
};

/* In whole picoseconds, as the clock counts, so that two equal times differ by no rounding error.
 */
static double excess_s(double time_s, double least_s)
{
	return round(fdim(time_s, least_s) * WEIR_S) / WEIR_S;
}

/*
 * A call lasts as long as it does on the mean member, as nccl-tests has it. But a member that only
 * receives may find its data there already, so a pair goes by its sender, and a collective with a
 * root by its slowest member.
 */
static void add_communicator(struct group *group, const struct weir_communicator *communicator,
			     struct weir_member_figures *const *members)
{
	const uint32_t timed = communicator->job->from.count;
	double bytes = 0, mean_s = 0, longest_s = 0;
	uint64_t calls = UINT64_MAX;

	for (uint32_t i = 0; i < timed; i++) {
		group->offered_bytes += members[i]->offered_bytes;
		group->local_bytes += members[i]->local_bytes;
		calls = MIN(calls, members[i]->calls);
		bytes += (double)members[i]->bytes / timed;
		mean_s += weir_seconds(members[i]->time_ps) / timed;
		longest_s = fmax(longest_s, weir_seconds(members[i]->time_ps));
	}
	group->ranks = MAX(group->ranks, communicator->member_count);
	group->calls += calls;
	group->bus_bits += 8 * bytes * weir_bus_factor(communicator->job);
	group->time_s += weir_job_has_root(communicator->job) ? longest_s : mean_s;
}

static void put_group(json_t *groups, const struct group *group)
{
	json_t *object = weir_put_object(groups, group->name);

	weir_put_count(object, "ranks", MAX(group->ranks, 1));
	weir_put_count(object, "calls", group->calls);
	weir_put_count(object, "offered_bytes", group->offered_bytes);
	weir_put_count(object, "local_bytes", group->local_bytes);
	weir_put_real(object, "call_s", group->time_s / (double)group->calls);
	weir_put_real(object, "busbw_bps", group->bus_bits / group->time_s);
}

static void put_groups(json_t *groups, const struct weir_program_report *report)
{
	const struct weir_program *program = report->program;
	struct weir_member_figures *const *members = report->members;
	g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GPtrArray) in_order = g_ptr_array_new_with_free_func(g_free);

	for (uint32_t i = 0; i < program->communicator_count; i++) {
		const struct weir_communicator *communicator = &program->communicators[i];
		struct weir_member_figures *const *own = members;

		members += communicator->member_count;
		if (communicator->group == NULL)
			continue;

		struct group *group = g_hash_table_lookup(by_name, communicator->group);

		if (group == NULL) {
			group = g_new0(struct group, 1);
			group->name = communicator->group;
			g_hash_table_insert(by_name, communicator->own_group, group);
			g_ptr_array_add(in_order, group);
		}
		add_communicator(group, communicator, own);
	}
	for (unsigned int i = 0; i < in_order->len; i++)
		put_group(groups, in_order->pdata[i]);
}

/* The times of a step on the mean one of the first `ranks`. Returns how long that computed. */
static double put_steps(json_t *job, const struct weir_job_report *report, uint32_t ranks)
{
	/* The ranks' figures include a step that was cut short. */
	const double rank_steps = report->finished ? (double)ranks * report->iterations : NAN;
	const double step_s = weir_seconds(report->busy_ps) / report->iterations;
	double compute_s = 0, waiting_s = 0;

	for (uint32_t i = 0; i < ranks; i++) {
		compute_s += weir_seconds(report->program->ranks[i]->compute_ps);
		waiting_s += weir_seconds(report->program->ranks[i]->waiting_ps);
	}
	weir_put_count(job, "ranks", ranks);
	weir_put_real(job, "step_s", step_s);
	weir_put_real(job, "compute_s", compute_s / rank_steps);
	weir_put_real(job, "exposed_s", waiting_s / rank_steps);
	weir_put_real(job, "gpu_idle_share", 1 - compute_s / rank_steps / step_s);
	return compute_s / rank_steps;
}

/* A GPU also waits in its calls for the pipeline and for stragglers, which no network can help. */
static void put_training(json_t *job, const struct weir_job_report *report)
{
	static const char *const always[] = {"tp", "pp", "dp", "ep"};
	const struct weir_training_plan *plan = &weir_training_of(report->program->program)->plan;
	const double compute_s = put_steps(job, report, weir_training_gpus(plan));
	const double steps = report->iterations, busy_s = weir_seconds(report->busy_ps);
	const double ideal_s =
		steps > 0 ? weir_training_ideal_s(plan, report->program->seed, report->iterations)
			  : NAN;
	const double tokens = (double)plan->sequence * plan->micro_batch * plan->micro_batches *
			      plan->ways[WEIR_AXIS_DP];
	json_t *groups = weir_put_object(job, "groups");

	weir_put_real(job, "bubble_s", excess_s(ideal_s / steps, compute_s));
	weir_put_real(job, "exposed_s", excess_s(busy_s, ideal_s) / steps);
	weir_put_real(job, "ideal_s", ideal_s);
	weir_put_real(job, "completion_ratio", report->finished ? busy_s / ideal_s : NAN);
	weir_put_real(job, "tokens_per_second", tokens * steps / busy_s);
	for (size_t i = 0; i < G_N_ELEMENTS(always); i++)
		put_group(groups, &(struct group){.name = always[i]});
}

static void put_trace(json_t *job, const struct weir_job_report *report)
{
	put_steps(job, report, report->graph->job->from.count);
	json_object_set_new(job, "trace", weir_trace_describe(report->program->program));
}

void weir_collect_program(json_t *job, const struct weir_job_report *report)
{
	const struct weir_job_spec *spec = report->graph->job;

	if (spec->pattern == WEIR_PATTERN_TRAINING)
		put_training(job, report);
	else if (spec->pattern == WEIR_PATTERN_INFERENCE)
		weir_collect_inference(job, report);
	else
		put_trace(job, report);
	put_groups(json_object_get(job, "groups") ?: weir_put_object(job, "groups"),
		   report->program);
}
