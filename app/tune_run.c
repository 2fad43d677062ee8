/* SPDX-License-Identifier: BSD-3-Clause */
#include "tune_run.h"

#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/system.h"
#include "result/value.h"
#include "stop.h"
#include "tune/device.h"
#include "tune/trial.h"

struct run {
	const char *operands[3];
	struct weir_options options;
};

/* Free run->options.overrides afterwards. The outputs are the tuning's, and not a run's. */
static void prepare(struct run *run, const struct weir_tune_runner *runner, unsigned int profile,
		    const json_t *set)
{
	struct weir_options *options = &run->options;

	*run = (struct run){{runner->options->operands[0], runner->plan->profiles[profile]},
			    *runner->options};
	options->operands = run->operands;
	options->operand_count = 2;
	options->overrides = weir_tune_overrides(runner->plan, set, &options->override_count);
	options->json = options->junit = options->html = options->sonic = NULL;
	options->hides_progress = true;
	/* Live, a notice may say what the run is waiting for. */
	options->quiet |= !runner->mode.is_live;
}

int weir_tune_runs_check(const struct weir_tune_runner *runner, const struct weir_tune_point *point,
			 bool *is_serial, struct weir_error *err)
{
	const struct weir_sweeper sweeper = weir_driver_sweeper(&runner->mode);
	json_auto_t *set = weir_tune_point_overrides(runner->plan->keys, point);
	int status = 0;

	for (unsigned int i = 0; status == 0 && i < runner->plan->profile_count; i++) {
		bool is_self_contained = false;
		struct run run;

		prepare(&run, runner, i, set);
		status = sweeper.check(&run.options, sweeper.context, &is_self_contained, err);
		*is_serial |= !is_self_contained;
		g_free(run.options.overrides);
	}
	return status;
}

static void export_mlx5(json_t *mlx5)
{
	g_autoptr(GString) words = g_string_new("");
	const char *name;
	json_t *value;

	json_object_foreach(json_object_get(mlx5, "cc_params"), name, value)
		g_string_append_printf(words, "%s%s=%lld", words->len > 0 ? " " : "", name,
				       json_integer_value(value));
	setenv("WEIR_TUNE_MLX5", words->str, 1);
}

/* It is a file, since a large switch's tables do not fit in a variable. */
static int export_sonic(const json_t *sonic, char **path, struct weir_error *err)
{
	g_autoptr(GError) error = NULL;
	json_auto_t *empty = json_object();
	const int fd = g_file_open_tmp("weir-tune-XXXXXX.json", path, &error);

	if (fd < 0)
		return WEIR_FAIL(err, EIO, "%s", error->message);

	const int status = json_dumpfd(sonic ?: empty, fd, JSON_INDENT(2)) == 0
				   ? 0
				   : WEIR_FAIL_ERRNO(err, "cannot write %s", *path);

	close(fd);
	setenv("WEIR_TUNE_SONIC", *path, 1);
	return status;
}

/*
 * Hooks find the trial's settings in their environment, where no value can be taken for a part of
 * the command. The caller removes the file at *sonic_path.
 */
static int export_settings(const struct weir_tune_plan *plan, const json_t *task, char **sonic_path,
			   struct weir_error *err)
{
	const unsigned int profile = weir_result_count(task, "profile");
	struct weir_spec spec;
	const json_t *value;
	size_t index;

	json_array_foreach(json_object_get(task, "values"), index, value) {
		g_autofree char *name = g_strdup_printf("WEIR_TUNE_%zu", index + 1);

		setenv(name, json_string_value(value), 1);
	}
	setenv("WEIR_TUNE_PROFILE", plan->profiles[profile], 1);
	if (weir_tune_load(plan, profile, json_object_get(task, "set"), &spec, err) != 0)
		return -EINVAL;

	json_auto_t *sonic = weir_tune_sonic(&spec.lab, plan->keys, NULL);
	json_auto_t *mlx5 = weir_tune_mlx5(&spec, plan->keys, NULL);

	weir_spec_free(&spec);
	export_mlx5(mlx5);
	return export_sonic(sonic, sonic_path, err);
}

int weir_tune_run(const json_t *task, bool is_alone, const void *context, json_t **summary,
		  struct weir_error *err)
{
	const struct weir_tune_runner *runner = context;
	const struct weir_sweeper sweeper = weir_driver_sweeper(&runner->mode);
	g_autofree char *sonic_path = NULL;
	json_t *result = NULL;
	struct run run;
	int status = 0;

	(void)is_alone;
	prepare(&run, runner, weir_result_count(task, "profile"), json_object_get(task, "set"));
	run.options.run.seed = weir_result_count(task, "seed");
	run.options.run.comm = NULL;
	if (run.options.hooks.count > 0)
		status = export_settings(runner->plan, task, &sonic_path, err);
	status = status ?: sweeper.measure(&run.options, sweeper.context, &result, err);
	if (sonic_path != NULL)
		unlink(sonic_path);
	*summary = weir_tune_summarize(result, &runner->plan->goal,
				       json_is_true(json_object_get(task, "is_first")));
	if (*weir_stop_on_signal())
		json_object_set_new(*summary, "interrupted", json_true());
	g_free(run.options.overrides);
	return status;
}
