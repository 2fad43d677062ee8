/* SPDX-License-Identifier: BSD-3-Clause */
#include "driver.h"

#include "console.h"
#include "result/judge.h"
#include "result/summary.h"
#include "stop.h"
#include "sweep.h"

struct method {
	weir_runner *runner;
	enum weir_scope scope;
};

struct driver {
	const struct weir_options *options;
	struct weir_spec spec;
	struct weir_console console;
	struct weir_hooks *hooks;
};

int weir_driver_load(struct weir_spec *spec, const struct weir_options *options,
		     struct weir_error *err)
{
	const struct weir_spec_source source = {
		.lab_path = options->operands[0],
		.profile_path = options->operands[1],
		.overrides = options->overrides,
		.override_count = options->override_count,
	};

	return weir_outputs_check(options, err) ?: weir_spec_load(spec, &source, err);
}

static int load(struct weir_spec *spec, const struct weir_options *options, struct weir_error *err)
{
	int status = weir_driver_load(spec, options, err);

	if (status < 0)
		return status;
	status = weir_hook_plan_check(&options->hooks, &spec->profile, err);
	if (status < 0)
		weir_spec_free(spec);
	return status;
}

static int check(const struct weir_options *options, struct weir_error *err)
{
	struct weir_spec spec;
	const int status = load(&spec, options, err);

	if (status == 0)
		weir_spec_free(&spec);
	return status;
}

static void on_started(void *context)
{
	struct driver *driver = context;

	weir_hooks_start(driver->hooks, driver->options->run.slowdown);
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

/* A run may have been long, so each step is taken even if the run (`status`) or a step failed. */
static int conclude(struct driver *driver, json_t *result, int status, struct weir_error *err)
{
	struct weir_error cause;

	weir_keep_error(&status, weir_hooks_finish(driver->hooks, result, &cause), &cause, err);
	if (result == NULL)
		return status;
	weir_keep_error(&status, weir_result_judge(result, &driver->spec.profile, &cause), &cause,
			err);
	weir_keep_error(&status, weir_hooks_judge(result, &cause), &cause, err);
	return status;
}

static int measure(const struct weir_options *options, const void *context, json_t **result,
		   struct weir_error *err)
{
	const struct method *method = context;
	struct driver driver = {.options = options};
	struct weir_run_options run = options->run;
	int status = load(&driver.spec, options, err);

	*result = NULL;
	if (status < 0)
		return status;
	run.scope = method->scope;
	run.stop = weir_stop_on_signal();
	run.observer = (struct weir_run_observer){
		.progress = options->quiet ? NULL : on_progress,
		.started = on_started,
		.notice = options->quiet ? NULL : on_notice,
		.preview = on_preview,
		.context = &driver,
	};
	status = weir_hooks_begin(&driver.hooks, &options->hooks, run.stop, err);
	status = status ?: method->runner(&driver.spec, &run, result, err);
	weir_console_clear(&driver.console);
	status = conclude(&driver, *result, status, err);
	weir_spec_free(&driver.spec);
	return status;
}

int weir_driver_run(const struct weir_options *options, weir_runner *runner, enum weir_scope scope,
		    struct weir_error *err)
{
	const struct method method = {runner, scope};
	json_t *result;

	if (json_object_size(options->sweeps) > 0)
		return weir_sweep_run(options, &(struct weir_sweeper){check, measure, &method},
				      err);

	int status = measure(options, &method, &result, err);

	if (result != NULL) {
		status = weir_outputs_write(options, result, weir_summary_write, status, err);
	} else if (status == -EINTR && *weir_stop_on_signal()) {
		weir_print_error(err);
		status = WEIR_EXIT_INVALID;
	}
	json_decref(result);
	return status;
}
