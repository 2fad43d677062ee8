/* SPDX-License-Identifier: BSD-3-Clause */
/* weir tune: searches for the settings that serve some profiles best. */
#include "tune/tune.h"

#include <glib.h>

#include "console.h"
#include "mpi/comm_tasks.h"
#include "os/memory.h"
#include "os/output.h"
#include "shipped.h"
#include "stop.h"
#include "tune_run.h"

#define MAX_FRESH_SEEDS 100
#define DEFAULT_FRESH_SEEDS 3
#define TRIALS_PER_KEY 20
/* By default there are about this many rounds, and each has at least so many trials. */
#define USUAL_ROUNDS 25
#define LEAST_ROUND 4
#define MAX_ROUND 128

static struct {
	struct weir_tune_keys keys;
	const char *maximize;
	const char *minimize;
	const char *combine;
	uint64_t trials;
	uint64_t round;
	uint64_t fresh_seeds;
	bool is_live;
} given = {.fresh_seeds = DEFAULT_FRESH_SEEDS};

static int parse_vary(const struct weir_argument *argument, struct weir_error *err)
{
	const char *values;

	return weir_option_split(argument, &values, err)
		       ?: weir_tune_keys_add(argument->target, argument->text, values, err);
}

static int parse_combine(const struct weir_argument *argument, struct weir_error *err)
{
	if (strcmp(argument->text, "worst") != 0 && strcmp(argument->text, "mean") != 0)
		return WEIR_FAIL(err, EINVAL, "\"%s\" is not worst or mean", argument->text);
	return weir_option_text(argument, err);
}

static int parse_trials(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_option_whole_number(argument, 1, WEIR_TUNE_MAX_TRIALS, err);
}

static int parse_round(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_option_whole_number(argument, 1, MAX_ROUND, err);
}

static int parse_seeds(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_option_whole_number(argument, 0, MAX_FRESH_SEEDS, err);
}

static bool has_hook(const struct weir_options *options, enum weir_hook_kind kind)
{
	for (unsigned int i = 0; i < options->hooks.count; i++) {
		if (options->hooks.hooks[i].kind == kind)
			return true;
	}
	return false;
}

static int check_live(const struct weir_options *options, struct weir_error *err)
{
	if (options->run.comm != NULL || options->threads > 1)
		return WEIR_FAIL(err, EINVAL,
				 "--live runs one trial at a time, so it does not work with mpirun "
				 "or --threads");
	return 0;
}

static int check_virtual(const struct weir_options *options, struct weir_error *err)
{
	const struct weir_run_options *run = &options->run;
	const char *misplaced = has_hook(options, WEIR_HOOK_AT) ? "--at"
				: run->lcores != NULL		? "--lcores"
				: run->slowdown != 1		? "--slowdown"
				: run->link_socket != NULL	? "--link-socket"
				: run->eal_argument_count > 0	? "an option of the EAL"
								: NULL;

	return misplaced != NULL ? WEIR_FAIL(err, EINVAL, "%s needs --live", misplaced) : 0;
}

static int check_options(const struct weir_options *options, struct weir_error *err)
{
	if (given.keys.count == 0)
		return WEIR_FAIL(err, EINVAL,
				 "tune needs --vary, as in --vary classes.roce.ecn.kmin=50KB..1MB");
	if ((given.maximize == NULL) == (given.minimize == NULL))
		return WEIR_FAIL(err, EINVAL,
				 "tune needs either --maximize or --minimize, as in --maximize "
				 "jobs.incast.goodput_bps");
	return given.is_live ? check_live(options, err) : check_virtual(options, err);
}

static struct weir_tune_plan make_plan(const struct weir_options *options)
{
	const unsigned int trials = given.trials ?: TRIALS_PER_KEY * given.keys.count;

	return (struct weir_tune_plan){
		.source = weir_driver_source(options),
		.profiles = options->operands + 1,
		.profile_count = options->operand_count - 1,
		.keys = &given.keys,
		.goal = {given.maximize ?: given.minimize, given.maximize != NULL,
			 g_strcmp0(given.combine, "mean") == 0},
		.trials = trials,
		.round = given.round ?: MAX(LEAST_ROUND, trials / USUAL_ROUNDS),
		.fresh_seeds = given.fresh_seeds,
		.seed = options->run.seed,
		/* A hook has no values to apply for a key that the files leave out. */
		.has_baseline = options->hooks.count == 0,
		.is_live = given.is_live,
		.changes_device = has_hook(options, WEIR_HOOK_BEFORE),
	};
}

/* The leader alone searches, so the others need to agree only on what a run is and gives. */
static int agree(const struct weir_tune_runner *runner, struct weir_error *err)
{
	const struct weir_tune_plan *plan = runner->plan;
	json_t *varied = json_array();

	for (unsigned int k = 0; k < plan->keys->count; k++)
		json_array_append_new(varied, json_sprintf("%s=%s", plan->keys->at[k].path,
							   plan->keys->at[k].given));
	return weir_comm_agree(runner->options->run.comm,
			       json_pack("{s:o, s:i, s:o, s:b}", "--vary", varied,
					 "the number of profiles", plan->profile_count,
					 plan->goal.is_maximum ? "--maximize" : "--minimize",
					 weir_json_text("%s", plan->goal.path), "--combine",
					 plan->goal.takes_mean),
			       err);
}

