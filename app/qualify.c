/* SPDX-License-Identifier: BSD-3-Clause */
/* weir qualify: the qualification suite, on a lab's hosts. */
#include "qualify/qualify.h"

#include <glib.h>
#include <inttypes.h>
#include <limits.h>

#include "console.h"
#include "driver.h"
#include "os/memory.h"
#include "os/output.h"
#include "outputs.h"
#include "qualify/harness/fabric.h"
#include "qualify/learn/learn.h"
#include "qualify/switch/roce.h"
#include "reader/faults.h"
#include "reader/loader.h"
#include "reader/wiring.h"
#include "report/data/page_data.h"
#include "stop.h"

#define DEFAULT_CAPTURE_FOLDER "weir-captures"
#define MAX_REQUIRED 64
#define DEFAULT_LARGEST_BYTES 16000000
#define LEAST_LARGEST_BYTES 4096
#define MOST_LARGEST_BYTES (UINT64_C(16) << 30)
#define DEFAULT_ITERATIONS 10
#define MOST_ITERATIONS 10000

/* The values of the options that only this command takes. */
static struct {
	bool sim;
	bool with_switch;
	bool list;
	char *require;
	const char *keep;
	const char *learn;
	const char *traffic;
	const char *link_command;
	uint64_t largest_bytes;
	uint64_t iterations;
} given = {.largest_bytes = DEFAULT_LARGEST_BYTES, .iterations = DEFAULT_ITERATIONS};

static int parse_require(const struct weir_argument *argument, struct weir_error *err)
{
	if (given.require != NULL)
		return WEIR_FAIL(err, EINVAL, "give it once, with commas between the names");
	given.require = argument->text;
	return 0;
}

static int parse_largest(const struct weir_argument *argument, struct weir_error *err)
{
	const int rc = weir_option_size(argument, err);

	if (rc == 0 &&
	    (given.largest_bytes < LEAST_LARGEST_BYTES || given.largest_bytes > MOST_LARGEST_BYTES))
		return WEIR_FAIL(err, EINVAL, "it must be from 4KiB to 16GiB");
	return rc;
}

static int parse_iterations(const struct weir_argument *argument, struct weir_error *err)
{
	return weir_option_whole_number(argument, 2, MOST_ITERATIONS, err);
}

