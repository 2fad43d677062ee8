/* SPDX-License-Identifier: BSD-3-Clause */
/* weir probe: a survey of the machine, or the self-test of a lab's NICs over loopback cables. */
#include "qualify/probe/probe.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "command.h"
#include "console.h"
#include "os/output.h"
#include "os/system.h"
#include "outputs.h"
#include "reader/loader.h"
#include "stop.h"
#include "survey/survey.h"
#include "text/escape.h"

#define FIRST_LAB "first-lab.cfg"

static bool with_switch;
static const char *nics;
static const char *output;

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

static int probe_lab(const struct weir_options *options, struct weir_error *err)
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

/* Never replaces a file, nor follows a link. */
static int write_new_file(const char *path, const char *text, struct weir_error *err)
{
	FILE *file = fopen(path, "wxe");

	if (file == NULL)
		return WEIR_FAIL_ERRNO(err, "cannot write %s", path);

	const bool is_written = fputs(text, file) >= 0;

	if (fclose(file) == 0 && is_written)
		return 0;

	const int rc = WEIR_FAIL_ERRNO(err, "cannot write %s", path);

	unlink(path);
	return rc;
}

static void tell_of_lab(const struct weir_survey_outcome *outcome, const char *path)
{
	g_autofree char *quoted = g_shell_quote(path);
	g_autofree char *text = g_strdup_printf(
		"%s weir probe %s%s%s", outcome->prefix, output != NULL ? quoted : path,
		*outcome->lcores != '\0' ? " --lcores " : "", outcome->lcores);

	fputs("Next     cable the ports to each other in pairs, and run: ", stdout);
	weir_put_text(text, stdout);
	fputc('\n', stdout);
}

/* That the lab could not be written is an error only if the user named its file. */
static int report_survey(const struct weir_options *options,
			 const struct weir_survey_outcome *outcome, struct weir_error *err)
{
	const char *path = output ?: FIRST_LAB;
	struct weir_error why;
	const int written = outcome->lab != NULL ? write_new_file(path, outcome->lab, &why) : 0;

	if (written != 0 && output != NULL) {
		*err = why;
		return written;
	}

	const int status =
		weir_outputs_write(options, outcome->result, weir_survey_summary, 0, err);

	if (outcome->lab == NULL || !weir_options_want_summary(options))
		return status;
	fputs("Lab      ", stdout);
	weir_put_text(
		written == 0	     ? path
		: written == -EEXIST ? FIRST_LAB
			" already exists, and was not changed; name another file with --output"
				     : why.text,
		stdout);
	fputc('\n', stdout);
	if (written == 0 || written == -EEXIST)
		tell_of_lab(outcome, path);
	return status;
}

static int check_survey_options(const struct weir_options *options, struct weir_error *err)
{
	if (with_switch || options->override_count > 0 || options->junit != NULL ||
	    options->run.lcores != NULL || options->run.duration_ps != WEIR_NEVER ||
	    options->run.eal_argument_count > 0)
		return WEIR_FAIL(
			err, EINVAL,
			"without a LAB, probe takes only --nics, --output, --json, --html, "
			"--label and --quiet");
	if (weir_output_is_stdout(output))
		return WEIR_FAIL(err, EINVAL, "--output needs a file, not standard output");

	const char *const reports[] = {options->json, options->html};

	for (size_t i = 0; i < WEIR_DIM(reports); i++) {
		if (reports[i] != NULL && weir_output_collides(reports[i], output ?: FIRST_LAB))
			return WEIR_FAIL(err, EINVAL, "cannot write %s: it is the lab's file",
					 reports[i]);
	}
	return weir_outputs_check(options, err);
}

static int survey_machine(const struct weir_options *options, struct weir_error *err)
{
	/* Tests name a made-up machine as they do for weir-setup-nic. */
	const struct weir_survey_options wanted = {.root = getenv("WEIR_SETUP_ROOT") ?: "",
						   .nics = nics};
	struct weir_survey_outcome outcome = {0};
	const int status = check_survey_options(options, err)
				   ?: weir_survey(&wanted, &outcome, err)
				   ?: report_survey(options, &outcome, err);

	weir_survey_outcome_free(&outcome);
	return status;
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	if (options->operand_count == 0)
		return survey_machine(options, err);
	if (nics != NULL || output != NULL)
		return WEIR_FAIL(err, EINVAL, "--nics and --output are for probe without a LAB");
	return probe_lab(options, err);
}

static const struct weir_option option_table[] = {
	WEIR_OPTION_SET,
	WEIR_OPTION_JSON,
	WEIR_OPTION_JUNIT,
	WEIR_OPTION_HTML,
	WEIR_OPTION_LABEL,
	WEIR_OPTION_QUIET,
	WEIR_OPTION_DURATION,
	WEIR_OPTION_LCORES,
	WEIR_OPTION("with-switch", NULL, weir_option_flag, with_switch,
		    "run the lab's switch in this process too"),
	WEIR_OPTION("nics", "LIST", weir_option_text, nics,
		    "without a LAB: use these interfaces or PCI addresses"),
	WEIR_OPTION("output", "FILE", weir_option_text, output,
		    "without a LAB: write the new lab to FILE (default " FIRST_LAB ")"),
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_probe_command = {
	.name = "probe",
	.operands = "[LAB]",
	.summary = "Check this machine, or test a lab's NICs over loopback cables",
	.max_operands = 1,
	.options = option_table,
	.takes_eal_options = true,
	.run = run,
};