static int lead(const struct weir_tune_runner *runner, const struct weir_tune_point *valid,
		const struct weir_batch_options *batch_options, struct weir_error *err)
{
	const struct weir_options *options = runner->options;
	struct weir_batch *batch = weir_batch_create(batch_options);
	json_auto_t *result = NULL;
	struct weir_error cause;
	int status =
		weir_tune(runner->plan, valid, batch, options->quiet ? NULL : stderr, &result, err);

	weir_keep_error(&status, weir_batch_close(batch, &cause), &cause, err);
	/* Another process's failure changes the exit status, so the outputs must know of it. */
	status = weir_comm_conclude(options->run.comm, status, err);
	return weir_outputs_write(options, result, weir_tuning_write, status, err);
}

static int tune(const struct weir_options *options, struct weir_error *err)
{
	const struct weir_tune_plan plan = make_plan(options);
	const struct weir_tune_runner runner = {
		.options = options,
		.plan = &plan,
		.mode = {.is_live = given.is_live,
			 .scope = given.is_live ? WEIR_SCOPE_HOSTS : WEIR_SCOPE_ALL,
			 .threads = 1},
	};
	struct weir_batch_options batch = {
		.work = weir_tune_run,
		.context = &runner,
		.comm = options->run.comm,
		.threads = (unsigned int)options->threads,
	};
	struct weir_tune_point valid;
	int status = weir_batch_check(&batch, err) ?: weir_outputs_check(options, err);

	status = status ?: weir_tune_plan_check(&plan, &valid, err) ?: agree(&runner, err);
	status = status ?: weir_tune_runs_check(&runner, &valid, &batch.is_serial, err);
	if (status < 0)
		return status;
	if (!given.is_live)
		weir_map_large_tables();
	batch.signalled = weir_stop_on_signal();
	return weir_comm_leads(batch.comm) ? lead(&runner, &valid, &batch, err)
					   : weir_batch_follow(&batch, err);
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	char(*paths)[PATH_MAX] = g_malloc_n(options->operand_count, PATH_MAX);
	const char **operands =
		g_memdup2(options->operands, (options->operand_count + 1) * sizeof(*operands));
	struct weir_options resolved = *options;
	int status = check_options(options, err);

	/* The first profile has been found already. */
	for (unsigned int i = 2; status == 0 && i < options->operand_count; i++)
		status = weir_shipped_resolve_one(WEIR_SHIPPED_PROFILE, &operands[i], paths[i],
						  options->quiet, err);
	resolved.operands = operands;
	status = status ?: tune(&resolved, err);
	weir_tune_keys_free(&given.keys);
	g_free(operands);
	g_free(paths);
	return status;
}

static const struct weir_option option_table[] = {
	WEIR_OPTION("vary", "PATH=LOW..HIGH", parse_vary, given.keys,
		    "search a key's range, or its choices A,B,C; repeatable"),
	WEIR_OPTION("maximize", "PATH", weir_option_text, given.maximize,
		    "the figure to maximize, as in jobs.incast.goodput_bps"),
	WEIR_OPTION("minimize", "PATH", weir_option_text, given.minimize,
		    "the figure to minimize, as in jobs.incast.latency.p99_s"),
	WEIR_OPTION("combine", "HOW", parse_combine, given.combine,
		    "score several profiles by their worst (default) or their mean"),
	WEIR_OPTION("trials", "N", parse_trials, given.trials,
		    "try N combinations of values (default: 20 for each key)"),
	WEIR_OPTION("round", "N", parse_round, given.round,
		    "choose N trials at a time (default: 4 or more)"),
	WEIR_OPTION("confirm", "N", parse_seeds, given.fresh_seeds,
		    "rerun the best settings with N new seeds (default 3)"),
	WEIR_SHARED_OPTION("sonic", "FILE", weir_option_text, sonic,
			   "write the best settings as SONiC's JSON"),
	WEIR_SHARED_OPTION("threads", "N", weir_option_threads, threads,
			   "use up to N CPUs (default: all)"),
	WEIR_OPTION_SET,
	WEIR_OUTPUT_OPTIONS,
	WEIR_OPTION_SEED,
	WEIR_OPTION_DURATION,
	WEIR_OPTION("live", NULL, weir_option_flag, given.is_live,
		    "run each trial as weir gen does, against a device"),
	WEIR_HOOK_OPTIONS,
	WEIR_OPTION_AT,
	WEIR_OPTION_LCORES,
	WEIR_OPTION_SLOWDOWN,
	WEIR_OPTION_LINK_SOCKET,
	WEIR_REFUSED_OPTION("sweep", "tries every combination, and tune searches; use --vary"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_tune_command = {
	.name = "tune",
	.operands = "LAB PROFILE...",
	.summary = "Search for the settings that give the best result",
	.min_operands = 2,
	.max_operands = 1 + WEIR_TUNE_MAX_PROFILES,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