static void put_word(const char *option, const char *word, FILE *out)
{
	if (word == NULL)
		return;
	fprintf(out, "%s ", option);
	if (word[strspn(
		    word,
		    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:%")] ==
	    '\0') {
		fputs(word, out);
		return;
	}
	fputc('\'', out);
	for (; *word != '\0'; word++)
		*word == '\'' ? fputs("'\\''", out) : fputc(*word, out);
	fputc('\'', out);
}

/* The shell command that repeats a test, up to the test's name. NULL without memory. */
static char *repeat_command(const struct weir_options *options)
{
	char *command = NULL;
	size_t bytes;
	FILE *out = open_memstream(&command, &bytes);

	if (out == NULL)
		return NULL;
	put_word("weir qualify", options->operands[0], out);
	fprintf(out, "%s%s --seed %" PRIu64, given.sim ? " --sim" : "",
		given.with_switch ? " --with-switch" : "", options->run.seed);
	if (options->run.slowdown != 1)
		fprintf(out, " --slowdown %.17g", options->run.slowdown);
	if (given.largest_bytes != DEFAULT_LARGEST_BYTES || given.iterations != DEFAULT_ITERATIONS)
		fprintf(out, " --largest %" PRIu64 "B --iterations %" PRIu64, given.largest_bytes,
			given.iterations);
	put_word(" --lcores", options->run.lcores, out);
	put_word(" --link-socket", options->run.link_socket, out);
	put_word(" --frr", options->run.frr_folder, out);
	put_word(" --traffic", given.traffic, out);
	put_word(" --link-command", given.link_command, out);
	for (unsigned int i = 0; i < options->override_count; i++)
		put_word(" --set", options->overrides[i], out);
	for (unsigned int i = 0; i < options->fault_count; i++)
		put_word(" --fault", options->faults[i], out);
	for (unsigned int i = 0; i < options->hooks.count; i++) {
		const struct weir_hook *hook = &options->hooks.hooks[i];

		if (hook->kind != WEIR_HOOK_DUT)
			continue;

		g_autofree char *word = g_strconcat(hook->key, "=", hook->command, NULL);

		put_word(" --dut", word, out);
	}
	fclose(out);
	return command;
}

/* The rest of that command: the EAL options. NULL without memory. */
static char *repeat_ending(const struct weir_run_options *run)
{
	char *ending = NULL;
	size_t bytes;
	FILE *out = open_memstream(&ending, &bytes);

	if (out == NULL)
		return NULL;
	for (unsigned int i = 0; i < run->eal_argument_count; i++)
		put_word(i == 0 ? " --" : "", run->eal_arguments[i], out);
	fclose(out);
	return ending;
}

/* The tests know only the lab as it is written. weir's switch is built with the faults. */
static int load_actual(struct weir_spec *actual, struct weir_spec_source source,
		       const struct weir_options *options, struct weir_error *err)
{
	source.faults = options->faults;
	source.fault_count = options->fault_count;

	int status = weir_spec_load(actual, &source, err);

	if (status == 0 && given.with_switch)
		status = weir_faults_check_live(&actual->lab, &source, err);
	if (status < 0)
		weir_spec_free(actual);
	return status;
}

struct listener {
	struct weir_console console;
	struct weir_hooks *hooks;
	double slowdown;
};

static void on_notice(void *context, const char *text)
{
	weir_console_notice(&((struct listener *)context)->console, text);
}

static int on_opened(void *context, struct weir_error *err)
{
	return weir_hooks_read_first(((struct listener *)context)->hooks, err);
}

static void on_measured(void *context)
{
	weir_hooks_read_last(((struct listener *)context)->hooks);
}

static void on_started(void *context)
{
	const struct listener *listener = context;

	weir_hooks_start(listener->hooks, listener->slowdown);
}

/* Only a lab with one switch has tests that read a device. */
static struct weir_dut *device_of_switch(const struct weir_hooks *hooks, const struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->node_count; i++) {
		if (lab->nodes[i].kind == WEIR_NODE_SWITCH)
			return weir_hooks_device(hooks, lab->nodes[i].name);
	}
	return NULL;
}

/* The learner is given only the lab's wiring, and none of its switch's settings. */
static int create_learner(struct weir_learner **learner, const struct weir_spec *spec,
			  struct weir_error *err)
{
	if (given.learn == NULL)
		return 0;

	json_auto_t *wiring = weir_spec_wiring(spec);

	return weir_learner_create(learner, wiring, spec->lab.path, given.learn, err);
}

static int write_learned(const struct weir_learner *learner, struct weir_error *err)
{
	const char *text = learner != NULL ? weir_learner_lab_text(learner) : NULL;

	return text != NULL ? weir_output_text(given.learn, text, err) : 0;
}

static int qualify(const struct weir_options *options, const struct weir_spec *spec,
		   const struct weir_lab *actual, struct weir_error *err)
{
	const char *required[MAX_REQUIRED];
	struct listener listener = {.slowdown = options->run.slowdown};
	struct weir_run_options run = options->run;
	char *command = repeat_command(options), *ending = repeat_ending(&run);
	struct weir_qualify_options suite = {
		.testbed = {.run = &run, .live = !given.sim, .actual = actual},
		.names = options->operands + 1,
		.name_count = options->operand_count - 1,
		.required = required,
		.traffic = given.traffic,
		.scale = {given.largest_bytes, (unsigned int)given.iterations},
		.link_command = given.link_command,
		.link_command_timeout_s = weir_seconds(options->hooks.timeout_ps),
		.capture_folder = given.keep != NULL ? given.keep : DEFAULT_CAPTURE_FOLDER,
		.command = command,
		.command_ending = ending,
	};

	struct weir_error cause;
	json_t *result = NULL;

	for (char *rest = given.require; rest != NULL && suite.required_count < MAX_REQUIRED;)
		required[suite.required_count++] = strsep(&rest, ",");
	run.scope = given.with_switch ? WEIR_SCOPE_ALL : WEIR_SCOPE_HOSTS;
	run.stop = weir_stop_on_signal();
	run.observer = (struct weir_run_observer){.notice = options->quiet ? NULL : on_notice,
						  .opened = on_opened,
						  .measured = on_measured,
						  .started = on_started,
						  .context = &listener};

	int status = weir_hooks_begin(
		&listener.hooks, &options->hooks,
		(struct weir_hooked_run){.stop = run.stop,
					 .sends_traffic = !given.sim && !given.with_switch,
					 .listener = {run.observer.notice, &listener}},
		err);

	suite.device = device_of_switch(listener.hooks, &spec->lab);
	run.lockstep_s = weir_hooks_lockstep_s(listener.hooks);
	status = status ?: create_learner(&suite.learner, spec, err);
	status = status ?: weir_qualify(spec, &suite, &result, err);
	weir_keep_error(&status, write_learned(suite.learner, &cause), &cause, err);
	weir_keep_error(&status, weir_hooks_finish(listener.hooks, result, &cause), &cause, err);
	if (result != NULL) {
		weir_hooks_judge(result);
		weir_page_data_add_links(result, &spec->lab);
		status = weir_outputs_write(options, result, weir_qualify_summary, status, err);
	} else if (status == -EINTR || status == -EAGAIN) {
		weir_print_error(err);
		status = WEIR_EXIT_INVALID;
	}
	json_decref(result);
	weir_learner_free(suite.learner);
	free(command);
	free(ending);
	return status;
}

static int check_learn(const struct weir_options *options, struct weir_error *err)
{
	const char *const others[] = {options->json, options->junit, options->html};

	if (given.learn == NULL)
		return 0;
	if (options->operand_count > 1 || given.require != NULL || given.traffic != NULL)
		return WEIR_FAIL(
			err, EINVAL,
			"--learn runs no tests, so it takes no TEST, --require or --traffic");
	if (weir_output_is_stdout(given.learn))
		return WEIR_FAIL(err, EINVAL, "--learn needs a file, not standard output");
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		if (others[i] != NULL && weir_output_collides(given.learn, others[i]))
			return WEIR_FAIL(err, EINVAL, "cannot write %s: two outputs name it",
					 given.learn);
	}
	return weir_output_check(given.learn, options->operands, 1, err)
		       ?: weir_learn_check_replaceable(given.learn, err);
}

