/* SPDX-License-Identifier: BSD-3-Clause */
/* weir probe: the self-test of a lab's NICs, over loopback cables. */
#include "qualify/probe/probe.h"

#include "command.h"
#include "console.h"
#include "outputs.h"
#include "reader/loader.h"
#include "stop.h"

static bool with_switch;

static void on_notice(void *console, const char *text)
{
	weir_console_notice(console, text);
}

static int probe(const struct weir_options *options, const struct weir_spec *spec,
		 struct weir_error *err)
{
	struct weir_run_options run = options->run;
	struct weir_console console = {0};
	json_t *result;

	run.scope = with_switch ? WEIR_SCOPE_ALL : WEIR_SCOPE_HOSTS;
	run.stop = weir_stop_on_signal();
	run.observer = (struct weir_run_observer){.notice = options->quiet ? NULL : on_notice,
						  .context = &console};

	int status = weir_probe(spec, &run, &result, err);

	if (status == -EINTR) {
		weir_print_error(err);
		return WEIR_EXIT_INVALID;
	}
	if (status == 0)
		status = weir_outputs_write(options, result, weir_probe_summary, 0, err);
	json_decref(result);
	return status;
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	const struct weir_spec_source source = {
		.lab_path = options->operands[0],
		.overrides = options->overrides,
		.override_count = options->override_count,
	};
	struct weir_spec spec;
	int status = weir_outputs_check(options, err) ?: weir_spec_load(&spec, &source, err);

	if (status < 0)
		return status;
	status = probe(options, &spec, err);
	weir_spec_free(&spec);
	return status;
}

static const struct weir_option option_table[] = {
	WEIR_OPTION_SET,
	WEIR_OPTION_JSON,
	WEIR_OPTION_JUNIT,
	WEIR_OPTION_LABEL,
	WEIR_OPTION_QUIET,
	WEIR_OPTION_DURATION,
	WEIR_OPTION_LCORES,
	WEIR_OPTION("with-switch", NULL, weir_option_flag, with_switch,
		    "run the lab's switch in this process too"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_probe_command = {
	.name = "probe",
	.operands = "LAB",
	.summary = "Test the lab's NICs over loopback cables",
	.min_operands = 1,
	.max_operands = 1,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
