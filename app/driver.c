/* SPDX-License-Identifier: BSD-3-Clause */
#include "driver.h"

#include <glib.h>

#include "console.h"
#include "control/control.h"
#include "gnmi/server/server.h"
#include "mpi/comm_tasks.h"
#include "notify.h"
#include "otg/otg.h"
#include "reader/faults.h"
#include "reader/loader.h"
#include "report/text/summary.h"
#include "result/judge.h"
#include "result/switch_process.h"
#include "runtime/runtime.h"
#include "stop.h"
#include "sweep.h"
#include "tls/listener.h"

struct driver {
	const struct weir_options *options;
	struct weir_spec spec;
	struct weir_console console;
	struct weir_hooks *hooks;
	struct weir_control *control;
	struct weir_listener *otg_listener;
	struct weir_otg *otg;
	struct weir_event_loop loop;
	struct weir_runtime *runtime; /* from before the loop first runs */
	struct weir_listener *gnmi_listener;
	struct weir_gnmi_server *gnmi;
	/* Of weir switch and weir serve: the state that a service manager is told. Otherwise NULL.
	 */
	const char *service_state;
};

struct weir_spec_source weir_driver_source(const struct weir_options *options)
{
	return (struct weir_spec_source){
		.lab_path = options->operands[0],
		.profile_path = options->operands[1],
		.overrides = options->overrides,
		.override_count = options->override_count,
		.faults = options->faults,
		.fault_count = options->fault_count,
	};
}

int weir_driver_load(struct weir_spec *spec, const struct weir_options *options,
		     struct weir_error *err)
{
	const struct weir_spec_source source = weir_driver_source(options);

	return weir_outputs_check(options, err) ?: weir_spec_load(spec, &source, err);
}

static int load(struct weir_spec *spec, const struct weir_options *options,
		const struct weir_run_mode *mode, struct weir_error *err)
{
	const struct weir_spec_source source = weir_driver_source(options);
	int status = weir_driver_load(spec, options, err);

	if (status < 0)
		return status;
	status = weir_hook_plan_check(&options->hooks, &spec->profile, err);
	if (status == 0 && mode->is_live)
		status = weir_faults_check_live(&spec->lab, &source, err);
	if (status < 0)
		weir_spec_free(spec);
	return status;
}

/* Whether the run leaves recordings in a folder, or sends sFlow to a collector. */
static bool has_watcher_with_output(const struct weir_lab *lab)
{
	for (uint32_t i = 0; i < lab->port_count; i++) {
		if (lab->ports[i].watched & (WEIR_WATCH_RECORDER | WEIR_WATCH_SFLOW))
			return true;
	}
	return false;
}

static int check(const struct weir_options *options, const void *context, bool *is_self_contained,
		 struct weir_error *err)
{
	const struct weir_run_mode *mode = context;
	struct weir_spec spec;
	const int status = load(&spec, options, mode, err);

	if (status < 0)
		return status;
	*is_self_contained =
		!mode->is_live && options->hooks.count == 0 && !has_watcher_with_output(&spec.lab);

	const int agreement = weir_comm_agree_on_spec(options->run.comm, &spec, &options->run, err);

	weir_spec_free(&spec);
	return agreement;
}

static int on_opened(void *context, struct weir_error *err)
{
	return weir_hooks_read_first(((struct driver *)context)->hooks, err);
}

static void on_measured(void *context)
{
	weir_hooks_read_last(((struct driver *)context)->hooks);
}