static int check_options(const struct weir_options *options, struct weir_error *err)
{
	if (options->operand_count == 0)
		return WEIR_FAIL(err, EINVAL, "qualify needs LAB");
	if (given.sim && (given.with_switch || options->run.slowdown != 1 ||
			  options->run.lcores != NULL || options->run.link_socket != NULL))
		return WEIR_FAIL(err, EINVAL,
				 "--with-switch, --slowdown, --lcores and --link-socket are for "
				 "live runs, not --sim");
	for (unsigned int i = 0; given.sim && i < options->hooks.count; i++) {
		if (options->hooks.hooks[i].kind == WEIR_HOOK_AT)
			return WEIR_FAIL(err, EINVAL, "--at is for live runs, not --sim");
		if (options->hooks.hooks[i].kind == WEIR_HOOK_DUT)
			return WEIR_FAIL(err, EINVAL,
					 "--dut is for live runs; with --sim, the tests read the "
					 "model's counters");
	}
	if (given.traffic != NULL && (given.sim || given.with_switch))
		return WEIR_FAIL(err, EINVAL,
				 "--traffic is for real NICs; with --sim or --with-switch, weir's "
				 "own hosts make the traffic");
	if (given.link_command != NULL && given.sim)
		return WEIR_FAIL(
			err, EINVAL,
			"--link-command is for live runs; with --sim, weir takes the links "
			"of its model down by itself");
	if (options->fault_count > 0 && !given.sim && !given.with_switch)
		return WEIR_FAIL(
			err, EINVAL,
			"--fault changes weir's own switch, so it needs --sim or --with-switch");
	return check_learn(options, err) ?: weir_outputs_check(options, err);
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	const struct weir_spec_source source = {
		.lab_path = options->operands[0],
		.overrides = options->overrides,
		.override_count = options->override_count,
		.hosts_stand_alone = true,
	};
	struct weir_spec spec = {0}, actual = {0};

	if (given.list) {
		weir_qualify_list(stdout);
		return 0;
	}

	int status = check_options(options, err) ?: weir_spec_load(&spec, &source, err);

	if (status < 0)
		return status;
	if (given.sim)
		weir_map_large_tables();
	if (!given.sim && !given.with_switch) {
		status = qualify(options, &spec, NULL, err);
	} else if ((status = load_actual(&actual, source, options, err)) == 0) {
		weir_fabric_keep_hashes(&actual.lab, options->run.seed);
		status = weir_qualify_add_route(&actual, err)
				 ?: qualify(options, &spec, &actual.lab, err);
		weir_spec_free(&actual);
	}
	weir_spec_free(&spec);
	return status;
}

static const struct weir_option option_table[] = {
	WEIR_OPTION_SET,
	WEIR_OUTPUT_OPTIONS,
	WEIR_OPTION_SEED,
	WEIR_HOOK_OPTIONS,
	WEIR_OPTION_AT,
	WEIR_OPTION_LCORES,
	WEIR_OPTION_SLOWDOWN,
	WEIR_OPTION_LINK_SOCKET,
	WEIR_OPTION_FRR,
	WEIR_OPTION("sim", NULL, weir_option_flag, given.sim,
		    "test a simulation of the switch, in virtual time"),
	WEIR_OPTION("with-switch", NULL, weir_option_flag, given.with_switch,
		    "run the lab's switch in this process too"),
	WEIR_OPTION("list", NULL, weir_option_flag, given.list, "list the tests"),
	WEIR_OPTION("learn", "FILE", weir_option_text, given.learn,
		    "measure the switch, and write a lab that describes it"),
	WEIR_OPTION("require", "GROUP,...", parse_require, given.require,
		    "fail if one of these groups or tests is skipped or not run"),
	WEIR_OPTION_FAULT,
	WEIR_OPTION("keep", "FOLDER", weir_option_text, given.keep,
		    "keep the captures of failed tests here (default weir-captures)"),
	WEIR_OPTION("traffic", "COMMAND", weir_option_text, given.traffic,
		    "NIC tests: a command that makes the NICs send; rerun if it ends"),
	WEIR_OPTION("link-command", "COMMAND", weir_option_text, given.link_command,
		    "failover test: a command that takes a fabric's link down or up"),
	WEIR_OPTION("largest", "SIZE", parse_largest, given.largest_bytes,
		    "training tests: the largest collective (default 16MB)"),
	WEIR_OPTION("iterations", "N", parse_iterations, given.iterations,
		    "training tests: run each collective N times (default 10)"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_qualify_command = {
	.name = "qualify",
	.operands = "LAB [TEST...]",
	.summary = "Test that a switch, a fabric or two NICs behave as the lab says",
	.max_operands = UINT_MAX,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
