/* SPDX-License-Identifier: BSD-3-Clause */
#include "driver.h"

#include "console.h"
#include "result/judge.h"
#include "result/output.h"
#include "result/summary.h"
#include "stop.h"

struct driver {
	const struct weir_options *options;
	struct weir_spec spec;
	struct weir_console console;
};

static int check_capture(const struct weir_options *options, unsigned int index,
			 struct weir_error *err)
{
	const char *path = options->captures[index].path;
	bool taken = options->json != NULL && weir_output_collides(path, options->json);

	if (weir_output_is_stdout(path))
		return WEIR_FAIL(err, EINVAL,
				 "--capture needs a file or a FIFO, not standard output");
	for (unsigned int i = 0; i < index; i++)
		taken |= weir_output_collides(path, options->captures[i].path);
	if (taken)
		return WEIR_FAIL(err, EINVAL, "cannot write %s: two outputs name it", path);
	return weir_output_check(path, options->operands, options->operand_count, err);
}

int weir_driver_load(struct weir_spec *spec, const struct weir_options *options,
		     struct weir_error *err)
{
	const struct weir_spec_source source = {
		.lab_path = options->operands[0],
		.profile_path = options->operands[1],
		.overrides = options->overrides,
		.override_count = options->override_count,
	};
	int status =
		weir_output_check(options->json, options->operands, options->operand_count, err);

	for (unsigned int i = 0; status == 0 && i < options->run.capture_count; i++)
		status = check_capture(options, i, err);
	return status < 0 ? status : weir_spec_load(spec, &source, err);
}

static void on_progress(void *context, const struct weir_progress *progress)
{
	struct driver *driver = context;

	weir_console_progress(&driver->console, progress);
}

static void on_notice(void *context, const char *text)
{
	struct driver *driver = context;

	weir_console_notice(&driver->console, text);
}

static int on_preview(void *context, const json_t *result, struct weir_error *err)
{
	const struct driver *driver = context;

	return weir_result_check_paths(result, &driver->spec.profile, err);
}

/* The first error is the command's. Later ones are told at once, so that none goes unsaid. */
static void keep_error(int *status, int latest, const struct weir_error *cause,
		       struct weir_error *err)
{
	if (latest >= 0)
		return;
	if (*status < 0) {
		weir_print_error(cause);
		return;
	}
	*status = latest;
	*err = *cause;
}

/* A run may have been long, so each step is taken even if the run (`status`) or a step failed. */
static int report(const struct driver *driver, json_t *result, int status, struct weir_error *err)
{
	static const enum weir_exit exits[] = {
		[WEIR_VERDICT_PASS] = WEIR_EXIT_PASS,
		[WEIR_VERDICT_FAIL] = WEIR_EXIT_FAIL,
		[WEIR_VERDICT_INVALID] = WEIR_EXIT_INVALID,
	};
	const struct weir_options *options = driver->options;
	struct weir_error cause;
	int verdict = weir_result_judge(result, &driver->spec.profile, &cause);

	keep_error(&status, verdict, &cause, err);
	if (options->json != NULL)
		keep_error(&status, weir_output_json(options->json, result, &cause), &cause, err);
	if (weir_options_want_summary(options))
		keep_error(&status, weir_summary_write(result, stdout, &cause), &cause, err);
	else if (verdict != WEIR_VERDICT_PASS)
		weir_summary_write_verdict(result, stderr);
	return status < 0 ? status : (int)exits[verdict];
}

int weir_driver_run(const struct weir_options *options, weir_runner *runner, enum weir_scope scope,
		    struct weir_error *err)
{
	struct driver driver = {.options = options};
	struct weir_run_options run = options->run;
	json_t *result = NULL;
	int status = weir_driver_load(&driver.spec, options, err);

	if (status < 0)
		return status;
	run.scope = scope;
	run.stop = weir_stop_on_signal();
	run.observer = (struct weir_run_observer){
		.progress = options->quiet ? NULL : on_progress,
		.notice = options->quiet ? NULL : on_notice,
		.preview = on_preview,
		.context = &driver,
	};
	status = runner(&driver.spec, &run, &result, err);
	weir_console_clear(&driver.console);
	if (result != NULL) {
		status = report(&driver, result, status, err);
	} else if (status == -EINTR && *run.stop) {
		weir_print_error(err);
		status = WEIR_EXIT_INVALID;
	}
	json_decref(result);
	weir_spec_free(&driver.spec);
	return status;
}
