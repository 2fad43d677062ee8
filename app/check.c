/* SPDX-License-Identifier: BSD-3-Clause */
/* weir check: validates a lab and a profile, and says what weir makes of them. */
#include <stdlib.h>

#include "check/description.h"
#include "check/dot.h"
#include "driver.h"
#include "os/output.h"
#include "peer/abilities.h"
#include "perftest/perftest.h"
#include "reader/loader.h"
#include "result/judge.h"
#include "runtime/runtime.h"
#include "text/json_text.h"

/* A run of more takes gigabytes, or many seconds, to set up. */
#define MAX_REHEARSED_PORTS 16384
#define MAX_REHEARSED_RANKS 4096
#define MAX_REHEARSED_QPS (1 << 18)

static bool is_quick_to_set_up(const struct weir_spec *spec)
{
	uint64_t qps = 0;

	for (uint32_t i = 0; i < spec->profile.job_count; i++) {
		if (spec->profile.jobs[i].from.count > MAX_REHEARSED_RANKS)
			return false;
		qps += spec->profile.jobs[i].qp_count;
	}
	return spec->lab.port_count <= MAX_REHEARSED_PORTS && qps <= MAX_REHEARSED_QPS;
}

static int check_paths_and_stop(void *profile, const json_t *result, struct weir_error *err)
{
	int status = weir_result_check_paths(result, profile, err);

	return status < 0 ? status : -ECANCELED;
}

/* Sets a run up in virtual time, which opens no device, and goes no further than its preview. */
static int rehearse(struct weir_spec *spec, const struct weir_options *options,
		    struct weir_error *err)
{
	struct weir_run_options run = options->run;
	json_t *result = NULL;

	run.scope = WEIR_SCOPE_ALL;
	run.observer.preview = check_paths_and_stop;
	run.observer.context = &spec->profile;

	int status = weir_runtime_run(spec, &run, &result, err);

	json_decref(result);
	return status == -ECANCELED ? 0 : status;
}

static int describe(const struct weir_spec *spec, const struct weir_options *options,
		    struct weir_error *err)
{
	json_t *description = weir_describe(spec);
	int status = options->json != NULL ? weir_output_json(options->json, description, err) : 0;

	if (status == 0 && weir_options_want_summary(options))
		weir_description_write(description, stdout);
	else if (status == 0 && !options->quiet)
		weir_description_write_warnings(description, stderr);
	json_decref(description);
	return status;
}

static int draw(const struct weir_lab *lab, const char *path, struct weir_error *err)
{
	char *text = NULL;
	size_t bytes = 0;
	FILE *out = open_memstream(&text, &bytes);

	if (out == NULL)
		return WEIR_NO_MEMORY(err);

	weir_dot_write(lab, out);
	if (weir_text_close(out, &text) == NULL)
		return WEIR_NO_MEMORY(err);
	text[bytes - 1] = '\0'; /* its newline is added again */

	const int status = weir_output_text(path, text, err);

	free(text);
	return status;
}

static int run(const struct weir_options *options, struct weir_error *err)
{
	struct weir_spec spec;
	int status = weir_driver_load(&spec, options, err);

	if (status < 0)
		return status;
	/* A rehearsal would not notice these, since it takes a real NIC for an ordinary host. */
	status = weir_agents_check(&spec, err) ?: weir_perftest_check(&spec, err);
	if (status == 0 && spec.profile_settings != NULL && is_quick_to_set_up(&spec))
		status = rehearse(&spec, options, err);
	else if (status == 0 && spec.profile.expectation_count > 0)
		fputs("note: this run is too large to set up here, so weir will check the paths in "
		      "expect only when the run starts\n",
		      stderr);
	if (status == 0 && options->dot != NULL)
		status = draw(&spec.lab, options->dot, err);
	if (status == 0)
		status = describe(&spec, options, err);
	weir_spec_free(&spec);
	return status;
}

static const struct weir_option option_table[] = {
	WEIR_OPTION_SET,
	WEIR_OPTION_JSON,
	WEIR_SHARED_OPTION("dot", "FILE", weir_option_text, dot,
			   "draw the lab for Graphviz (- for standard output)"),
	WEIR_OPTION_QUIET,
	WEIR_END_OF_OPTIONS,
};

const struct weir_command weir_check_command = {
	.name = "check",
	.operands = "LAB [PROFILE]",
	.summary = "Validate and describe a lab and a profile, and warn of bad designs",
	.min_operands = 1,
	.max_operands = 2,
	.options = option_table,
	.run = run,
};