static void on_started(void *context)
{
	struct driver *driver = context;

	weir_hooks_start(driver->hooks, driver->options->run.slowdown);
	if (driver->service_state != NULL)
		weir_notify_ready(driver->service_state);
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

static void on_logged(void *context, const json_t *entry)
{
	const struct driver *driver = context;

	weir_control_logged(driver->control, entry);
}

static void reload(struct driver *driver)
{
	struct weir_error err;

	weir_notify_reloading();

	const int status = weir_control_reload(driver->control, &err);

	if (status != 0) {
		weir_console_clear(&driver->console);
		weir_error_prefix(&err, "the lab was not reloaded");
		weir_print_error(&err);
	} else if (!driver->options->quiet) {
		on_notice(driver, "the lab was reloaded");
	}

	g_autofree char *state = g_strconcat(driver->service_state,
					     status != 0 ? "; the lab was not reloaded" : "", NULL);

	weir_notify_ready(state);
}

static void on_supervised(void *context, struct weir_runtime *runtime)
{
	struct driver *driver = context;

	driver->runtime = runtime;
	weir_control_attach(driver->control, runtime);
	if (weir_reload_is_asked())
		reload(driver);
	weir_otg_supervise(driver->otg, runtime);
}

static int open_otg(struct driver *driver, const struct weir_run_mode *mode, struct weir_error *err)
{
	const struct weir_options *options = driver->options;
	const int status = weir_listener_open(&driver->otg_listener, options->otg, "http/1.1",
					      &options->access, err);

	if (status != 0) {
		weir_error_prefix(err, "--otg");
		return status;
	}
	driver->otg = weir_otg_open(&driver->spec, driver->otg_listener, &driver->loop);
	if (mode->otg_accepts_invalid)
		weir_otg_accept_invalid(driver->otg);
	if (!options->quiet)
		weir_listener_announce(driver->otg_listener, "OTG", stderr);
	return 0;
}

static int open_control(struct driver *driver, const struct weir_run_mode *mode,
			struct weir_error *err)
{
	const struct weir_options *options = driver->options;
	const struct weir_control_options control = {
		.socket_path = options->socket,
		.listen_address = options->listen,
		.events_path = options->events,
		.live = mode->is_live,
		.loop = &driver->loop,
		.stop = weir_stop_on_signal(),
		.source = weir_driver_source(options),
	};
	const int status = weir_control_open(&driver->control, &driver->spec, &control, err);

	if (status == 0 && options->listen != NULL && !options->quiet)
		fprintf(stderr, "listening at %s\n", weir_control_url(driver->control));
	if (driver->service_state != NULL)
		weir_reload_on_signal();
	return status;
}

static void read_for_gnmi(void *context, struct weir_snapshot *snapshot)
{
	const struct driver *driver = context;

	weir_runtime_snapshot(driver->runtime, snapshot, 0, driver->spec.lab.port_count);
}

static int open_gnmi(struct driver *driver, struct weir_error *err)
{
	const struct weir_options *options = driver->options;

	if (options->gnmi == NULL)
		return 0;

	const int status = weir_listener_open(&driver->gnmi_listener, options->gnmi, "h2",
					      &options->access, err);

	if (status != 0) {
		weir_error_prefix(err, "--gnmi");
		return status;
	}
	driver->gnmi = weir_gnmi_server_create(driver->loop.base, read_for_gnmi, driver);
	weir_grpc_server_listen(weir_gnmi_server_grpc(driver->gnmi), driver->gnmi_listener);
	if (!options->quiet)
		weir_listener_announce(driver->gnmi_listener, "gNMI", stderr);
	return 0;
}

static int on_preview(void *context, const json_t *result, struct weir_error *err)
{
	const struct driver *driver = context;

	return weir_switch_process_check(result, driver->options->overrides,
					 driver->options->override_count, err)
		       ?: weir_result_check_paths(result, &driver->spec.profile, err);
}

/* A run may have been long, so each step is taken even if the run (`status`) or a step failed. */
static int conclude(struct driver *driver, json_t *result, int status, struct weir_error *err)
{
	struct weir_error cause;

	weir_otg_close(driver->otg);
	weir_listener_close(driver->otg_listener);
	weir_keep_error(&status, weir_control_stop(driver->control, &cause), &cause, err);
	weir_keep_error(&status, weir_hooks_finish(driver->hooks, result, &cause), &cause, err);
	if (result == NULL)
		return status;
	weir_keep_error(&status, weir_result_judge(result, &driver->spec.profile, &cause), &cause,
			err);
	weir_hooks_judge(result);
	return status;
}

static int measure(const struct weir_options *options, const void *context, json_t **result,
		   struct weir_error *err)
{
	const struct weir_run_mode *mode = context;
	struct driver driver = {.options = options,
				.service_state = mode->awaits_profiles		      ? "ready"
						 : mode->scope == WEIR_SCOPE_SWITCHES ? "forwarding"
										      : NULL};
	struct weir_run_options run = options->run;
	int status = load(&driver.spec, options, mode, err);

	*result = NULL;
	if (status < 0)
		return status;
	run.is_live = mode->is_live;
	run.scope = mode->scope;
	run.threads = mode->threads;
	run.awaits_profiles = mode->awaits_profiles;
	run.for_page = mode->for_page;
	run.loop = &driver.loop;
	run.faults = options->faults;
	run.fault_count = options->fault_count;
	run.serves_metrics = options->socket != NULL || options->listen != NULL;
	run.takes_orders = options->socket != NULL || options->otg != NULL;
	run.stop = weir_stop_on_signal();
	run.observer = (struct weir_run_observer){
		.progress = options->quiet || options->hides_progress ? NULL : on_progress,
		.opened = on_opened,
		.measured = on_measured,
		.started = on_started,
		.notice = options->quiet ? NULL : on_notice,
		.logged = on_logged,
		.supervised = on_supervised,
		.preview = on_preview,
		.context = &driver,
	};
	status = weir_hooks_begin(
		&driver.hooks, &options->hooks,
		(struct weir_hooked_run){
			.profile = &driver.spec.profile,
			.stop = run.stop,
			.ends_by_stop = driver.service_state != NULL,
			.sends_traffic = mode->scope == WEIR_SCOPE_HOSTS && !mode->awaits_profiles,
			.listener = {run.observer.notice, &driver},
		},
		err);
	run.lockstep_s = weir_hooks_lockstep_s(driver.hooks);
	if (status == 0 && mode->is_live)
		status = weir_event_loop_init(&driver.loop, err);
	status = status ?: open_gnmi(&driver, err);
	status = status ?: open_control(&driver, mode, err);
	if (status == 0 && options->otg != NULL)
		status = open_otg(&driver, mode, err);
	status = status ?: weir_runtime_run(&driver.spec, &run, result, err);
	if (driver.service_state != NULL)
		weir_notify_stopping();
	/* Before the other servers close, which turns the loop: there is no runtime to read. */
	weir_gnmi_server_destroy(driver.gnmi);
	weir_listener_close(driver.gnmi_listener);
	weir_console_clear(&driver.console);
	status = conclude(&driver, *result, status, err);
	weir_control_close(driver.control, status < 0 ? NULL : *result);
	weir_event_loop_free(&driver.loop);
	weir_spec_free(&driver.spec);
	return status;
}

struct weir_sweeper weir_driver_sweeper(const struct weir_run_mode *mode)
{
	return (struct weir_sweeper){check, measure, mode};
}

int weir_driver_run(const struct weir_options *options, struct weir_run_mode mode,
		    struct weir_error *err)
{
	const struct weir_sweeper sweeper = weir_driver_sweeper(&mode);
	json_t *result;

	if (json_object_size(options->sweeps) > 0)
		return weir_sweep_run(options, &sweeper, err);

	/* `weir ctl result` may ask for the page of any run of weir serve. */
	mode.for_page = options->html != NULL || mode.awaits_profiles;

	int status = measure(options, &mode, &result, err);

	if (result != NULL) {
		/*
		 * Another process's failure changes the exit status, so the outputs must know of
		 * it.
		 */
		status = weir_comm_conclude(options->run.comm, status, err);
		status = weir_outputs_write(options, result, weir_summary_write, status, err);
	} else if (status == -EINTR && (*weir_stop_on_signal() || options->run.comm != NULL)) {
		weir_print_error(err);
		status = WEIR_EXIT_INVALID;
	}
	json_decref(result);
	return status;
}
