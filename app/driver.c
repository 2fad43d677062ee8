/* SPDX-License-Identifier: BSD-3-Clause */
#include "driver.h"

#include "console.h"
#include "result/judge.h"
#include "result/summary.h"
#include "stop.h"

struct driver {
	const struct weir_options *options;
	struct weir_spec spec;
	struct weir_console console;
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
static int report(const struct driver *driver, json_t *result, int status, struct weir_error *err)
{
	struct weir_error cause;

	weir_keep_error(&status, weir_result_judge(result, &driver->spec.profile, &cause), &cause,
			err);
	return weir_outputs_write(driver->options, result, weir_summary_write, status, err);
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
